#include "cotangent/ops/elementwise/predicates.h"

#include <limits>
#include <string>
#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

using enum TypeClass;
using V = const SDVariable&;

const OpDescriptor& kXor = RegisterOp({
    .name = "xor",
    .summary = "a or b, but not both.",
    .operands = {2},
    .decompose = [](const NodeView&, const Variables& in) -> Variables {
      for (V x : in) RequireType(x, kBool);
      return {NotEqual(in[0], in[1])};
    },
    .differentiable = false,
});

const OpDescriptor& kIsInf = RegisterOp({
    .name = "is_inf",
    .summary = "Whether x is infinite.",
    .decompose = [](const NodeView&, const Variables& x) -> Variables {
      RequireFloats(x);
      return {Equal(Abs(x[0]), std::numeric_limits<double>::infinity())};
    },
    .differentiable = false,
});

const OpDescriptor& kIsClose = RegisterOp({
    .name = "is_close",
    .summary = "Whether |a - b| <= absolute + relative |b|.",
    .operands = {2},
    .attributes = {{"relative", AttributeType::kFloat}, {"absolute", AttributeType::kFloat}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      RequireFloats(in);
      const double relative = op.Get<double>("relative");
      const double absolute = op.Get<double>("absolute");
      if (!(relative >= 0 && absolute >= 0)) {
        Fail(ErrorCode::kInvalidArgument, "the tolerances must be 0 or more, not ", relative,
             " and ", absolute, ".");
      }
      const SDVariable a = Cast(in[0], DataType::kFloat64);
      const SDVariable b = Cast(in[1], DataType::kFloat64);
      return {Or(Equal(a, b), And(IsFinite(b), Abs(a - b) <= absolute + relative * Abs(b)))};
    },
    .differentiable = false,
});

const OpDescriptor& OrderOp(std::string name, std::string summary,
                            SDVariable (*in_order)(V before, V after)) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .decompose = [in_order](const NodeView&, const Variables& x) -> Variables {
        RequireType(x[0], kNumeric);
        const SDVariable flat = Reshape(x[0], {Product(x[0].shape())});
        return {All(in_order(Slice(flat, 0, {.stop = -1}), Slice(flat, 0, {.start = 1})))};
      },
      .differentiable = false,
  });
}

const OpDescriptor& kIsNonDecreasing =
    OrderOp("is_non_decreasing", "Whether no element is less than the one before it.",
            [](V before, V after) { return before <= after; });

const OpDescriptor& kIsStrictlyIncreasing =
    OrderOp("is_strictly_increasing", "Whether each element is greater than the one before it.",
            [](V before, V after) { return before < after; });

const OpDescriptor& CountingOp(std::string name, std::string summary, TypeClass allowed,
                               SDVariable (*count)(V x, const Dims& axes, ReduceOptions options)) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .attributes = ReduceAttributes(),
      .decompose = [=](const NodeView& op, const Variables& x) -> Variables {
        RequireType(x[0], allowed);
        return {count(x[0], ReducedAxes(op), ReduceOptionsOf(op))};
      },
      .differentiable = false,
  });
}

// A float sum may round, but never to zero, and it is the fastest kind.
const OpDescriptor& kAnyOf =
    CountingOp("any", "Whether any element is true, along axes.", kBool,
               [](V x, const Dims& axes, ReduceOptions options) {
                 return Sum(Cast(x, DataType::kFloat32), axes, options) > 0;
               });

const OpDescriptor& kAllOf = CountingOp(
    "all", "Whether every element is true, along axes.", kBool,
    [](V x, const Dims& axes, ReduceOptions options) { return Not(Any(Not(x), axes, options)); });

const OpDescriptor& kCountNonZero =
    CountingOp("count_nonzero", "The number of elements that are not zero, along axes.", kCastable,
               [](V x, const Dims& axes, ReduceOptions options) {
                 return Sum(Cast(Cast(x, DataType::kBool), DataType::kInt64), axes, options);
               });

const OpDescriptor& kCountZero =
    CountingOp("count_zero", "The number of elements that are zero, along axes.", kCastable,
               [](V x, const Dims& axes, ReduceOptions options) {
                 return ReducedCount(x, axes) - CountNonZero(x, axes, options);
               });

const OpDescriptor& kZeroFraction =
    CountingOp("zero_fraction", "The share of elements that are zero, along axes.", kCastable,
               [](V x, const Dims& axes, ReduceOptions options) {
                 const DataType dtype = IsFloat(x.dtype()) ? x.dtype() : DataType::kFloat32;
                 return Mean(Cast(Equal(x, 0), dtype), axes, options);
               });

}  // namespace

SDVariable Xor(const Input& a, const Input& b) { return Apply(kXor, {a, b}); }
SDVariable IsInf(const Input& x) { return Apply(kIsInf, {x}); }

SDVariable IsClose(const Input& a, const Input& b, Tolerance tolerance) {
  return Apply(kIsClose, {a, b},
               {{"relative", tolerance.relative}, {"absolute", tolerance.absolute}});
}

SDVariable IsNonDecreasing(const Input& x) { return Apply(kIsNonDecreasing, {x}); }
SDVariable IsStrictlyIncreasing(const Input& x) { return Apply(kIsStrictlyIncreasing, {x}); }

SDVariable All(const Input& x, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kAllOf, {x}, axes, options).front();
}

SDVariable Any(const Input& x, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kAnyOf, {x}, axes, options).front();
}

SDVariable CountNonZero(const Input& x, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kCountNonZero, {x}, axes, options).front();
}

SDVariable CountZero(const Input& x, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kCountZero, {x}, axes, options).front();
}

SDVariable ZeroFraction(const Input& x, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kZeroFraction, {x}, axes, options).front();
}

}  // namespace cotangent
