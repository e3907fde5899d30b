#include "cotangent/layers/recurrent.h"

#include <array>
#include <cmath>

#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/ir.h"
#include "cotangent/layers/parts.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/random/dropout.h"

namespace cotangent::nn {
namespace {

using internal::Cell;
using internal::RecurrentStack;

struct CellTraits {
  std::string_view kind;
  int64_t gates;
};

CellTraits TraitsOf(Cell cell) {
  constexpr std::array<CellTraits, 3> kTraits = {{{"lstm", 4}, {"gru", 3}, {"rnn", 1}}};
  return kTraits[static_cast<size_t>(cell)];
}

int FeatureAxis(SequenceLayout layout) { return layout == SequenceLayout::kStepsLast ? 1 : 2; }

// In the order of PyTorch's parameters. Without biases, the last two are empty.
struct PassWeights {
  SDVariable input;
  SDVariable recurrent;
  SDVariable input_bias;
  SDVariable recurrent_bias;
};

PassWeights WeightsFor(const Context& layer, const RecurrentStack& stack, int64_t features) {
  const RecurrentOptions& options = stack.options;
  const int64_t width = ElementCount({TraitsOf(stack.cell).gates, stack.units});
  const double bound = 1 / std::sqrt(stack.units);
  const NDArray::Uniform usual = {-bound, bound};
  PassWeights weights = {
      layer.Weight("input/weights", {features, width}, options.initializer.Or(usual)),
      layer.Weight("recurrent/weights", {stack.units, width},
                   options.recurrent_initializer.Or(usual))};
  if (!options.bias) return weights;
  const Initializer bias = options.bias_initializer.Or(usual);
  weights.input_bias = layer.Weight("input/bias", {width}, bias, {Fans{features, width}});
  weights.recurrent_bias =
      layer.Weight("recurrent/bias", {width}, bias, {Fans{stack.units, width}});
  return weights;
}

// One layer in one direction. Only an LSTM has a cell in its state.
LstmResult BuildPass(const Context& layer, const RecurrentStack& stack, const Input& x,
                     const LstmState& initial, const SequenceOptions& sequence) {
  const PassWeights w = WeightsFor(layer, stack, layer.Size(x, FeatureAxis(sequence.layout)));
  if (stack.cell == Cell::kGru) {
    const auto [outputs, hidden] =
        cotangent::Gru(x, {w.input, w.recurrent, w.input_bias, w.recurrent_bias}, initial.hidden,
                       sequence, {.linear_before_reset = true});
    return {outputs, {hidden}};
  }
  const SDVariable bias = stack.options.bias ? w.input_bias + w.recurrent_bias : SDVariable();
  if (stack.cell == Cell::kLstm)
    return cotangent::Lstm(x, {w.input, w.recurrent, bias}, initial, sequence);
  const auto [outputs, hidden] = cotangent::Rnn(x, {w.input, w.recurrent, bias}, initial.hidden,
                                                sequence, {.activation = {stack.activation}});
  return {outputs, {hidden}};
}

// The state of each pass, from one that has all of them along its first axis.
Variables StatesOfPasses(const Context& layer, const SDVariable& all, const Dims& shape) {
  Variables states(shape[0].value());
  if (!all.valid()) return states;
  if (!MayBeEqual(all.shape(), shape)) {
    layer.Refuse(ErrorCode::kShapeMismatch,
                 Text("a first state must be [layers * directions, batch, units], here ",
                      Bracketed(shape), ", but ", all, "."));
  }
  const SDVariable checked = EnsureShape(all, shape);
  for (size_t i = 0; i < states.size(); ++i) states[i] = At(checked, i);
  return states;
}

SDVariable SideBySide(const Variables& directions, int64_t axis) {
  return directions.size() == 1 ? directions.front() : Concat(directions, axis);
}

RecurrentOutputs BuildStack(const Context& layer, const RecurrentStack& stack, const Input& x,
                            const RecurrentInputs& inputs) {
  const RecurrentOptions& options = stack.options;
  RequireCount(layer, "the number of units", stack.units);
  RequireCount(layer, "the number of layers", options.layers);
  RequireFraction(layer, "the dropout", options.dropout);
  RequireInput(layer, x, "three axes, for the batch, the steps and the features", 3, 3);
  if (inputs.cell.valid() && stack.cell != Cell::kLstm)
    layer.Refuse(ErrorCode::kInvalidArgument, "only an LSTM has a cell. Give just `hidden`.");

  const int64_t directions = options.bidirectional ? 2 : 1;
  const Dims state_shape = {options.layers * directions,
                            x.dim(options.layout == SequenceLayout::kStepsFirst ? 1 : 0),
                            stack.units};
  Variables hidden = StatesOfPasses(layer, inputs.hidden, state_shape);
  Variables cells = StatesOfPasses(layer, inputs.cell, state_shape);
  SDVariable sequence = x;
  for (int64_t level = 0; level < options.layers; ++level) {
    if (level > 0 && options.dropout > 0) sequence = cotangent::Dropout(sequence, options.dropout);
    Variables outputs;
    for (int64_t side = 0; side < directions; ++side) {
      const Graph::NameScope scope(layer.graph(),
                                   Text("layer", level, side > 0 ? "_backward" : ""));
      const int64_t pass = level * directions + side;
      const Direction direction = side > 0 ? Direction::kBackward : Direction::kForward;
      const LstmResult result =
          BuildPass(layer, stack, {sequence, x.location()}, {hidden[pass], cells[pass]},
                    {direction, options.layout, inputs.lengths});
      outputs.push_back(result.outputs);
      hidden[pass] = result.state.hidden;
      cells[pass] = result.state.cell;
    }
    sequence = SideBySide(outputs, FeatureAxis(options.layout));
  }
  return {sequence, SideBySide({hidden.end() - directions, hidden.end()}, 1), Stack(hidden),
          stack.cell == Cell::kLstm ? Stack(cells) : SDVariable()};
}

SDVariable BuildOutput(const Context& layer, const RecurrentStack& stack, const Input& x,
                       const RecurrentInputs& inputs) {
  const RecurrentOutputs outputs = BuildStack(layer, stack, x, inputs);
  return stack.options.last_only ? outputs.last : outputs.sequence;
}

}  // namespace

Recurrent::Recurrent(const RecurrentStack& stack)
    : Layer(TraitsOf(stack.cell).kind, stack.options.name,
            [=](const Context& layer, const Input& x) { return BuildOutput(layer, stack, x, {}); }),
      stack_(stack) {}

SDVariable Recurrent::operator()(const Input& x, const RecurrentInputs& inputs) const {
  const auto body = [&](const Context& layer) {
    return Variables{BuildOutput(layer, stack_, x, inputs)};
  };
  return Apply(x, body).front();
}

RecurrentOutputs Recurrent::Run(const Input& x, const RecurrentInputs& inputs) const {
  RecurrentOutputs outputs;
  Apply(x, [&](const Context& layer) {
    outputs = BuildStack(layer, stack_, x, inputs);
    Variables results = {outputs.sequence, outputs.last, outputs.hidden};
    if (stack_.options.last_only) std::swap(results[0], results[1]);
    if (outputs.cell.valid()) results.push_back(outputs.cell);
    return results;
  });
  return outputs;
}

}  // namespace cotangent::nn
