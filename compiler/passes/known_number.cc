#include "cotangent/compiler/passes/known_number.h"

#include <cmath>

#include "cotangent/compiler/pattern.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

// Bounds the search, whose work doubles with each op of two inputs.
constexpr int kMostSteps = 12;

// An element of a vector of sizes, counted from the end if the index is negative.
std::optional<double> SizeAt(const SDVariable& sizes, int64_t index) {
  const std::optional<NodeView> op = ProducerOf(sizes);
  if (!op || !op->Is(ops::kDimValues) || SizeOf(sizes.dtype()) < 4) return std::nullopt;
  const Dims& dims = op->Get<Dims>("dims");
  if (index < 0) index += std::ssize(dims);
  if (index < 0 || index >= std::ssize(dims) || !dims[index].is_constant()) return std::nullopt;
  return static_cast<double>(dims[index].value());
}

std::optional<double> Evaluate(const SDVariable& x, int steps);

std::optional<double> SelectedSize(const NodeView& op, int steps) {
  if (op.Is(ops::kGather)) {
    const std::optional<double> index = Evaluate(op.input(1), steps);
    if (!index || std::abs(*index) > kMaxRank) return std::nullopt;
    return SizeAt(op.input(), static_cast<int64_t>(*index));
  }
  if (op.output().shape() != Dims{1}) return std::nullopt;
  if (op.Is(ops::kDimValues)) return SizeAt(op.output(), 0);
  const Dim& start = op.Get<Dims>("starts").front();
  return start.is_constant() ? SizeAt(op.input(), start.value()) : std::nullopt;
}

std::optional<double> Evaluate(const SDVariable& x, int steps) {
  if (const std::optional<double> number = SplatValueOf(x)) return number;
  const std::optional<NodeView> op = ProducerOf(x);
  if (!op || steps-- == 0) return std::nullopt;
  if (op->IsOneOf({ops::kDimValues, ops::kSlice, ops::kGather})) return SelectedSize(*op, steps);
  if (op->IsOneOf({ops::kIdentity, ops::kReshape, ops::kSqueeze, ops::kExpandDims,
                   ops::kBroadcastTo, ops::kEnsureShape})) {
    return Evaluate(op->input(), steps);
  }
  // Integers and 16-bit floats would round too coarsely for this arithmetic in double.
  if (!IsFloat(x.dtype()) || SizeOf(x.dtype()) < 4 ||
      !op->IsOneOf({ops::kCast, ops::kSqrt, ops::kRsqrt, ops::kReciprocal, ops::kMul, ops::kDiv,
                    ops::kPow})) {
    return std::nullopt;
  }
  const std::optional<double> a = Evaluate(op->input(0), steps);
  const std::optional<double> b = a && op->input_count() > 1 ? Evaluate(op->input(1), steps) : a;
  if (!a || !b) return std::nullopt;
  double result = *a;
  if (op->Is(ops::kSqrt)) result = std::sqrt(*a);
  if (op->Is(ops::kRsqrt)) result = 1 / std::sqrt(*a);
  if (op->Is(ops::kReciprocal)) result = 1 / *a;
  if (op->Is(ops::kMul)) result = *a * *b;
  if (op->Is(ops::kDiv)) result = *a / *b;
  if (op->Is(ops::kPow)) result = std::pow(*a, *b);
  return x.dtype() == DataType::kFloat32 ? static_cast<float>(result) : result;
}

}  // namespace

std::optional<double> KnownNumber(const SDVariable& x) { return Evaluate(x, kMostSteps); }

}  // namespace cotangent
