#include "cotangent/ops/indexing/segments.h"

#include <array>
#include <string>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sequences.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/indexing/sorting.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/overflow_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

const auto& kCount = *new std::vector<AttributeSpec>{{"count", AttributeType::kDim}};

Types SegmentType(const NodeView& op) {
  const SDVariable data = op.input(0);
  const SDVariable ids = op.input(1);
  RequireType(data, TypeClass::kNumeric);
  RequireType(ids, TypeClass::kInteger);
  RequireAxesOf(ids, data, 0, "the ids");
  const Dim count = CheckedSize(op.Get<Dim>("count"), "the number of segments");
  return {{data.dtype(), ReplaceAxes(data.shape(), 0, ids.rank(), {count})}};
}

// As int64. Unlike an index, a negative id does not count from the end.
SDVariable CheckedIds(const SDVariable& ids, const Dim& count) {
  RequireType(ids, TypeClass::kInteger);
  const SDVariable wide = Cast(ids, DataType::kInt64);
  return Check(wide, And(wide >= 0, wide < count),
               count.is_constant() ? Text("an id is outside [0, ", count, ").")
                                   : "an id is negative, or not below the count.");
}

const OpDescriptor& kSegmentSum = RegisterOp({
    .name = "segment_sum",
    .summary = "The sum of the sub-arrays that share an id.",
    .operands = {2},
    .attributes = kCount,
    .infer = SegmentType,
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const Dim count = SegmentType(op).front().shape.front();
      return {ScatterAdd(in[0], CheckedIds(in[1], count), count)};
    },
});

// The sum, divided by a function of the segment's size.
const OpDescriptor& AverageOp(std::string name, std::string summary,
                              SDVariable (*divisor)(const Input& size)) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .operands = {2},
      .attributes = kCount,
      .decompose = [divisor](const NodeView& op, const Variables& in) -> Variables {
        RequireFloats({in[0]});
        const Dim count = SegmentType(op).front().shape.front();
        const SDVariable ones = Full(op.ir(), {DataType::kInt64, in[1].shape()}, 1);
        const SDVariable sizes = Maximum(SegmentSum(ones, in[1], count), 1);
        return {InWideFloat(in[0], [&](const SDVariable& data) {
          const SDVariable sums = SegmentSum(data, in[1], count);
          return sums / LaidAlong(divisor(CastLike(sizes, data)), 0, sums.rank());
        })};
      },
  });
}

const OpDescriptor& kSegmentMean =
    AverageOp("segment_mean", "The mean of the sub-arrays that share an id.", Identity);
const OpDescriptor& kSegmentSqrtN =
    AverageOp("segment_sqrt_n",
              "The sum of the sub-arrays that share an id, over the root of their number.", Sqrt);

// Each example's segments follow those of the one before.
Variables ReduceEachExample(const BatchedNode& op) {
  const Dim count = op.output().dim(0);
  const SDVariable ids = CheckedIds(op.Batched(1), count);
  const SDVariable firsts = LaidAlong(Iota(op.ir(), op.size()) * count, 0, ids.rank());
  const SDVariable all =
      Apply(op.descriptor(), {op.Batched(0), firsts + ids}, {{"count", op.size() * count}});
  return {Reshape(all, Joined({op.size()}, op.output().shape()))};
}

Variables ShareAmongTies(const Backward& op) {
  const Dim count = op.output().dim(0);
  const SDVariable ids = op.input(1);
  const SDVariable wins = Equal(op.input(), Gather(op.output(), ids));
  const SDVariable share = InWideFloat(op.cotangent(), [&](const SDVariable& g) {
    return g / Maximum(ScatterAdd(CastLike(wins, g), ids, count), 1);
  });
  return {Select(wins, Gather(share, ids), 0)};
}

const OpDescriptor& kSegmentMax = RegisterOp({
    .name = "segment_max",
    .summary = "The elementwise greatest of the sub-arrays that share an id.",
    .operands = {2},
    .attributes = kCount,
    .infer = SegmentType,
    .gradient = ShareAmongTies,
    .batch = ReduceEachExample,
});

const OpDescriptor& kSegmentMin = RegisterOp({
    .name = "segment_min",
    .summary = "The elementwise least of the sub-arrays that share an id.",
    .operands = {2},
    .attributes = kCount,
    .infer = SegmentType,
    .gradient = ShareAmongTies,
    .batch = ReduceEachExample,
});

// For each row, the product of the others in its segment; `ids` is sorted. It is the product of
// those before and those after, each over a reach that doubles until it spans the largest segment.
// Nothing is divided, so derivatives of every order are exact at zeros.
SDVariable ProductOfOthers(const SDVariable& rows, const SDVariable& ids) {
  const SDVariable here = Iota(rows.ir(), ids.dim(0));
  const auto clamped = [&](const SDVariable& shift) {
    return Minimum(Maximum(here + shift, 0), ids.dim(0) - 1);
  };
  const auto in_segment = [&](const SDVariable& shift) {
    const SDVariable there = clamped(shift);
    return And(Equal(there, here + shift), Equal(Gather(ids, there), ids));
  };
  const auto shifted = [&](const SDVariable& factors, const SDVariable& shift) {
    return Select(LaidAlong(in_segment(shift), 0, rows.rank()), Gather(factors, clamped(shift)), 1);
  };
  const SDVariable one = Full(rows.ir(), {DataType::kInt64, {}}, 1);
  const Variables sides = While(
      {one, shifted(rows, -one), shifted(rows, one)},
      [&](const Variables& state) { return Any(in_segment(state[0] + 1)); },
      [&](const Variables& state) -> Variables {
        const SDVariable& reach = state[0];
        return {2 * reach, state[1] * shifted(state[1], -reach),
                state[2] * shifted(state[2], reach)};
      });
  return sides[1] * sides[2];
}

Variables TimesTheOthers(const Backward& op) {
  const int axes = op.input(1).rank();
  const SDVariable ids = MergeAxes(CheckedIds(op.input(1), op.output().dim(0)), 0, axes);
  const SDVariable order = ArgSort(ids);
  const SDVariable sorted_ids = Gather(ids, order);
  // The products on either side may leave the range of a narrow type where the slope does not.
  const SDVariable rows = Gather(MergeAxes(Cast(op.input(), DataType::kFloat64), 0, axes), order);
  const SDVariable g = CastLike(Gather(op.cotangent(), sorted_ids), rows);
  const SDVariable sorted = CastLike(ChainMul(g, ProductOfOthers(rows, sorted_ids)), op.input());
  return {Reshape(ScatterAdd(sorted, order, ids.dim(0)), op.input().shape())};
}

const OpDescriptor& kSegmentProd = RegisterOp({
    .name = "segment_prod",
    .summary = "The product of the sub-arrays that share an id.",
    .operands = {2},
    .attributes = kCount,
    .infer = SegmentType,
    .gradient = TimesTheOthers,
    .batch = ReduceEachExample,
});

const OpDescriptor& kDynamicPartition = RegisterOp({
    .name = "dynamic_partition",
    .summary = "The sub-arrays in the order of their ids, and how many there are of each id.",
    .operands = {2},
    .attributes = kCount,
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      RequireAxesOf(in[1], in[0], 0, "the ids");
      const Dim count = CheckedSize(op.Get<Dim>("count"), "the number of parts");
      const SDVariable ids = MergeAxes(CheckedIds(in[1], count), 0, in[1].rank());
      return {Gather(MergeAxes(in[0], 0, in[1].rank()), ArgSort(ids)),
              ScatterAdd(OnesLike(ids), ids, count)};
    },
});

// The operands are the parts, and then their ids.
Variables Stitch(const NodeView& op, const Variables& in) {
  if (in.size() % 2 != 0) Fail(ErrorCode::kInvalidArgument, "each part needs its ids.");
  const Dim count = CheckedSize(op.Get<Dim>("count"), "the count");
  Variables rows = Part(in, 0, in.size() / 2);
  Variables ids = Part(in, rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    RequireSameType(in[0], in[i]);
    RequireAxesOf(ids[i], rows[i], 0, "the ids");
    rows[i] = MergeAxes(rows[i], 0, ids[i].rank());
    ids[i] = MergeAxes(CheckedIds(ids[i], count), 0, ids[i].rank());
  }
  const SDVariable all = Concat(rows, 0);
  const SDVariable zeros = Full(op.ir(), {all.dtype(), ReplaceAxes(all.shape(), 0, 1, {count})}, 0);
  return {Scatter(zeros, Concat(ids, 0), all)};
}

const OpDescriptor& kDynamicStitch = RegisterOp({
    .name = "dynamic_stitch",
    .summary = "The sub-arrays of several parts, each put where its id says.",
    .operands = {2, Arity::kAny},
    .attributes = kCount,
    .decompose = Stitch,
});

const OpDescriptor& kConfusionMatrix = RegisterOp({
    .name = "confusion_matrix",
    .summary = "The number, or the weight, of the examples with each label and prediction.",
    .operands = {2, 3},
    .attributes = kCount,
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const Dim count = CheckedSize(op.Get<Dim>("count"), "the number of classes");
      RequireShape(in[1], in[0].shape(), "to match the labels, the predictions");
      RequireShape(in.back(), in[0].shape(), "to match the labels, the weights");
      const SDVariable cells = CheckedIds(in[0], count) * count + CheckedIds(in[1], count);
      const SDVariable weights = in.size() == 3 ? in[2] : OnesLike(cells);
      return {Reshape(ScatterAdd(weights, cells, count * count), {count, count})};
    },
});

SDVariable ApplyToSegments(const OpDescriptor& op, const Input& data, const Input& ids,
                           const std::optional<Dim>& count) {
  return AsOneOp(
      data, [&] { return Apply(op, {data, ids}, {{"count", count ? *count : SizeToHold(ids)}}); });
}

// For ids that may differ in type and shape.
Dim SizeToHoldAll(Variables ids) {
  for (SDVariable& part : ids) part = Cast(part, DataType::kInt64);
  return SizeToHold(Ravel(ids));
}

}  // namespace

SDVariable SegmentSum(const Input& data, const Input& ids, const std::optional<Dim>& count) {
  return WithoutOverflow(ApplyToSegments(kSegmentSum, data, ids, count), {1});
}

SDVariable SegmentProd(const Input& data, const Input& ids, const std::optional<Dim>& count) {
  return WithoutOverflow(ApplyToSegments(kSegmentProd, data, ids, count), {1});
}

SDVariable SegmentMax(const Input& data, const Input& ids, const std::optional<Dim>& count) {
  return ApplyToSegments(kSegmentMax, data, ids, count);
}

SDVariable SegmentMin(const Input& data, const Input& ids, const std::optional<Dim>& count) {
  return ApplyToSegments(kSegmentMin, data, ids, count);
}

SDVariable SegmentMean(const Input& data, const Input& ids, const std::optional<Dim>& count) {
  return ApplyToSegments(kSegmentMean, data, ids, count);
}

SDVariable SegmentSqrtN(const Input& data, const Input& ids, const std::optional<Dim>& count) {
  return ApplyToSegments(kSegmentSqrtN, data, ids, count);
}

Variables DynamicPartition(const Input& data, const Input& ids, int64_t count) {
  BeforeNode(kDynamicPartition, data.location(),
             [&] { RequireAtLeast({count}, 1, "the number of parts"); });
  return AsOneOp(data, [&] {
    const Variables grouped =
        ApplyAll(kDynamicPartition, std::array{data, ids}, {{"count", Dim(count)}});
    Dims sizes = AsDims(grouped[1]);
    for (Dim& size : sizes) size = MaxDim(size, 0);
    return SplitSizes(grouped[0], sizes, 0);
  });
}

SDVariable DynamicStitch(const Variables& data, const Variables& ids,
                         const std::optional<Dim>& count, std::source_location location) {
  BeforeNode(kDynamicStitch, location, [&] {
    if (!data.empty() && data.size() == ids.size()) return;
    Fail(ErrorCode::kInvalidArgument,
         "it needs one or more parts, each with its ids, but there are ", data.size(),
         " parts and ", ids.size(), " arrays of ids.");
  });
  return AsOneOp(data.front().ir(), location, [&] {
    const Dim size = count ? *count : SizeToHoldAll(ids);
    return ApplyAll(kDynamicStitch, AsInputs(Joined(data, ids)), {{"count", size}}).front();
  });
}

SDVariable ConfusionMatrix(const Input& labels, const Input& predictions,
                           const ConfusionMatrixOptions& options) {
  return AsOneOp(labels, [&] {
    Variables inputs = {labels, predictions};
    const Dim count = options.classes ? *options.classes : SizeToHoldAll(inputs);
    if (options.weights) inputs.push_back(*options.weights);
    const SDVariable cells =
        ApplyAll(kConfusionMatrix, AsInputs(inputs), {{"count", count}}).front();
    return options.weights ? WithoutOverflow(cells, {0, 1}) : cells;
  });
}

}  // namespace cotangent
