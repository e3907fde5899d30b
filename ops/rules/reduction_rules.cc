#include "cotangent/ops/rules/reduction_rules.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/op_families.h"

namespace cotangent {

std::vector<AttributeSpec> ReduceAttributes(std::vector<AttributeSpec> more) {
  more.insert(more.begin(), {{"axes", AttributeType::kDims}, {"keep_dims", AttributeType::kBool}});
  return more;
}

const Dims& ReducedAxes(const NodeView& op) { return op.Get<Dims>("axes"); }
ReduceOptions ReduceOptionsOf(const NodeView& op) { return {op.Get<bool>("keep_dims")}; }

Variables ApplyReduction(const OpDescriptor& op, std::initializer_list<Input> inputs,
                         const Axes& axes, ReduceOptions options, Attributes more) {
  int rank = 0;
  for (const Input& x : inputs) rank = std::max(rank, x.rank());
  more.insert({{"axes", axes.For(rank)}, {"keep_dims", options.keep_dims}});
  return ApplyAll(op, inputs, std::move(more));
}

Dim ReducedCount(const SDVariable& x, const Dims& axes) {
  const Dims marks = MarkAxes(axes, x.rank());
  Dim count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) count = count * Choose(marks[axis], x.dim(axis), 1);
  return count;
}

SDVariable Pivot(const SDVariable& x, const Dims& axes) {
  const Dims marks = MarkAxes(axes, x.rank());
  Dims shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis)
    shape[axis] = Choose(marks[axis], MinDim(shape[axis], 1), shape[axis]);
  const SDVariable first =
      Apply(ops::kSlice, {StopGradient(x)},
            {{"starts", Dims(x.rank(), 0)}, {"steps", Dims(x.rank(), 1)}, {"shape", shape}});
  return Reshape(WithoutEmptyAxes(first, axes, 0), ReducedShape(x.shape(), axes, true));
}

SDVariable Centred(const SDVariable& x, const Dims& axes) {
  const SDVariable shifted = x - Pivot(x, axes);
  return shifted - Mean(shifted, axes, kKeepDims);
}

Dims OtherAxes(const Dims& axes, int rank) { return ReducedShape(Axes().For(rank), axes, false); }

SDVariable AsRows(const SDVariable& x, const Dims& axes) {
  const Dims kept = OtherAxes(axes, x.rank());
  return Reshape(Transpose(x, Joined(kept, OtherAxes(kept, x.rank()))),
                 Joined(ReducedShape(x.shape(), axes, false), {ReducedCount(x, axes)}));
}

SDVariable AsResult(const NodeView& op, const SDVariable& y) {
  return Reshape(
      y, ReducedShape(ElementwiseShape(op), ReducedAxes(op), ReduceOptionsOf(op).keep_dims));
}

SDVariable WithoutEmptyAxes(const SDVariable& x, const Dims& axes, double fill) {
  const Dims none(x.rank());
  Dims added = MarkAxes(axes, x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) added[axis] = added[axis] * IsEqual(x.dim(axis), 0);
  return added == none ? x : Pad(x, none, added, fill);
}

}  // namespace cotangent
