#include "cotangent/ops/indexing/index_rules.h"

#include <utility>
#include <variant>

#include "cotangent/core/lists.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/transform_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {

SDVariable VariableOf(const Operand& operand, Ir& ir, DataType dtype) {
  if (const auto* variable = std::get_if<SDVariable>(&operand.value())) return *variable;
  // `Select` gives a number the type of the other side, and refuses one that does not fit it.
  return Select(Full(ir, {DataType::kBool, {}}, 1), operand, Full(ir, {dtype, {}}, 0));
}

Dims ReplaceAxes(Dims shape, int axis, int count, const Dims& replacement) {
  const auto at = shape.erase(shape.begin() + axis, shape.begin() + axis + count);
  shape.insert(at, replacement.begin(), replacement.end());
  return shape;
}

SDVariable MergeAxes(const SDVariable& x, int axis, int count) {
  if (count == 1) return x;
  return Reshape(x, ReplaceAxes(x.shape(), axis, count, {Product(Part(x.shape(), axis, count))}));
}

SDVariable LaidAlong(const SDVariable& vector, int axis, int rank) {
  return Reshape(vector, ReplaceAxes(Dims(rank, 1), axis, 1, vector.shape()));
}

SDVariable Stretch(const SDVariable& x, int axis, const Dim& start, const Dim& count) {
  return Apply(ops::kSlice, {x},
               {{"starts", ReplaceAxes(Dims(x.rank(), 0), axis, 1, {start})},
                {"steps", Dims(x.rank(), 1)},
                {"shape", ReplaceAxes(x.shape(), axis, 1, {count})}});
}

void RequireAxesOf(const SDVariable& part, const SDVariable& x, int axis, std::string_view role) {
  if (axis + part.rank() > x.rank() ||
      !MayBeEqual(part.shape(), Part(x.shape(), axis, part.rank()))) {
    Fail(ErrorCode::kShapeMismatch, role, " must have the sizes of the data from axis ", axis,
         " on: ", part, ", ", x, ".");
  }
}

Dim CheckedSize(const Dim& size, std::string_view what) {
  RequireAtLeast({size}, 0, what);
  return MayBeNegative(size) ? MaxDim(size, 0) : size;
}

Dim LiftedSize(const SDVariable& count) { return MaxDim(AsDims(count).front(), 0); }

Dim SizeToHold(const SDVariable& indices) {
  const SDVariable all = MergeAxes(Cast(indices, DataType::kInt64), 0, indices.rank());
  return LiftedSize(Max(Pad(all, {1}, {0}, -1)) + 1);
}

SDVariable Iota(Ir& ir, const Dim& count) { return Arange(ir, count, DataType::kInt64); }

SDVariable AbsolutePositions(const SDVariable& indices, const Dim& size) {
  return Gather(Iota(indices.ir(), size), indices);
}

SDVariable FlatPositions(const SDVariable& x, const SDVariable& indices, int axis,
                         const Dims& region) {
  const auto offsets = [&](int a, const Dim& count) {
    return Iota(x.ir(), count) * Product(Part(x.shape(), a + 1));
  };
  // The small terms are summed first, so that only one sum has the full size.
  SDVariable others;
  for (int a = 0; a < x.rank(); ++a) {
    if (a == axis) continue;
    const SDVariable term = LaidAlong(offsets(a, region[a]), a, x.rank());
    others = others.valid() ? others + term : term;
  }
  const SDVariable along = Gather(offsets(axis, x.dim(axis)), indices);
  return others.valid() ? others + along : along;
}

int TupleLength(const SDVariable& x, const SDVariable& tuples, int64_t batch_axes) {
  RequireType(tuples, TypeClass::kInteger);
  RequireRank(tuples, 1, Arity::kAny, "[..., tuple]");
  if (batch_axes < 0 || batch_axes >= tuples.rank() || batch_axes > x.rank() ||
      !MayBeEqual(Part(x.shape(), 0, batch_axes), Part(tuples.shape(), 0, batch_axes))) {
    Fail(ErrorCode::kShapeMismatch, "the data and the indices do not share ", batch_axes,
         " batch axes: ", x, ", ", tuples, ".");
  }
  const Dim& length = tuples.dim(-1);
  if (!length.is_constant() || length.value() > x.rank() - batch_axes) {
    Fail(ErrorCode::kShapeMismatch, "the last axis of the indices must have a fixed size of up to ",
         x.rank() - batch_axes, ", with an entry for each axis that they index: ", x, ", ", tuples,
         ".");
  }
  return static_cast<int>(length.value());
}

SDVariable TuplePositions(const SDVariable& x, const SDVariable& tuples, int batch_axes) {
  const Dims places = Part(tuples.shape(), 0, tuples.rank() - 1);
  const Dims batch = Part(x.shape(), 0, batch_axes);
  const SDVariable examples =
      Reshape(Iota(x.ir(), Product(batch)), Joined(batch, Dims(places.size() - batch_axes, 1)));
  SDVariable positions = BroadcastTo(examples, places);
  for (int i = 0; i < tuples.dim(-1).value(); ++i) {
    const Dim& size = x.dim(batch_axes + i);
    positions = positions * size + AbsolutePositions(At(tuples, i, -1), size);
  }
  return positions;
}

SDVariable MovedAxes(const SDVariable& x, int from, int count, int to) {
  const Dims axes = ToDims(AxesInOrder(x.rank()));
  return Transpose(x,
                   ReplaceAxes(ReplaceAxes(axes, from, count, {}), to, 0, Part(axes, from, count)));
}

SDVariable JoinedIndices(const BatchedNode& op, const Dim& size) {
  const SDVariable indices = Cast(op.Current(1), DataType::kInt64);
  const Dim least = IsUnsigned(op.input(1).dtype()) ? 0 : 0 - size;
  const SDVariable checked = Check(indices, And(indices >= least, indices < size),
                                   "an index is out of range for its axis.");
  const SDVariable example = Reshape(Arange(op.ir(), op.size(), DataType::kInt64),
                                     Joined({op.size()}, Dims(op.input(1).rank(), 1)));
  return example * size + Mod(checked, size);
}

SDVariable JoinedTables(const BatchedNode& op, int axis) {
  return Reshape(MovedAxes(op.Batched(0), 0, 1, axis),
                 ReplaceAxes(op.input().shape(), axis, 1, {op.size() * op.input().dim(axis)}));
}

}  // namespace cotangent
