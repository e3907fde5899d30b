#include "cotangent/ops/nn/layer_rules.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matmul.h"

namespace cotangent {
namespace {

double AttributeThat(const NodeView& op, std::string_view name, std::string_view must_be,
                     bool (*holds)(double)) {
  const double value = op.Get<double>(name);
  if (!holds(value)) {
    Fail(ErrorCode::kInvalidArgument, name, " must be ", must_be, ", not ", value, ".");
  }
  return value;
}

Shape AscendingAxes(const Shape& axes, int rank) {
  Shape ascending;
  for (const int64_t axis : axes) ascending.push_back(NormalizeAxis(axis, rank));
  if (std::ranges::adjacent_find(ascending, std::greater_equal()) != ascending.end()) {
    Fail(ErrorCode::kInvalidArgument, "list the axes ", Bracketed(axes),
         " in ascending order, and each once.");
  }
  return ascending;
}

}  // namespace

double FiniteAttribute(const NodeView& op, std::string_view name) {
  return AttributeThat(op, name, "finite", [](double x) { return std::isfinite(x); });
}

double NonNegativeAttribute(const NodeView& op, std::string_view name) {
  FiniteAttribute(op, name);
  return AttributeThat(op, name, "0 or more", [](double x) { return x >= 0; });
}

double PositiveAttribute(const NodeView& op, std::string_view name) {
  FiniteAttribute(op, name);
  return BoundAttribute(op, name);
}

double BoundAttribute(const NodeView& op, std::string_view name) {
  return AttributeThat(op, name, "positive", [](double x) { return x > 0; });
}

void RequireDivisible(const SDVariable& x, int axis, const Dim& count, std::string_view parts) {
  if (!MayBeEqual(x.dim(axis) / count * count, x.dim(axis))) {
    Fail(ErrorCode::kShapeMismatch, x, ", and its axis ", axis, " does not divide into ", count,
         " ", parts, ".");
  }
}

void RequireBroadcastsTo(const SDVariable& x, const Dims& shape, std::string_view role) {
  const std::optional<Dims> both = BroadcastShapes(shape, x.shape());
  if (!both || !MayBeEqual(*both, shape)) {
    Fail(ErrorCode::kShapeMismatch, role, " must broadcast to ", Bracketed(shape), ", but ", x,
         ".\nCounting from the last axis, each size must be the same or 1.");
  }
}

SDVariable BroadcastAs(const SDVariable& x, const Dims& shape, std::string_view role) {
  RequireBroadcastsTo(x, shape, role);
  return x.shape() == shape ? x : BroadcastTo(x, shape);
}

SDVariable AlongAxesOf(const SDVariable& x, const Shape& axes, const SDVariable& parameter,
                       std::string_view role) {
  Dims own;
  Dims spread(x.rank(), 1);
  for (const int64_t axis : AscendingAxes(axes, x.rank())) {
    own.push_back(spread[axis] = x.dim(axis));
  }
  RequireShape(parameter, own, role);
  return Reshape(parameter, spread);
}

SDVariable Projected(const SDVariable& x, const SDVariable& weights, const SDVariable& bias) {
  return bias.valid() ? Linear(x, weights, bias) : MatMul(x, weights);
}

Dims OrderWithLast(const Shape& axes, int rank) {
  const Shape last = AscendingAxes(axes, rank);
  Dims order;
  for (int axis = 0; axis < rank; ++axis) {
    if (!std::ranges::binary_search(last, axis)) order.emplace_back(axis);
  }
  order.insert(order.end(), last.begin(), last.end());
  return order;
}

Dims InverseOrder(const Dims& order) {
  Dims inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i].value()] = i;
  return inverse;
}

SDVariable CheckedLengths(const SDVariable& lengths, const Dim& batch, const Dim& most,
                          std::string_view role) {
  RequireType(lengths, TypeClass::kInteger);
  RequireShape(lengths, {batch}, Text("with one entry for each example, ", role));
  const SDVariable wide = Reshape(Cast(lengths, DataType::kInt64), {batch});
  return Check(wide, And(wide >= 0, wide <= most), Text(role, " must lie in [0, ", most, "]."));
}

}  // namespace cotangent
