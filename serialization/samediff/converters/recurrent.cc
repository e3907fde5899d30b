// Recurrent layers and cells.

#include "cotangent/ops/nn/recurrent.h"

#include <algorithm>
#include <array>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/serialization/samediff/converters/converter.h"

namespace cotangent::samediff {
namespace {

// 0 stands for none.
std::optional<double> ClipOf(double limit) {
  return limit != 0 ? std::optional(limit) : std::nullopt;
}

// The iArg names the function. Those that have an alpha, or a beta too, take the next tArgs.
GateActivation ActivationOf(const OpCall& op, int argument, int& next_float) {
  using enum GateFunction;
  GateActivation activation = {
      op.Choice(argument, std::array{kTanh, kRelu, kSigmoid, kAffine, kLeakyRelu, kThresholdedRelu,
                                     kScaledTanh, kHardSigmoid, kElu, kSoftsign, kSoftplus})};
  const auto take = [&] {
    return next_float < std::ssize(op.node().floats) ? std::optional(op.Float(next_float++))
                                                     : std::nullopt;
  };
  const GateFunction f = activation.function;
  if (f == kAffine || f == kScaledTanh || f == kLeakyRelu || f == kThresholdedRelu || f == kElu)
    activation.alpha = take();
  if (f == kAffine || f == kScaledTanh) activation.beta = take();
  return activation;
}

// Five bArgs say which inputs follow x and the two weights, and three more which outputs there are.
Variables LstmLayer(const OpCall& op) {
  int next_input = 3;
  const auto real_if = [&](int flag) {
    return op.Bool(flag) ? op.real(next_input++) : SDVariable();
  };
  LstmWeights weights = {op.real(1), op.real(2), real_if(0)};
  const SequenceOptions sequence = {
      .direction =
          op.Choice(1, std::array{Direction::kForward, Direction::kBackward, Direction::kBothSummed,
                                  Direction::kBothConcatenated, Direction::kBothStacked}),
      .layout = op.Choice(0, std::array{SequenceLayout::kStepsFirst, SequenceLayout::kBatchFirst,
                                        SequenceLayout::kStepsLast, SequenceLayout::kStepsFirst}),
      .lengths = op.Bool(1) ? op.whole(next_input++) : SDVariable()};
  const LstmState initial = {real_if(2), real_if(3)};
  weights.peepholes = real_if(4);
  int next_float = 1;
  const LstmOptions options = {.cell_clip = ClipOf(op.Float(0, 0)),
                               .gate_activation = ActivationOf(op, 2, next_float),
                               .candidate_activation = ActivationOf(op, 3, next_float),
                               .output_activation = ActivationOf(op, 4, next_float)};

  const LstmResult result = Lstm(op.real(), weights, initial, sequence, options);
  Variables outputs;
  for (int flag = 5;
       const SDVariable& output : {result.outputs, result.state.hidden, result.state.cell}) {
    if (op.Bool(flag++)) outputs.push_back(output);
  }
  return outputs;
}

// The inputs are x, the hidden state, the cell, two weights, the peepholes, a projection and the
// bias. The iArgs say whether the peepholes and the projection count, and the tArgs are limits for
// the cell and for the projection, and the forget gate's bias.
Variables ProjectedLstmCell(const OpCall& op) {
  // `LstmCell` has a hidden state as wide as the cell, which a projected one need not be.
  const SDVariable cell = op.real(2);
  const LstmWeights weights = {Concat({op.real(3), op.real(4)}, 0),
                               Full(op.graph(), {cell.dim(1), 4 * cell.dim(1)}, 0, cell.dtype()),
                               op.real(7), op.Int(0) != 0 ? op.real(5) : SDVariable()};
  const LstmState state = LstmCell(Concat({op.real(), op.real(1)}, 1), weights, {.cell = cell},
                                   {.forget_bias = op.Float(2), .cell_clip = ClipOf(op.Float(0))})
                              .state;
  if (op.Int(1) == 0) return {state.hidden, state.cell};
  const SDVariable projected = MatMul(state.hidden, op.real(6));
  return {op.Float(1) != 0 ? Clip(projected, -op.Float(1), op.Float(1)) : projected, state.cell};
}

// The rows of such weights for x, and those for the hidden state.
std::array<SDVariable, 2> Halves(const SDVariable& weights, const SDVariable& x) {
  return {Slice(weights, 0, {.stop = x.dim(-1)}), Slice(weights, 0, {.start = x.dim(-1)})};
}

// TensorFlow's. From input `first` on come the joined weights, three peepholes and the bias. Gives
// the input gate, the cell, the forget gate, the output gate, the candidate, tanh(cell) and the
// output.
Variables BlockStep(const OpCall& op, int first, const SDVariable& x, const LstmState& state) {
  const auto [input, recurrent] = Halves(op.real(first), x);
  LstmWeights weights = {input, recurrent, op.real(first + 4)};
  if (op.Int(0) != 0)
    weights.peepholes = Concat({op.real(first + 1), op.real(first + 2), op.real(first + 3)}, 0);
  const LstmCellResult step = LstmCell(x, weights, state,
                                       {.gate_order = LstmGateOrder::kIgfo,
                                        .forget_bias = op.Float(0),
                                        .cell_clip = ClipOf(std::max(op.Float(1), 0.0))});
  return {step.input_gate, step.state.cell,       step.forget_gate, step.output_gate,
          step.candidate,  Tanh(step.state.cell), step.state.hidden};
}

// The first input is a number of steps, which libnd4j ignores.
Variables LstmBlock(const OpCall& op) {
  const Dims to_steps_first = op.Choice(1, std::array{Dims{0, 1, 2}, Dims{2, 0, 1}, Dims{1, 0, 2}});
  const Dims back = op.Choice(1, std::array{Dims{0, 1, 2}, Dims{1, 2, 0}, Dims{1, 0, 2}});
  Variables outputs = Scan({op.real(3), op.real(2)}, {Transpose(op.real(1), to_steps_first)},
                           [&](const Variables& state, const Variables& x) {
                             const Variables step = BlockStep(op, 4, x[0], {state[0], state[1]});
                             return ScanResult{{step[6], step[1]}, step};
                           })
                          .outputs;
  for (SDVariable& output : outputs) output = Transpose(output, back);
  return outputs;
}

// The inputs are x, the hidden state, the joined weights of the gates and of the candidate, and
// their biases.
Variables GruStep(const OpCall& op) {
  const auto [input, recurrent] = Halves(Concat({op.real(2), op.real(3)}, 1), op.input());
  const GruCellResult step =
      GruCell(op.real(), {input, recurrent, Concat({op.real(4), op.real(5)}, 0)}, op.real(1));
  return {step.reset_gate, step.update_gate, step.candidate, step.hidden};
}

// Here x is [batch, features, steps], the weights are transposed, and a mask may follow the cell.
Variables SruLayer(const OpCall& op) {
  const SruWeights weights = {Transpose(op.real(1)), Reshape(op.real(2), {-1})};
  Variables outputs = Scan({op.real(3)}, {Transpose(op.real(), {2, 0, 1})},
                           [&](const Variables& cell, const Variables& x) {
                             const SruCellResult step = SruCell(
                                 op.has_input(4) ? x[0] * op.real(4) : x[0], weights, cell[0]);
                             return ScanResult{{step.cell}, {step.output, step.cell}};
                           })
                          .outputs;
  for (SDVariable& output : outputs) output = Transpose(output, {1, 2, 0});
  return outputs;
}

}  // namespace

Converters RecurrentConverters() {
  return {
      {"lstmLayer", LstmLayer},
      {"lstmCell", ProjectedLstmCell},
      {"lstmBlock", LstmBlock},
      {"lstmBlockCell",
       [](const OpCall& op) { return BlockStep(op, 3, op.real(), {op.real(2), op.real(1)}); }},
      {"gru",
       [](const OpCall& op) {
         return Gru(op.real(), {op.real(2), op.real(3), op.real(4)}, op.real(1), {},
                    {.linear_before_reset = true})
             .outputs;
       }},
      {"gruCell", GruStep},
      {"sru", SruLayer},
      {"sruCell",
       [](const OpCall& op) {
         const SruCellResult step =
             SruCell(op.real(), {op.real(2), Reshape(op.real(3), {-1})}, op.real(1));
         return Variables{step.output, step.cell};
       }},
  };
}

}  // namespace cotangent::samediff
