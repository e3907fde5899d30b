// Ops that draw random numbers. These follow the graph's seed, and not that of a node.

#include "cotangent/ops/random/random.h"

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/random/dropout.h"
#include "cotangent/ops/reductions/cumulative.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

// That of the input, for the ops that have one.
TensorType DrawnType(const Op& op) {
  if (op.HasInput(0)) return {op.Type("dtype", op[0].dtype()), op[0].shape()};
  return {op.Type("dtype"), op.Ints("shape")};
}

SDVariable Uniform(const Op& op) {
  const auto [dtype, shape] = DrawnType(op);
  return RandomUniform(op.graph, shape, op.Float("low"), op.Float("high"), dtype);
}

SDVariable Normal(const Op& op) {
  const auto [dtype, shape] = DrawnType(op);
  return RandomNormal(op.graph, shape, op.Float("mean"), op.Float("scale"), dtype);
}

SDVariable Bernoulli(const Op& op) {
  const auto [dtype, shape] = DrawnType(op);
  return RandomBernoulli(op.graph, shape, op[0], dtype);
}

// A draw's class is the number of cumulative probabilities that it has reached.
SDVariable Multinomial(const Op& op) {
  RequireRank(op[0], 2, 2, "[batch, classes]");
  const SDVariable edges = CumSum(Softmax(As(op[0], DataType::kFloat64)), 1, {.exclusive = true});
  const SDVariable draws =
      RandomUniform(op.graph, {op[0].dim(0), op.Int("sample_size"), 1}, 0, 1, DataType::kFloat64);
  return Sum(Cast(draws >= ExpandDims(edges, {1}), op.Type("dtype")), 2) - 1;
}

// Opsets 7 to 11 leave the mode to whoever runs the model, so there it drops in training.
SDVariable DropsIf(const Op& op) {
  if (!op.HasInput(2)) return IsTraining(op.graph);
  return op.folder.VerdictOf(op[2]) == true ? FollowTrainingSwitch(op) : op[2];
}

Variables Dropped(const Op& op) {
  const SDVariable x = op[0];
  const bool says_mode = op.version < 7 || op.version >= 12;
  const bool idle = op.version < 7
                        ? op.Flag("is_test")
                        : says_mode && (!op.HasInput(2) || op.folder.VerdictOf(op[2]) == false);
  const DataType mask_type = op.version < 10 ? x.dtype() : DataType::kBool;
  if (idle) return {x, op.Wants(1) ? Full(op.ir(), {mask_type, x.shape()}, 1) : SDVariable()};
  if (op.version < 12 && !op.Wants(1)) return {Dropout(x, op.Float("ratio"))};

  constexpr DataType kDraws = DataType::kFloat32;
  const SDVariable ratio =
      op.HasInput(1) ? As(op[1], kDraws) : Full(op.graph, {}, op.Get("ratio", 0.5), kDraws);
  const SDVariable training = DropsIf(op);
  // Our own op draws faster and can become part of attention, but its rate is not an operand.
  if (const std::optional<NDArray> known = op.folder.ArrayOf(ratio);
      known && known->size() == 1 && training.rank() == 0) {
    const SDVariable y = Dropout(x, known->Item(), {.training = training});
    return {y, As(Or(ProducerOf(y)->input(1), Not(training)), mask_type)};
  }
  const SDVariable rate = Select(training, ratio, 0);
  const SDVariable kept = RandomUniform(op.graph, x.shape(), 0, 1, kDraws) >= rate;
  return {Select(kept, x / As(1 - rate, x.dtype()), 0), As(kept, mask_type)};
}

}  // namespace

Converters RandomConverters() {
  return {{"Bernoulli", Bernoulli},      {"Dropout", Dropped},         {"Multinomial", Multinomial},
          {"RandomNormal", Normal},      {"RandomNormalLike", Normal}, {"RandomUniform", Uniform},
          {"RandomUniformLike", Uniform}};
}

}  // namespace cotangent::onnx
