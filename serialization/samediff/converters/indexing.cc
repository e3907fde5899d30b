// Ops that pick, place, find and count elements.

#include <numeric>

#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sequences.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/gathering.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/indexing/searching.h"
#include "cotangent/ops/indexing/segments.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/indexing/sorting.h"
#include "cotangent/ops/reductions/cumulative.h"
#include "cotangent/ops/reductions/extremes.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/reductions/statistics.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/samediff/converters/converter.h"

namespace cotangent::samediff {
namespace {

// The iArgs are the axis, and then the indices unless they are an input. A single one drops the
// axis.
SDVariable GatherAlong(const OpCall& op) {
  const int64_t axis = Fixed(op.DimOrInt(2, 0, 0));
  if (op.has_input(1)) return Gather(op.input(), op.whole(1), axis);
  const Dims indices = op.Ints(1);
  if (indices.size() == 1) return At(op.input(), indices[0], axis);
  return Gather(op.input(), DimValues(op.graph().ir(), indices, DataType::kInt64), axis);
}

// The indices come last. Several inputs before them are the rows of the table.
SDVariable EmbeddingLookup(const OpCall& op) {
  if (!op.has_input(2)) return Gather(op.input(), op.whole(1));
  const Variables rows(op.inputs().begin(), op.inputs().end() - 1);
  return Gather(Stack(rows), op.whole(op.input_count() - 1));
}

SDVariable Updates(const OpCall& op) { return As(op.input(2), op.input().dtype()); }

template <ScatterMode kMode>
SDVariable ScatterRows(const OpCall& op) {
  return Scatter(op.input(), op.whole(1), Updates(op), kMode);
}

template <ScatterMode kMode>
SDVariable ScatterTuples(const OpCall& op) {
  return ScatterNd(op.input(), op.whole(1), Updates(op), kMode);
}

SDVariable SparseToDense(const OpCall& op) {
  const Dims shape = op.AsDims(1);
  const SDVariable values = Reshape(op.input(2), {-1});
  const SDVariable dense = op.has_input(3) ? BroadcastTo(As(op.input(3), values.dtype()), shape)
                                           : Full(op.graph(), shape, 0, values.dtype());
  return ScatterNd(dense, Reshape(op.whole(), {values.dim(0), shape.size()}), values);
}

// A vector of conditions chooses between whole rows.
SDVariable ChooseRows(const OpCall& op) {
  const Variables sides = Promoted({op.input(1), op.input(2)});
  Dims shape = op.input().shape();
  if (shape.size() == 1 && sides[0].rank() > 1) shape.resize(sides[0].rank(), 1);
  return Select(shape == op.input().shape() ? op.truth() : Reshape(op.truth(), shape), sides[0],
                sides[1]);
}

// Despite its name, with three inputs this is NumPy's x[condition] = y: the chosen elements of x
// take those of y in turn.
Variables WhereNumpy(const OpCall& op) {
  if (!op.has_input(1)) return Unstack(NonZero(op.input()), 1);
  if (op.input().rank() != op.input(1).rank()) return {ChooseRows(op)};
  const SDVariable x = op.input(1);
  const SDVariable y = Reshape(As(op.input(2), x.dtype()), {-1});
  const SDVariable turns =
      CumSum(As(Reshape(op.truth(), {-1}), DataType::kInt64), 0, {.exclusive = true});
  return {Select(op.truth(), Reshape(Gather(y, Minimum(turns, y.dim(0) - 1)), x.shape()), x)};
}

using Segments = SDVariable (*)(const Input&, const Input&, const std::optional<Dim>&);

template <Segments kReduce>
SDVariable Sorted(const OpCall& op) {
  return kReduce(op.input(), op.whole(1), {});
}

template <Segments kReduce>
SDVariable Unsorted(const OpCall& op) {
  return kReduce(op.input(), op.whole(1), op.DimOrInt(2, 0));
}

// An empty segment gets the far end of the type's range.
template <Segments kReduce, SDVariable (*kEmpty)(Graph&, DataType)>
SDVariable UnsortedExtreme(const OpCall& op) {
  const SDVariable data = op.input();
  const Dim count = op.DimOrInt(2, 0);
  const SDVariable sizes =
      SegmentSum(Full(op.graph(), data.shape(), 1, DataType::kInt64), op.whole(1), count);
  return Select(sizes > 0, kReduce(data, op.whole(1), count), kEmpty(op.graph(), data.dtype()));
}

// All the indices come first.
SDVariable Stitch(const OpCall& op) {
  const auto middle = op.inputs().begin() + op.input_count() / 2;
  return DynamicStitch(Promoted({middle, op.inputs().end()}),
                       Promoted({op.inputs().begin(), middle}));
}

SDVariable OneHotAlong(const OpCall& op) {
  const Dim depth = op.has_int(1) && op.Int(1) > 0 ? op.Int(1) : op.AsDim(1);
  const OneHotOptions options = {
      .axis = op.Int(0, -1), .on = op.Float(0, 1), .off = op.Float(1, 0), .dtype = op.dtype()};
  if (!op.has_input(3)) return OneHot(op.whole(), depth, options);
  return Select(OneHot(op.whole(), depth, {.axis = options.axis, .dtype = DataType::kBool}),
                As(op.input(2), op.dtype()), As(op.input(3), op.dtype()));
}

// The mask is never narrower than the longest length.
SDVariable MaskOfLengths(const OpCall& op) {
  const SDVariable lengths = As(op.whole(), DataType::kInt64);
  const Dim asked = op.has_input(1) || op.has_int(0) ? op.DimOrInt(1, 0) : 0;
  if (const std::optional<Dims> known = op.Known(0)) {
    return SequenceMask(lengths, std::accumulate(known->begin(), known->end(), asked, MaxDim),
                        op.dtype());
  }
  const SDVariable all = Concat({Reshape(lengths, {Product(lengths.shape())}),
                                 DimValues(lengths.ir(), {asked}, DataType::kInt64)},
                                0);
  return SequenceMask(lengths, AsDims(Max(all)).front(), op.dtype());
}

SDVariable Confusion(const OpCall& op) {
  ConfusionMatrixOptions options;
  if (op.has_int(0)) options.classes = op.Int(0);
  if (op.has_input(2)) options.weights = op.input(2);
  return ConfusionMatrix(op.whole(), op.whole(1), options);
}

// The flag for sorting is a bArg. Early versions have it as an iArg before k. Without it, the
// results are in the order of their positions.
Variables Greatest(const OpCall& op) {
  const TopKResult top = TopK(op.input(), op.DimOrInt(1, op.has_int(1) ? 1 : 0, 1));
  const bool early = op.has_int(op.has_input(1) ? 0 : 1);
  if (op.Bool(0, !early || op.Int(0) != 0)) return {top.values, top.indices};
  const SDVariable positions = Sort(top.indices);
  return {TakeAlongAxis(op.input(), positions), positions};
}

SDVariable InTopK(const OpCall& op) {
  const SDVariable own = TakeAlongAxis(op.input(), ExpandDims(op.whole(1), {-1}));
  return CountNonZero(op.input() > own, -1) < op.DimOrInt(2, 0);
}

}  // namespace

Converters IndexingConverters() {
  return {
      {"gather", GatherAlong},
      {"gather_nd", [](const OpCall& op) { return GatherNd(op.input(), op.whole(1)); }},
      {"embedding_lookup", EmbeddingLookup},
      {"invert_permutation", [](const OpCall& op) { return InvertPermutation(op.whole()); }},
      {"select", ChooseRows},
      {"Where",
       [](const OpCall& op) { return op.has_input(1) ? ChooseRows(op) : NonZero(op.input()); }},
      {"where_np", WhereNumpy},

      {"scatter_upd scatter_update", ScatterRows<ScatterMode::kUpdate>},
      {"scatter_add", ScatterRows<ScatterMode::kAdd>},
      {"scatter_sub", ScatterRows<ScatterMode::kSub>},
      {"scatter_mul", ScatterRows<ScatterMode::kMul>},
      {"scatter_div", ScatterRows<ScatterMode::kDiv>},
      {"scatter_max", ScatterRows<ScatterMode::kMax>},
      {"scatter_min", ScatterRows<ScatterMode::kMin>},
      {"scatter_nd_update", ScatterTuples<ScatterMode::kUpdate>},
      {"scatter_nd_add", ScatterTuples<ScatterMode::kAdd>},
      {"scatter_nd_sub", ScatterTuples<ScatterMode::kSub>},
      {"scatter_nd",
       [](const OpCall& op) {
         const SDVariable zeros = Full(op.graph(), op.AsDims(2), 0, op.input(1).dtype());
         return ScatterNd(zeros, op.whole(), op.input(1), ScatterMode::kAdd);
       }},
      {"compat_sparse_to_dense", SparseToDense},

      {"segment_sum", Sorted<SegmentSum>},
      {"segment_prod", Sorted<SegmentProd>},
      {"segment_mean", Sorted<SegmentMean>},
      {"segment_max", Sorted<SegmentMax>},
      {"segment_min", Sorted<SegmentMin>},
      {"unsorted_segment_sum", Unsorted<SegmentSum>},
      {"unsorted_segment_prod", Unsorted<SegmentProd>},
      {"unsorted_segment_mean", Unsorted<SegmentMean>},
      {"unsorted_segment_sqrt_n", Unsorted<SegmentSqrtN>},
      {"unsorted_segment_max", UnsortedExtreme<SegmentMax, LowestValue>},
      {"unsorted_segment_min", UnsortedExtreme<SegmentMin, HighestValue>},
      {"dynamic_partition",
       [](const OpCall& op) {
         return DynamicPartition(op.input(), op.whole(1), op.output_count());
       }},
      {"dynamic_stitch", Stitch},

      {"onehot", OneHotAlong},
      {"sequence_mask", MaskOfLengths},
      {"confusion_matrix", Confusion},
      {"histogram", [](const OpCall& op) { return Histogram(op.real(), op.Int(0)); }},
      {"histogram_fixed_width",
       [](const OpCall& op) {
         return Histogram(op.real(), op.DimOrInt(2, 0, 100), At(op.real(1), 0), At(op.real(1), 1));
       }},
      {"top_k", Greatest},
      {"in_top_k", InTopK},
      {"nth_element",
       [](const OpCall& op) {
         return At(Sort(op.input(), -1, {.descending = op.Int(0, 0) != 0}), op.AsDim(1), -1);
       }},
      {"unique unique_with_counts",
       [](const OpCall& op) {
         const UniqueResult unique = Unique(op.input(), {.sorted = false});
         return Variables{unique.values, unique.inverse, unique.counts};
       }},
      {"listdiff",
       [](const OpCall& op) {
         const ListDiffResult rest = ListDiff(op.input(), As(op.input(1), op.input().dtype()));
         return Variables{rest.values, rest.indices};
       }},
  };
}

}  // namespace cotangent::samediff
