#include "cotangent/ops/indexing/scattering.h"

#include <array>
#include <string_view>

#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/guards.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_ops.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/segments.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/choices.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/overflow_rules.h"

namespace cotangent {
namespace {

constexpr auto kModes =
    std::to_array<std::string_view>({"update", "add", "sub", "mul", "div", "max", "min"});

ScatterMode ModeOf(const NodeView& op) { return ChoiceOf<ScatterMode>(op, "mode", kModes); }

// In these, `positions` is a vector with an entry for each position of `updates` along the axis.

// Each position reads the last update that lands on it. Those are counted from 1, after a stand-in
// that the other positions read and discard. So the gradient by x is a mask, and not a scatter.
SDVariable Overwritten(const SDVariable& x, const SDVariable& positions, const SDVariable& updates,
                       int axis) {
  const Dim& size = x.dim(axis);
  const SDVariable last = SegmentMax(Iota(x.ir(), positions.dim(0)) + 1, positions, size);
  const SDVariable first = Stretch(x, axis, 0, MinDim(size, 1));
  const SDVariable stand_in = IsFloat(x.dtype()) ? StopGradient(first) : first;
  return Select(LaidAlong(last > 0, axis, x.rank()),
                Gather(Concat({stand_in, updates}, axis), last, axis), x);
}

// Along the first axis, and in a type that is wide enough for the sum or product of the updates.
SDVariable Combined(const SDVariable& x, const SDVariable& positions, const SDVariable& updates,
                    ScatterMode mode) {
  using enum ScatterMode;
  const Dim& size = x.dim(0);
  if (mode == kAdd) return x + ScatterAdd(updates, positions, size);
  if (mode == kSub) return x - ScatterAdd(updates, positions, size);
  if (mode == kMul) return x * SegmentProd(updates, positions, size);
  if (mode == kDiv) return x / SegmentProd(updates, positions, size);
  const SDVariable rivals = Concat({x, updates}, 0);
  const SDVariable ids = Concat({Iota(x.ir(), size), positions}, 0);
  return mode == kMax ? SegmentMax(rivals, ids, size) : SegmentMin(rivals, ids, size);
}

DataType WorkingType(DataType dtype) {
  if (IsFloat(dtype)) return dtype == DataType::kFloat64 ? dtype : DataType::kFloat32;
  return IsUnsigned(dtype) ? DataType::kUInt64 : DataType::kInt64;
}

Variables ScatterSubArrays(const NodeView& op, const Variables& in) {
  const SDVariable& x = in[0];
  const SDVariable& indices = in[1];
  const ScatterMode mode = ModeOf(op);
  if (mode != ScatterMode::kUpdate) RequireType(x, TypeClass::kNumeric);
  RequireType(indices, TypeClass::kInteger);
  RequireSameType(x, in[2]);
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), x.rank());
  RequireShape(in[2], ReplaceAxes(x.shape(), axis, 1, indices.shape()),
               "to match the indices and the data, the updates");

  const SDVariable positions =
      MergeAxes(AbsolutePositions(indices, x.dim(axis)), 0, indices.rank());
  const SDVariable updates = Reshape(in[2], ReplaceAxes(x.shape(), axis, 1, positions.shape()));
  if (mode == ScatterMode::kUpdate) return {Overwritten(x, positions, updates, axis)};
  const auto rows = [&](const SDVariable& array) {
    return SwapAxes(Cast(array, WorkingType(x.dtype())), 0, axis);
  };
  return {CastLike(SwapAxes(Combined(rows(x), positions, rows(updates), mode), 0, axis), x)};
}

// The rules below are those of the decomposition. For the linear modes they are written so that
// each costs as much as the updates, and not as much as x.

bool IsLinear(ScatterMode mode) {
  return mode == ScatterMode::kUpdate || mode == ScatterMode::kAdd || mode == ScatterMode::kSub;
}

SDVariable Rescattered(const NodeView& op, const SDVariable& x, const SDVariable& updates) {
  return Reapply(op, {x, op.input(1), updates}).front();
}

// `pulled`, with zeros for the updates that a later one replaces.
SDVariable OfLastUpdates(const NodeView& op, const SDVariable& pulled, int axis) {
  const SDVariable indices = op.input(1);
  if (Product(indices.shape()) == 1) return pulled;
  const SDVariable numbers = Reshape(Iota(op.ir(), Product(indices.shape())), indices.shape());
  const SDVariable table = Undefined(op.ir(), {DataType::kInt64, {op.input().dim(axis)}});
  const SDVariable is_last = Equal(Gather(Scatter(table, indices, numbers), indices), numbers);
  const Dims along = ReplaceAxes(Dims(op.input().rank(), 1), axis, 1, indices.shape());
  return Select(Reshape(is_last, along), pulled, 0);
}

Variables ScatterGradient(const Backward& op) {
  const ScatterMode mode = ModeOf(op);
  if (!IsLinear(mode)) return op.ThroughDecomposition();
  const SDVariable& g = op.cotangent();
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), g.rank());
  const SDVariable pulled = Gather(g, op.input(1), axis);
  if (mode != ScatterMode::kUpdate) return {g, {}, mode == ScatterMode::kAdd ? pulled : -pulled};
  return {Rescattered(op, g, ZerosLike(op.input(2))), {}, OfLastUpdates(op, pulled, axis)};
}

Variables ScatterTangent(const ForwardNode& op) {
  const auto decomposition = [&](const Variables& in) { return ScatterSubArrays(op, in); };
  if (!IsLinear(ModeOf(op)))
    return op.Pushforward(decomposition, {op.inputs(), op.tangents()}).tangents;
  const auto tangent = [&](int i) {
    return op.tangent(i).valid() ? op.tangent(i) : ZerosLike(op.input(i));
  };
  return {Rescattered(op, tangent(0), tangent(2))};
}

Variables ScatterOfEach(const BatchedNode& op) {
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), op.input().rank());
  if (!op.is_batched(1))
    return Reapply(op, {op.Batched(0), op.input(1), op.Batched(2)}, {{"axis", int64_t{axis} + 1}});
  const Variables joined = {JoinedTables(op, axis), JoinedIndices(op, op.input().dim(axis)),
                            MovedAxes(op.Batched(2), 0, 1, axis)};
  const SDVariable tables = Reapply(op, joined, {{"axis", int64_t{axis}}}).front();
  const Dims shape = ReplaceAxes(op.input().shape(), axis, 0, {op.size()});
  return {MovedAxes(Reshape(tables, shape), axis, 1, 0)};
}

const OpDescriptor& kScatter = RegisterOp({
    .name = "scatter",
    .summary = "x, with updates applied to the sub-arrays at the given positions along an axis.",
    .operands = {3},
    .attributes = {{"axis", AttributeType::kInt}, {"mode", AttributeType::kString}},
    .decompose = ScatterSubArrays,
    .gradient = ScatterGradient,
    .tangent = ScatterTangent,
    .batch = ScatterOfEach,
});

SDVariable AddedAlongAxis(const SDVariable& x, const SDVariable& indices, const SDVariable& updates,
                          int axis, ScatterMode mode) {
  RequireType(x, TypeClass::kNumeric);
  RequireSameType(x, updates);
  const Dims covered = ReplaceAxes(updates.shape(), axis, 1, {x.dim(axis)});
  Dims rest;
  for (int a = 0; a < x.rank(); ++a) rest.push_back(x.dim(a) - covered[a]);
  const auto add = [&](const Variables& wide) -> Variables {
    SDVariable sums = ScatterAddAlongAxis(wide[1], indices, covered, axis);
    if (covered != x.shape()) sums = Pad(sums, Dims(x.rank()), rest);
    return {mode == ScatterMode::kAdd ? wide[0] + sums : wide[0] - sums};
  };
  return InWideFloat({x, updates}, add).front();
}

Variables ScatterElements(const NodeView& op, const Variables& in) {
  const SDVariable& x = in[0];
  const Dims& region = in[2].shape();
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), x.rank());
  RequireType(in[1], TypeClass::kInteger);
  bool fits = in[1].rank() == x.rank() && in[2].rank() == x.rank();
  for (int a = 0; fits && a < x.rank(); ++a) {
    fits = (a == axis || IsNegative(x.dim(a) - region[a]) != 1) &&
           (MayBeEqual(in[1].dim(a), region[a]) || MayBeEqual(in[1].dim(a), 1));
  }
  if (!fits) {
    Fail(ErrorCode::kShapeMismatch, "all three must have one rank, with indices that broadcast to ",
         "the updates, and updates that exceed the data only along axis ", axis, ": ", x, ", ",
         in[1], ", ", in[2], ".");
  }
  const ScatterMode mode = ModeOf(op);
  if (mode == ScatterMode::kAdd || mode == ScatterMode::kSub)
    return {AddedAlongAxis(x, in[1], in[2], axis, mode)};
  const SDVariable positions = BroadcastTo(FlatPositions(x, in[1], axis, region), region);
  const auto flat = [&](const SDVariable& array) { return MergeAxes(array, 0, x.rank()); };
  if (mode != ScatterMode::kUpdate)
    return {Reshape(Scatter(flat(x), positions, in[2], mode), x.shape())};
  // The positions have been checked, which `Scatter` would do again.
  RequireSameType(x, in[2]);
  return {Reshape(Overwritten(flat(x), flat(positions), flat(in[2]), 0), x.shape())};
}

const OpDescriptor& kScatterAlongAxis = RegisterOp({
    .name = "scatter_along_axis",
    .summary = "x, with updates applied at positions along an axis that differ from row to row.",
    .operands = {3},
    .attributes = kScatter.attributes,
    .decompose = ScatterElements,
});

const OpDescriptor& kScatterNd = RegisterOp({
    .name = "scatter_nd",
    .summary = "x, with updates applied to the sub-arrays at the given tuples of indices.",
    .operands = {3},
    .attributes = {{"mode", AttributeType::kString}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const SDVariable rows = MergeAxes(in[0], 0, TupleLength(in[0], in[1], 0));
      const SDVariable positions = TuplePositions(in[0], in[1], 0);
      return {Reshape(Scatter(rows, positions, in[2], ModeOf(op)), in[0].shape())};
    },
});

SDVariable Checked(const SDVariable& y, ScatterMode mode) {
  using enum ScatterMode;
  return mode == kAdd || mode == kSub || mode == kMul ? WithoutOverflow(y, {1}) : y;
}

}  // namespace

SDVariable Scatter(const Input& x, const Input& indices, const Input& updates, ScatterMode mode,
                   int64_t axis) {
  return Checked(
      Apply(kScatter, {x, indices, updates}, {{"axis", axis}, {"mode", ChoiceName(kModes, mode)}}),
      mode);
}

SDVariable ScatterAlongAxis(const Input& x, const Input& indices, const Input& updates,
                            ScatterMode mode, int64_t axis) {
  return Checked(Apply(kScatterAlongAxis, {x, indices, updates},
                       {{"axis", axis}, {"mode", ChoiceName(kModes, mode)}}),
                 mode);
}

SDVariable ScatterNd(const Input& x, const Input& indices, const Input& updates, ScatterMode mode) {
  return Checked(Apply(kScatterNd, {x, indices, updates}, {{"mode", ChoiceName(kModes, mode)}}),
                 mode);
}

}  // namespace cotangent
