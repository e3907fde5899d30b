#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/recurrent/gate_activation.h"
#include "cotangent/ops/nn/recurrent/recurrence.h"

namespace cotangent {
namespace {

// The weights are the recurrent ones, and perhaps their bias.
Variables Step(const NodeView& op, const SDVariable& share, const Variables& states,
               const Variables& weights) {
  const SDVariable& hidden = states[0];
  const Dim& units = hidden.dim(1);
  RequireShape(weights[0], {units, 3 * units}, "the recurrent weights");
  if (weights.size() > 1) RequireShape(weights[1], {3 * units}, "the recurrent bias");

  // Each splits into the part of the two gates and that of the candidate.
  const auto parts = [&](const SDVariable& x) { return SplitSizes(x, {2 * units, units}, -1); };
  const Variables shares = parts(share);
  const Variables matrices = parts(weights[0]);
  const Variables biases = weights.size() > 1 ? parts(weights[1]) : Variables(2);

  const Variables gates =
      SplitSizes(Activate(op, "gate", shares[0] + Projected(hidden, matrices[0], biases[0])),
                 {units, units}, -1);
  const SDVariable& reset = gates[0];
  const SDVariable& update = gates[1];
  const SDVariable recalled = op.Get<bool>("linear_before_reset")
                                  ? reset * Projected(hidden, matrices[1], biases[1])
                                  : Projected(reset * hidden, matrices[1], biases[1]);
  const SDVariable candidate = Activate(op, "candidate", shares[1] + recalled);
  return {update * hidden + (1 - update) * candidate, reset, update, candidate};
}

const RecurrentOps kGru = RegisterRecurrence({
    .name = "gru",
    .title = "a GRU",
    .shares = 3,
    .weights = {1, 2},
    .attributes =
        WithActivationSpecs({{"linear_before_reset", AttributeType::kBool}}, {"gate", "candidate"}),
    .step = Step,
});

Variables Listed(const GruWeights& weights) {
  return {weights.input, weights.recurrent, weights.bias, weights.recurrent_bias};
}

PassBuilder BuilderFor(const GruOptions& options) {
  Attributes attributes = {{"linear_before_reset", options.linear_before_reset}};
  StoreActivation("gate", options.gate_activation, attributes);
  StoreActivation("candidate", options.candidate_activation, attributes);
  return [attributes](const Pass& pass) {
    const SDVariable input = pass.Matrix(0, "[features, 3 * units]");
    const SDVariable recurrent = pass.Matrix(1, "[units, 3 * units]");
    return pass.Apply(Projected(pass.x, input, pass.weights[2]), recurrent.dim(0),
                      {recurrent, pass.weights[3]}, attributes);
  };
}

}  // namespace

RecurrentResult Gru(const Input& x, const GruWeights& weights, const SDVariable& initial,
                    const SequenceOptions& sequence, const GruOptions& options) {
  const Variables out =
      BuildLayer(kGru, x, Listed(weights), {initial}, sequence, BuilderFor(options));
  return {out[0], out[1]};
}

GruCellResult GruCell(const Input& x, const GruWeights& weights, const SDVariable& hidden,
                      const GruOptions& options) {
  const Variables out = BuildCell(kGru, x, Listed(weights), {hidden}, BuilderFor(options));
  return {out[0], out[1], out[2], out[3]};
}

}  // namespace cotangent
