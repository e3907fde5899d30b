#include "cotangent/ops/indexing/gather.h"

#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/transform_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

Variables GatherEach(const BatchedNode& op) {
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), op.input().rank());
  if (!op.is_batched(1)) return {Gather(op.Current(0), op.input(1), axis + 1)};
  if (!op.is_batched(0)) return {MovedAxes(Gather(op.input(0), op.Current(1), axis), axis, 1, 0)};
  const Dim& size = op.input().dim(axis);
  return {MovedAxes(Gather(JoinedTables(op, axis), JoinedIndices(op, size), axis), axis, 1, 0)};
}

Variables ScatterEach(const BatchedNode& op) {
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), op.output().rank());
  const Dim& size = op.Get<Dim>("size");
  if (!op.is_batched(1)) return {ScatterAdd(op.Current(0), op.input(1), size, axis + 1)};
  const SDVariable sums = ScatterAdd(MovedAxes(op.Batched(0), 0, 1, axis), JoinedIndices(op, size),
                                     op.size() * size, axis);
  return {
      MovedAxes(Reshape(sums, ReplaceAxes(op.output().shape(), axis, 0, {op.size()})), axis, 1, 0)};
}

const OpDescriptor& kGather = RegisterOp({
    .name = "gather",
    .summary = "The sub-arrays at the given positions along an axis.",
    .operands = {2},
    .attributes = {{"axis", AttributeType::kInt}},
    .infer = [](const NodeView& op) -> Types {
      const SDVariable x = op.input();
      RequireType(op.input(1), TypeClass::kInteger);
      const int axis = NormalizeAxis(op.Get<int64_t>("axis"), x.rank());
      return {{x.dtype(), ReplaceAxes(x.shape(), axis, 1, op.input(1).shape())}};
    },
    .gradient = [](const Backward& op) -> Variables {
      const int64_t axis = op.Get<int64_t>("axis");
      return {ScatterAdd(op.cotangent(), op.input(1), op.input().dim(axis), axis)};
    },
    .tangent = LinearTangent,
    .batch = GatherEach,
});

const OpDescriptor& kScatterAdd = RegisterOp({
    .name = "scatter_add",
    .summary = "Zeros, to which sub-arrays are added at the given positions along an axis.",
    .operands = {2},
    .attributes = {{"axis", AttributeType::kInt}, {"size", AttributeType::kDim}},
    .infer = [](const NodeView& op) -> Types {
      const SDVariable updates = op.input(0);
      const SDVariable indices = op.input(1);
      RequireType(updates, TypeClass::kNumeric);
      RequireType(indices, TypeClass::kInteger);
      RequireRank(updates, indices.rank(), Arity::kAny, "of the indices");
      const int axis = NormalizeAxis(op.Get<int64_t>("axis"), updates.rank() - indices.rank() + 1);
      RequireShape(updates, ReplaceAxes(updates.shape(), axis, indices.rank(), indices.shape()),
                   "to match the indices, the updates");
      return {{updates.dtype(),
               ReplaceAxes(updates.shape(), axis, indices.rank(), {op.Get<Dim>("size")})}};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {Gather(op.cotangent(), op.input(1), op.Get<int64_t>("axis"))};
    },
    .tangent = LinearTangent,
    .batch = ScatterEach,
});

const OpDescriptor& kOneHot = RegisterOp({
    .name = "one_hot",
    .summary = "Rows with 1 at the index and 0 elsewhere.",
    .attributes = {{"depth", AttributeType::kDim}, {"dtype", AttributeType::kDataType}},
    .decompose = [](const NodeView& op, const Variables& indices) -> Variables {
      RequireType(indices[0], TypeClass::kInteger);
      const SDVariable column = ExpandDims(Cast(indices[0], DataType::kInt64), {-1});
      const SDVariable positions = Arange(op.ir(), op.Get<Dim>("depth"), DataType::kInt64);
      return {Cast(Equal(column, positions), op.Get<DataType>("dtype"))};
    },
    .differentiable = false,
});

}  // namespace

SDVariable Gather(const Input& x, const Input& indices, int64_t axis) {
  return Apply(kGather, {x, indices}, {{"axis", axis}});
}

SDVariable ScatterAdd(const Input& updates, const Input& indices, const Dim& size, int64_t axis) {
  return Apply(kScatterAdd, {updates, indices}, {{"axis", axis}, {"size", size}});
}

SDVariable OneHot(const Input& indices, const Dim& depth, DataType dtype) {
  return Apply(kOneHot, {indices}, {{"depth", depth}, {"dtype", dtype}});
}

}  // namespace cotangent
