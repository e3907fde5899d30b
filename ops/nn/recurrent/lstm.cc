#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/recurrent/gate_activation.h"
#include "cotangent/ops/nn/recurrent/recurrence.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

constexpr int kGates = 4;

// The plain layer, which has fused kernels.
//
// Inputs: the inputs' share of the gates, the recurrent weights, the hidden state, the cell.
// Outputs: every hidden state, the last one, the last cell; and, saved, every cell and all gates.
Types LstmTypes(const NodeView& op) {
  const Variables in = op.inputs();
  RequireFloats(in);
  RequireRank(in[0], 3, 3, "[steps, batch, 4 * units]");
  RequireRank(in[1], 2, 2, "[units, 4 * units]");
  const Dim steps = in[0].dim(0);
  const Dim batch = in[0].dim(1);
  const Dim units = in[1].dim(0);
  RequireShape(in[1], {units, kGates * units}, "the recurrent weights");
  RequireShape(in[0], {steps, batch, kGates * units}, "the product of x and the input weights");
  RequireShape(in[2], {batch, units}, "the hidden state");
  RequireShape(in[3], {batch, units}, "the cell state");
  const TensorType sequence = {in[0].dtype(), {steps, batch, units}};
  return {sequence, in[2].type(), in[3].type(), sequence, in[0].type()};
}

Variables Recur(const NodeView&, const Variables& in) {
  const auto step = [&](const Variables& state, const Variables& share) {
    const Variables z = Split(share[0] + MatMul(state[0], in[1]), kGates, -1);
    const Variables gates = {Sigmoid(z[0]), Sigmoid(z[1]), Tanh(z[2]), Sigmoid(z[3])};
    const SDVariable cell = gates[1] * state[1] + gates[0] * gates[2];
    const SDVariable hidden = gates[3] * Tanh(cell);
    return ScanResult{{hidden, cell}, {hidden, cell, Concat(gates, -1)}};
  };
  const auto [last, all] = Scan({in[2], in[3]}, {in[0]}, step);
  return {all[0], last[0], last[1], all[1], all[2]};
}

const OpDescriptor& kLstm = FusedOp({.name = "lstm",
                                     .summary = "The recurrence of an LSTM layer.",
                                     .operands = {4},
                                     .infer = LstmTypes,
                                     .decompose = Recur},
                                    /*outputs=*/5, /*saved=*/2);

// The weights are the recurrent ones, and perhaps the peepholes.
Variables Step(const NodeView& op, const SDVariable& share, const Variables& states,
               const Variables& weights) {
  const Dim units = states[0].dim(1);
  RequireShape(weights[0], {units, kGates * units}, "the recurrent weights");
  if (weights.size() > 1) RequireShape(weights[1], {3 * units}, "the peepholes");
  const Variables z = Split(share + MatMul(states[0], weights[0]), kGates, -1);
  const Variables peepholes = weights.size() > 1 ? Split(weights[1], 3, 0) : Variables();
  const auto gate = [&](const SDVariable& argument, int peephole, const SDVariable& cell) {
    return Activate(op, "gate",
                    peepholes.empty() ? argument : argument + peepholes[peephole] * cell);
  };

  const SDVariable input = gate(z[0], 0, states[1]);
  const SDVariable forget = op.Get<bool>("coupled_gates") ? 1 - input : gate(z[1], 1, states[1]);
  const SDVariable candidate = Activate(op, "candidate", z[2]);
  const SDVariable cell = Bounded(op, "cell_clip", forget * states[1] + input * candidate);
  const SDVariable output = gate(z[3], 2, cell);
  return {output * Activate(op, "output", cell), cell, input, forget, candidate, output};
}

const RecurrentOps kGeneralLstm = RegisterRecurrence({
    .name = "lstm",
    .title = "an LSTM with any options",
    .shares = kGates,
    .states = 2,
    .weights = {1, 2},
    .attributes = WithActivationSpecs(
        {{"cell_clip", AttributeType::kFloat}, {"coupled_gates", AttributeType::kBool}},
        {"gate", "candidate", "output"}),
    .step = Step,
});

Attributes StepAttributes(const LstmOptions& options) {
  Attributes attributes = {{"cell_clip", options.cell_clip.value_or(kInfinity)},
                           {"coupled_gates", options.coupled_gates}};
  StoreActivation("gate", options.gate_activation, attributes);
  StoreActivation("candidate", options.candidate_activation, attributes);
  StoreActivation("output", options.output_activation, attributes);
  return attributes;
}

// Weights or a bias, with their gates in the order that the ops take.
SDVariable InOpOrder(const SDVariable& weights, LstmGateOrder order) {
  if (!weights.valid() || order == LstmGateOrder::kIfgo) return weights;
  const Variables g = Split(weights, kGates, -1);
  return order == LstmGateOrder::kIgfo ? Concat({g[0], g[2], g[1], g[3]}, -1)
                                       : Concat({g[0], g[2], g[3], g[1]}, -1);
}

SDVariable WithForgetBias(const SDVariable& bias, const SDVariable& like, const Dim& units,
                          double forget_bias) {
  if (forget_bias == 0) return bias;
  const SDVariable extra =
      Pad(Full(like.ir(), {like.dtype(), {units}}, forget_bias), {units}, {2 * units});
  return bias.valid() ? Reshape(bias, extra.shape()) + extra : extra;
}

Variables Listed(const LstmWeights& weights) {
  return {weights.input, weights.recurrent, weights.bias, weights.peepholes};
}

Variables BuildPass(const Pass& pass, const LstmOptions& options) {
  const LstmGateOrder order = options.gate_order;
  const SDVariable input = InOpOrder(pass.Matrix(0, "[features, 4 * units]"), order);
  const SDVariable recurrent = InOpOrder(pass.Matrix(1, "[units, 4 * units]"), order);
  const SDVariable& peepholes = pass.weights[3];
  const Dim& units = recurrent.dim(0);
  const SDVariable bias =
      WithForgetBias(InOpOrder(pass.weights[2], order), input, units, options.forget_bias);
  const SDVariable share = Projected(pass.x, input, bias);

  const Attributes attributes = StepAttributes(options);
  if (pass.op == &kGeneralLstm.cell || pass.running.valid() || peepholes.valid() ||
      !Identical(attributes, StepAttributes({}))) {
    return pass.Apply(share, units, {recurrent, peepholes}, attributes);
  }
  const Variables inputs = Joined({share, recurrent}, pass.StatesOf(units));
  return Part(ApplyAll(kLstm, AsInputs(inputs, pass.location)), 0, 3);
}

}  // namespace

LstmResult Lstm(const Input& x, const LstmWeights& weights, const LstmState& initial,
                const SequenceOptions& sequence, const LstmOptions& options) {
  const Variables out =
      BuildLayer(kGeneralLstm, x, Listed(weights), {initial.hidden, initial.cell}, sequence,
                 [&](const Pass& pass) { return BuildPass(pass, options); });
  return {out[0], {out[1], out[2]}};
}

LstmCellResult LstmCell(const Input& x, const LstmWeights& weights, const LstmState& state,
                        const LstmOptions& options) {
  const Variables out = BuildCell(kGeneralLstm, x, Listed(weights), {state.hidden, state.cell},
                                  [&](const Pass& pass) { return BuildPass(pass, options); });
  return {{out[0], out[1]}, out[2], out[3], out[4], out[5]};
}

}  // namespace cotangent
