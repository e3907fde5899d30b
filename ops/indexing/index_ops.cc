#include "cotangent/ops/indexing/index_ops.h"

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/gathering.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

Variables AddAtFlatPositions(const NodeView& op, const Variables& in) {
  const SDVariable& updates = in[0];
  const Dims& shape = op.Get<Dims>("shape");
  RequireType(in[1], TypeClass::kInteger);
  RequireAtLeast(shape, 0, "the sizes");
  const int rank = static_cast<int>(shape.size());
  for (const SDVariable& x : in) RequireRank(x, rank, rank, "of the result");
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), rank);
  const SDVariable table = Full(op.ir(), {updates.dtype(), shape}, 0);
  const SDVariable positions =
      BroadcastTo(FlatPositions(table, in[1], axis, shape), updates.shape());
  return {Reshape(ScatterAdd(updates, positions, Product(shape)), shape)};
}

const OpDescriptor& kScatterAddAlongAxis = RegisterOp({
    .name = "scatter_add_along_axis",
    .summary = "Zeros, to which updates are added at positions that differ from row to row.",
    .operands = {2},
    .attributes = {{"axis", AttributeType::kInt}, {"shape", AttributeType::kDims}},
    .decompose = AddAtFlatPositions,
    .gradient = [](const Backward& op) -> Variables {
      return {BroadcastTo(TakeAlongAxis(op.cotangent(), op.input(1), op.Get<int64_t>("axis")),
                          op.input().shape())};
    },
    .tangent = LinearTangent,
    .saved_outputs = NoSavedOutputs,
});

Variables SumWeightedTaps(const NodeView& /*op*/, const Variables& in) {
  const SDVariable& x = in[0];
  const SDVariable& indices = in[1];
  RequireFloats({x, in[2]});
  RequireRank(x, 3, 3, "[batch, channels, pixels]");
  RequireRank(indices, 3, 3, "[taps, batch, points]");
  if (indices.dtype() != DataType::kInt64)
    Fail(ErrorCode::kTypeMismatch, "the indices must be int64, but ", indices, ".");
  RequireShape(indices, {indices.dim(0), x.dim(0), indices.dim(2)},
               "to match the batch, the indices");
  RequireShape(in[2], indices.shape(), "to match the indices, the weights");
  return InWideFloat({x, in[2]}, [&](const Variables& wide) -> Variables {
    const SDVariable taps = TakeAlongAxis(ExpandDims(wide[0], {0}), ExpandDims(indices, {2}));
    // A tap outside an image points at its edge with a weight of 0, and must not see a NaN there.
    return {Sum(ChainMul(ExpandDims(wide[1], {2}), taps), 0)};
  });
}

const OpDescriptor& kWeightedGather = FusedOp({
    .name = "weighted_gather",
    .summary = "For each point, the weighted sum of a few pixels of each channel.",
    .operands = {3},
    .decompose = SumWeightedTaps,
});

}  // namespace

SDVariable ScatterAddAlongAxis(const Input& updates, const Input& indices, const Dims& shape,
                               int64_t axis) {
  return Apply(kScatterAddAlongAxis, {updates, indices}, {{"axis", axis}, {"shape", shape}});
}

SDVariable WeightedGather(const Input& x, const Input& indices, const Input& weights) {
  return Apply(kWeightedGather, {x, indices, weights});
}

}  // namespace cotangent
