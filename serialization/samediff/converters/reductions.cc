// Ops that reduce axes, or work along them.

#include "cotangent/ops/reductions/reductions.h"

#include <limits>
#include <numbers>

#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/searching.h"
#include "cotangent/ops/linalg/products.h"
#include "cotangent/ops/reductions/cumulative.h"
#include "cotangent/ops/reductions/distances.h"
#include "cotangent/ops/reductions/extremes.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/reductions/statistics.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/samediff/converters/converter.h"
#include "cotangent/serialization/samediff/converters/formulas.h"

namespace cotangent::samediff {
namespace {

constexpr int64_t kEveryAxis = std::numeric_limits<int32_t>::max();

Axes AllIfEmpty(Dims axes) {
  return axes.empty() || axes == Dims{kEveryAxis} ? Axes() : Axes(std::move(axes));
}

// A custom op has its axes as iArgs, and a legacy op in a field of their own. An input overrides
// either, and as in TensorFlow an empty one reduces nothing.
Axes AxesOf(const OpCall& op, int input = 1) {
  if (!op.has_input(input)) return AllIfEmpty(op.has_int(0) ? op.Ints() : ToDims(op.node().axes));
  const Dims axes = op.AsDims(input);
  return axes.empty() ? Axes(axes) : AllIfEmpty(axes);
}

bool KeepsDims(const OpCall& op) { return op.Bool(0, op.Property("keepDims", 0) != 0); }

using Reduce = SDVariable (*)(const Input&, const Axes&, ReduceOptions);

SDVariable Over(const OpCall& op, Reduce reduce, const SDVariable& x) {
  return reduce(x, AxesOf(op), {.keep_dims = KeepsDims(op)});
}

template <Reduce kReduce>
SDVariable OfElements(const OpCall& op) {
  return Over(op, kReduce, op.input());
}

template <Reduce kReduce>
SDVariable OfSizes(const OpCall& op) {
  return Over(op, kReduce, Abs(op.input()));
}

template <SDVariable (*kDistance)(const Input&, const Input&, const Axes&, ReduceOptions)>
SDVariable Between(const OpCall& op) {
  return kDistance(op.real(), op.real(1), AxesOf(op, 2), {.keep_dims = KeepsDims(op)});
}

// libnd4j gives the share of the elements that differ, and not their number.
SDVariable ShareThatDiffers(const Input& a, const Input& b, const Axes& axes,
                            ReduceOptions options) {
  return Mean(As(NotEqual(a, b), a.dtype()), axes, options);
}

// Despite its name, EqualsWithEps counts the elements that are not.
SDVariable CountUnequal(const OpCall& op) {
  const SDVariable a = op.real();
  const SDVariable b = op.real(1);
  const SDVariable allowed = op.Float(2, 1e-5) * Maximum(Maximum(Abs(a), Abs(b)), 1);
  return CountZero(Or(Equal(a, b), Abs(a - b) <= allowed), AxesOf(op, 2),
                   {.keep_dims = KeepsDims(op)});
}

SDVariable PNorm(const OpCall& op, double p) {
  return Norm(op.real(), AxesOf(op), {.p = p, .keep_dims = KeepsDims(op)});
}

SDVariable EntropyIn(const OpCall& op, double base = std::numbers::e) {
  return Entropy(op.real(), AxesOf(op), {.base = base, .keep_dims = KeepsDims(op)});
}

// The legacy ops correct for bias by default, and the custom ones do not.
VarianceOptions Correction(const OpCall& op, bool by_default) {
  const bool corrected = op.Bool(1, op.Property("biasCorrected", by_default) != 0);
  return {.keep_dims = KeepsDims(op), .correction = corrected ? 1 : 0};
}

SDVariable Condition(const OpCall& op) {
  return Meets(op.input(), op.Float(2), op.Float(0), op.Float(1));
}

template <SDVariable (*kFind)(const Input&, const Axes&, FlatArgOptions), bool kAbsolute>
SDVariable Position(const OpCall& op) {
  return kFind(kAbsolute ? Abs(op.input()) : op.input(), AxesOf(op), {.keep_dims = KeepsDims(op)});
}

// The iArgs say whether it is exclusive and reversed, and then give the axes. Several axes, or by
// default all, count as one.
template <SDVariable (*kScan)(const Input&, const Dim&, CumulativeOptions)>
SDVariable Cumulative(const OpCall& op) {
  const CumulativeOptions options = {.exclusive = op.Int(0) != 0, .reverse = op.Int(1) != 0};
  const SDVariable x = op.input();
  const Dims axes = AllIfEmpty(op.DimsOrInts(1, 2)).For(x.rank());
  if (axes.size() == 1) return kScan(x, axes[0], options);

  const Dims marks = MarkAxes(axes, x.rank());
  Dims order;
  Dims back(x.rank());
  for (const int scanned : {0, 1}) {
    for (int i = 0; i < x.rank(); ++i) {
      if (Fixed(marks[i]) != scanned) continue;
      back[i] = order.size();
      order.emplace_back(i);
    }
  }
  const SDVariable moved = Transpose(x, order);
  const SDVariable rows = Flatten(moved, x.rank() - std::ssize(axes));
  return Transpose(Reshape(kScan(rows, 1, options), moved.shape()), back);
}

template <bool kAverage>
SDVariable ClipNorm(const OpCall& op) {
  const Axes axes = AllIfEmpty(op.DimsOrInts(2));
  if (!op.has_input(1)) return ClipByNorm(op.real(), op.Float(0), axes, {.average = kAverage});
  const SDVariable limit = op.RealOrFloat(1, 0);
  return limit * ClipByNorm(op.real() / limit, 1, axes, {.average = kAverage});
}

Variables Both(const MomentsResult& moments) { return {moments.mean, moments.variance}; }

}  // namespace

Converters ReductionConverters() {
  return {
      {"reduce_sum ReduceSame:0", OfElements<Sum>},
      {"reduce_max ReduceSame:1", OfElements<Max>},
      {"reduce_min ReduceSame:2", OfElements<Min>},
      {"reduce_prod ReduceSame:3", OfElements<Prod>},
      {"reduce_norm1 ReduceSame:4 ReduceFloat:2", OfSizes<Sum>},
      {"reduce_norm_max ReduceSame:5 ReduceFloat:4", OfSizes<Max>},
      {"ReduceSame:6", OfSizes<Min>},

      {"reduce_mean ReduceFloat:0", [](const OpCall& op) { return Over(op, Mean, op.real()); }},
      {"ReduceFloat:1", [](const OpCall& op) { return Over(op, Mean, Abs(op.real())); }},
      {"reduce_norm2 ReduceFloat:3 ReduceFloat:5", [](const OpCall& op) { return PNorm(op, 2); }},
      {"ReduceFloat:6", [](const OpCall& op) { return PNorm(op, op.Float(0)); }},
      {"reduce_sqnorm ReduceFloat:7",
       [](const OpCall& op) { return Over(op, SquaredNorm, op.real()); }},
      {"ReduceFloat:8", [](const OpCall& op) { return EntropyIn(op); }},
      {"ReduceFloat:9", [](const OpCall& op) { return Log(EntropyIn(op)); }},
      {"ReduceFloat:10", [](const OpCall& op) { return EntropyIn(op, 2); }},
      {"reduce_logsumexp",
       [](const OpCall& op) {
         return LogSumExp(op.real(), AxesOf(op), {.keep_dims = op.Bool(0, op.Float(0, 0) != 0)});
       }},

      {"SummaryStats:0",
       [](const OpCall& op) { return Variance(op.real(), AxesOf(op), Correction(op, true)); }},
      {"SummaryStats:1",
       [](const OpCall& op) {
         return StandardDeviation(op.real(), AxesOf(op), Correction(op, true));
       }},
      {"reduce_variance",
       [](const OpCall& op) { return Variance(op.real(), AxesOf(op), Correction(op, false)); }},
      {"reduce_stdev",
       [](const OpCall& op) {
         return StandardDeviation(op.real(), AxesOf(op), Correction(op, false));
       }},
      {"moments",
       [](const OpCall& op) {
         return Both(Moments(op.real(), AxesOf(op), {.keep_dims = KeepsDims(op)}));
       }},
      {"normalize_moments",
       [](const OpCall& op) {
         return Both(MomentsFromSums(op.real(), op.real(1), op.real(2), op.Float(0, 0)));
       }},
      {"standardize", [](const OpCall& op) { return Standardize(op.real(), AxesOf(op)); }},
      {"clipbynorm", ClipNorm<false>},
      {"clipbyavgnorm", ClipNorm<true>},
      {"cumsum", Cumulative<CumSum>},
      {"cumprod", Cumulative<CumProd>},

      {"ReduceLong:0", OfElements<CountNonZero>},
      {"ReduceLong:1", OfElements<CountZero>},
      {"ReduceLong:2", [](const OpCall& op) { return Over(op, CountNonZero, Condition(op)); }},
      {"zero_fraction", [](const OpCall& op) { return ZeroFraction(op.real()); }},

      {"ReduceBool:0", [](const OpCall& op) { return Over(op, Any, op.truth()); }},
      {"ReduceBool:1", [](const OpCall& op) { return Over(op, All, op.truth()); }},
      {"ReduceBool:2", [](const OpCall& op) { return Over(op, All, IsFinite(op.real())); }},
      {"ReduceBool:3", [](const OpCall& op) { return Over(op, Any, Not(IsFinite(op.real()))); }},
      {"ReduceBool:4", [](const OpCall& op) { return Over(op, Any, IsNan(op.real())); }},
      {"ReduceBool:5", [](const OpCall& op) { return Over(op, Any, IsInf(op.real())); }},
      {"ReduceBool:6", [](const OpCall& op) { return Over(op, Any, op.input() > 0); }},
      {"ReduceBool:7", [](const OpCall& op) { return Over(op, Any, op.input() < 0); }},
      {"is_non_decreasing", [](const OpCall& op) { return IsNonDecreasing(op.input()); }},
      {"is_strictly_increasing", [](const OpCall& op) { return IsStrictlyIncreasing(op.input()); }},
      {"is_numeric_tensor", [](const OpCall& op) { return IsNumeric(op.input()); }},

      {"argmax IndexReduce:0", Position<FlatArgMax, false>},
      {"argmin IndexReduce:1", Position<FlatArgMin, false>},
      {"argamax IndexReduce:2", Position<FlatArgMax, true>},
      {"argamin IndexReduce:3", Position<FlatArgMin, true>},
      {"IndexReduce:4", [](const OpCall& op) { return Over(op, FirstIndex, Condition(op)); }},
      {"IndexReduce:5", [](const OpCall& op) { return Over(op, LastIndex, Condition(op)); }},
      {"ismax", [](const OpCall& op) { return IsMax(op.input(), AxesOf(op)); }},

      {"Reduce3:0", Between<ManhattanDistance>},
      {"Reduce3:1", Between<EuclideanDistance>},
      {"Reduce3:2", Between<CosineSimilarity>},
      {"Reduce3:3", Between<Dot>},
      {"Reduce3:4", CountUnequal},
      {"Reduce3:5", Between<CosineDistance>},
      {"Reduce3:6", Between<JaccardDistance>},
      {"Reduce3:7", Between<ShareThatDiffers>},
  };
}

}  // namespace cotangent::samediff
