#include "cotangent/ops/indexing/searching.h"

#include <string>
#include <utility>

#include "cotangent/core/integer_overflow.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sequences.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/segments.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/indexing/sorting.h"
#include "cotangent/ops/reductions/cumulative.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/reduction_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

SDVariable AsCounts(const SDVariable& flags) { return Cast(flags, DataType::kInt64); }

// Each true element scores by its nearness to the wanted end, and the others score 0.
const OpDescriptor& MatchOp(std::string name, std::string summary, bool last) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .attributes = ReduceAttributes(),
      .decompose = [last](const NodeView& op, const Variables& in) -> Variables {
        RequireType(in[0], TypeClass::kBool);
        const SDVariable rows = AsRows(in[0], ReducedAxes(op));
        const Dim& count = rows.dim(-1);
        const SDVariable positions = Iota(op.ir(), count);
        const SDVariable scores = Select(rows, last ? positions + 1 : count - positions, 0);
        const SDVariable best = Max(WithoutEmptyAxes(scores, {-1}, 0), -1);
        return {AsResult(op, last ? best - 1 : Select(best > 0, count - best, -1))};
      },
      .differentiable = false,
  });
}

const OpDescriptor& kFirstIndex =
    MatchOp("first_index", "The position of the first true element along axes, or -1.", false);
const OpDescriptor& kLastIndex =
    MatchOp("last_index", "The position of the last true element along axes, or -1.", true);

// Whether each element is not zero, in C order.
SDVariable Hits(const SDVariable& x) {
  RequireType(x, TypeClass::kCastable);
  return MergeAxes(Cast(x, DataType::kBool), 0, x.rank());
}

// As a column. The op's attribute says how many hits there are.
SDVariable PositionsOfHits(const NodeView& op, const SDVariable& x) {
  const Dim count = CheckedSize(op.Get<Dim>("count"), "the count");
  // Every case comes down to `non_zero` of a vector of bools, for which a back end may have a
  // kernel.
  if (!op.Is(ops::kNonZero) || x.rank() != 1 || x.dtype() != DataType::kBool)
    return Apply(ops::kNonZero, {Hits(x)}, {{"count", count}});
  // A miss adds 0 to the place of the next hit.
  const SDVariable hits = AsCounts(x);
  const SDVariable places = CumSum(hits, 0, {.exclusive = true});
  const SDVariable sums = ScatterAdd(Iota(op.ir(), hits.dim(0)) * hits, places, count + 1);
  return ExpandDims(Stretch(sums, 0, 0, count), {1});
}

Dim CountHits(const OpDescriptor& op, const Input& x) {
  const ScopedIntegerWrapping a_count_fits_int64;
  return LiftedSize(Sum(BeforeNode(op, x.location(), [&] { return AsCounts(Hits(x)); })));
}

const OpDescriptor& kNonZero = RegisterOp({
    .name = "non_zero",
    .summary = "The indices of the `count` elements that are not zero.",
    .attributes = {{"count", AttributeType::kDim}},
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      const SDVariable positions = PositionsOfHits(op, x[0]);
      if (x[0].rank() == 0) return {Stretch(positions, 1, 0, 0)};
      Variables indices = {positions};
      for (int axis = x[0].rank() - 1; axis > 0; --axis) {
        const SDVariable rest = indices.front();
        indices.front() = rest / x[0].dim(axis);
        indices.insert(indices.begin() + 1, rest - (indices.front() * x[0].dim(axis)));
      }
      return {Concat(indices, 1)};
    },
    .differentiable = false,
});

const OpDescriptor& kCompress = RegisterOp({
    .name = "compress",
    .summary = "The `count` sub-arrays at which a mask is true.",
    .operands = {2},
    .attributes = {{"axis", AttributeType::kInt}, {"count", AttributeType::kDim}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const int64_t given = op.Get<int64_t>("axis");
      const int axis = given == 0 ? 0 : NormalizeAxis(given, in[0].rank());
      RequireType(in[1], TypeClass::kBool);
      RequireAxesOf(in[1], in[0], axis, "the mask");
      const SDVariable positions = Squeeze(PositionsOfHits(op, in[1]), {1});
      return {Gather(MergeAxes(in[0], axis, in[1].rank()), positions, axis)};
    },
});

// Stable sorts by each column, from the last to the first.
SDVariable LexicographicOrder(const SDVariable& rows) {
  if (rows.dim(1) == 1) return ArgSort(Squeeze(rows, {1}));
  const auto refine = [](const Variables& order, const Variables& column) {
    return ScanResult{{Gather(order[0], ArgSort(Gather(column[0], order[0])))}};
  };
  return Scan({Iota(rows.ir(), rows.dim(0))}, {Transpose(rows)}, refine, {.reverse = true})
      .state[0];
}

Variables GroupEqualRows(const NodeView& op, const Variables& in) {
  const SDVariable& rows = in[0];
  RequireRank(rows, 2, 2, "[items, elements]");
  const Dim& size = rows.dim(0);
  const SDVariable here = Iota(op.ir(), size);
  const SDVariable order = LexicographicOrder(rows);
  const SDVariable row = Gather(rows, order);
  const SDVariable previous = Gather(row, here - 1);
  SDVariable differs = NotEqual(row, previous);
  if (IsFloat(rows.dtype())) differs = And(differs, Not(And(IsNan(row), IsNan(previous))));
  const SDVariable starts = AsCounts(Or(Equal(here, 0), Sum(AsCounts(differs), 1) > 0));

  const SDVariable groups = CumSum(starts, 0) - 1;
  SDVariable inverse = ScatterAdd(groups, order, size);
  if (!op.Get<bool>("sorted")) {
    const SDVariable is_first = ScatterAdd(starts, order, size);
    const SDVariable first = Gather(SegmentMin(order, groups, size), inverse);
    inverse = Gather(CumSum(is_first, 0) - 1, first);
  }
  return {SegmentMin(here, inverse, size), inverse, ScatterAdd(OnesLike(here), inverse, size),
          Sum(starts)};
}

const OpDescriptor& kUnique = RegisterOp({
    .name = "unique",
    .summary = "Groups equal rows: each group's first row, each row's group, the groups' sizes and "
               "their number.",
    .attributes = {{"sorted", AttributeType::kBool}},
    .decompose = GroupEqualRows,
    .differentiable = false,
});

const OpDescriptor& kIsIn = RegisterOp({
    .name = "is_in",
    .summary = "Whether each element of x equals some element of a set.",
    .operands = {2},
    .decompose = [](const NodeView&, const Variables& in) -> Variables {
      const SDVariable& x = in[0];
      const SDVariable all = Ravel(in);
      const SDVariable groups =
          ApplyAll(kUnique, AsInputs({ExpandDims(all, {1})}), {{"sorted", true}})[1];
      const Variables of = SplitSizes(groups, {Product(x.shape()), Product(in[1].shape())}, 0);
      const SDVariable members = ScatterAdd(OnesLike(of[1]), of[1], all.dim(0));
      return {And(Reshape(Gather(members, of[0]) > 0, x.shape()), Equal(x, x))};
    },
    .differentiable = false,
});

}  // namespace

SDVariable FirstIndex(const Input& condition, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kFirstIndex, {condition}, axes, options).front();
}

SDVariable LastIndex(const Input& condition, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kLastIndex, {condition}, axes, options).front();
}

SDVariable NonZero(const Input& x) {
  return AsOneOp(x, [&] { return Apply(kNonZero, {x}, {{"count", CountHits(kNonZero, x)}}); });
}

SDVariable Compress(const Input& x, const Input& mask, int64_t axis) {
  return AsOneOp(x, [&] {
    return Apply(kCompress, {x, mask}, {{"axis", axis}, {"count", CountHits(kCompress, mask)}});
  });
}

UniqueResult Unique(const Input& x, UniqueOptions options) {
  const int axis = options.axis ? AxisOf(x, *options.axis, kUnique) : 0;
  return AsOneOp(x, [&]() -> UniqueResult {
    const SDVariable items = options.axis ? SDVariable(x) : MergeAxes(x, 0, x.rank());
    const Dims others = ReplaceAxes(items.shape(), axis, 1, {});
    const SDVariable blocks = Reshape(
        items, {Product(Part(others, 0, axis)), items.dim(axis), Product(Part(others, axis))});
    const Variables groups = ApplyAll(kUnique, AsInputs({MergeAxes(SwapAxes(blocks, 0, 1), 1, 2)}),
                                      {{"sorted", options.sorted}});
    const Dim count = LiftedSize(groups[3]);
    const SDVariable indices = Stretch(groups[0], 0, 0, count);
    return {Gather(items, indices, axis), indices, groups[1], Stretch(groups[2], 0, 0, count)};
  });
}

SDVariable IsIn(const Input& x, const Input& set) { return Apply(kIsIn, {x, set}); }

ListDiffResult ListDiff(const Input& x, const Input& set) {
  BeforeNode(kIsIn, x.location(), [&] { RequireRank(x, 1, 1, "[elements]"); });
  return AsOneOp(x, [&]() -> ListDiffResult {
    const SDVariable indices = Compress(Iota(x.ir(), x.dim(0)), Not(IsIn(x, set)));
    return {Gather(x, indices), indices};
  });
}

}  // namespace cotangent
