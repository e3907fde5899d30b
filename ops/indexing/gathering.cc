#include "cotangent/ops/indexing/gathering.h"

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_ops.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

const OpDescriptor& kTakeAlongAxis = RegisterOp({
    .name = "take_along_axis",
    .summary = "The elements at the given positions along an axis, which differ from row to row.",
    .operands = {2},
    .attributes = {{"axis", AttributeType::kInt}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const SDVariable& x = in[0];
      const SDVariable& indices = in[1];
      RequireType(indices, TypeClass::kInteger);
      const int axis = NormalizeAxis(op.Get<int64_t>("axis"), x.rank());
      if (indices.rank() != x.rank() ||
          !BroadcastShapes(ReplaceAxes(x.shape(), axis, 1, {1}), indices.shape())) {
        Fail(ErrorCode::kShapeMismatch,
             "the indices must have the rank of the data, and broadcast ",
             "with it except along axis ", axis, ": ", x, ", ", indices,
             ".\nTo take the same positions from every row, use Gather.");
      }
      return {Gather(MergeAxes(x, 0, x.rank()), FlatPositions(x, indices, axis, x.shape()))};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {ScatterAddAlongAxis(op.cotangent(), op.input(1), op.input().shape(),
                                  op.Get<int64_t>("axis"))};
    },
    .tangent = LinearTangent,
    .saved_outputs = NoSavedOutputs,
});

const OpDescriptor& kGatherNd = RegisterOp({
    .name = "gather_nd",
    .summary = "The sub-arrays at the given tuples of indices.",
    .operands = {2},
    .attributes = {{"batch_axes", AttributeType::kInt}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const int length = TupleLength(in[0], in[1], op.Get<int64_t>("batch_axes"));
      const auto batch_axes = static_cast<int>(op.Get<int64_t>("batch_axes"));
      return {Gather(MergeAxes(in[0], 0, batch_axes + length),
                     TuplePositions(in[0], in[1], batch_axes))};
    },
});

const OpDescriptor& kInvertPermutation = RegisterOp({
    .name = "invert_permutation",
    .summary = "The permutation that undoes another, along the last axis.",
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const SDVariable& p = in[0];
      RequireType(p, TypeClass::kInteger);
      RequireRank(p, 1, Arity::kAny, "[..., positions]");
      const SDVariable targets = FlatPositions(p, p, p.rank() - 1, p.shape());
      const auto placed = [&](const SDVariable& values) {
        const SDVariable all = BroadcastTo(values, p.shape());
        return Reshape(ScatterAdd(all, targets, Product(p.shape())), p.shape());
      };
      return {Check(placed(Iota(op.ir(), p.dim(-1))),
                    Equal(placed(Full(op.ir(), {DataType::kInt64, {}}, 1)), 1),
                    "a permutation must hold each position exactly once.")};
    },
    .differentiable = false,
});

}  // namespace

SDVariable TakeAlongAxis(const Input& x, const Input& indices, int64_t axis) {
  return Apply(kTakeAlongAxis, {x, indices}, {{"axis", axis}});
}

SDVariable GatherNd(const Input& x, const Input& indices, int64_t batch_axes) {
  return Apply(kGatherNd, {x, indices}, {{"batch_axes", batch_axes}});
}

SDVariable InvertPermutation(const Input& p) { return Apply(kInvertPermutation, {p}); }

}  // namespace cotangent
