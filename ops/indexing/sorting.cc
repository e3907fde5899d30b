#include "cotangent/ops/indexing/sorting.h"

#include "cotangent/ops/indexing/gathering.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

const OpDescriptor& kArgSort = RegisterOp({
    .name = "argsort",
    .summary = "The positions of the first `count` elements along an axis, in sorted order.",
    .attributes = {{"axis", AttributeType::kInt},
                   {"descending", AttributeType::kBool},
                   {"count", AttributeType::kDim}},
    .infer = [](const NodeView& op) -> Types {
      const SDVariable x = op.input();
      const int axis = NormalizeAxis(op.Get<int64_t>("axis"), x.rank());
      const Dim count = CheckedSize(op.Get<Dim>("count"), "the number of elements to take");
      if (IsNegative(x.dim(axis) - count) == 1) {
        Fail(ErrorCode::kOutOfRange, "it cannot take ", count, " elements from axis ", axis, ": ",
             x, ".");
      }
      return {{DataType::kInt64, ReplaceAxes(x.shape(), axis, 1, {count})}};
    },
    .batch = BatchByShiftingAxes,
    .differentiable = false,
});

const OpDescriptor& kSort = RegisterOp({
    .name = "sort",
    .summary = "The first `count` elements along an axis in sorted order, and their positions.",
    .attributes = kArgSort.attributes,
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      const SDVariable order = Apply(kArgSort, {x[0]}, op.attributes());
      return {TakeAlongAxis(x[0], order, op.Get<int64_t>("axis")), order};
    },
});

Variables ApplySort(const OpDescriptor& op, const Input& x, int64_t axis, bool descending,
                    const std::optional<Dim>& count = std::nullopt) {
  const Dim taken = count.value_or(x.dim(AxisOf(x, axis, op)));
  return ApplyAll(op, {&x, 1}, {{"axis", axis}, {"descending", descending}, {"count", taken}});
}

}  // namespace

SDVariable Sort(const Input& x, int64_t axis, SortOptions options) {
  return ApplySort(kSort, x, axis, options.descending).front();
}

SDVariable ArgSort(const Input& x, int64_t axis, SortOptions options) {
  return ApplySort(kArgSort, x, axis, options.descending).front();
}

TopKResult TopK(const Input& x, const Dim& k, TopKOptions options) {
  const Variables top = ApplySort(kSort, x, options.axis, options.largest, k);
  return {top[0], top[1]};
}

}  // namespace cotangent
