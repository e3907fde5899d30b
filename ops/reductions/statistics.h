// Statistics beyond the `Mean` and `Variance` of reductions.h.

#ifndef COTANGENT_OPS_REDUCTIONS_STATISTICS_H_
#define COTANGENT_OPS_REDUCTIONS_STATISTICS_H_

#include <numbers>

#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {

// The square root of the variance. For equal values, it and its gradient are exactly 0.
SDVariable StandardDeviation(const Input& x, const Axes& axes = {}, VarianceOptions options = {});

// (x - mean) / deviation, with the divisor n. For equal values, it and its gradient are 0.
SDVariable Standardize(const Input& x, const Axes& axes = {});

struct MomentsResult {
  SDVariable mean;
  SDVariable variance;  // Divided by the count, not by one less.
};

// The mean and the variance together.
MomentsResult Moments(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
// The moments of `count` values, from the sums of x - shift and of (x - shift)^2. Shapes broadcast.
MomentsResult MomentsFromSums(const Input& count, const Input& sum, const Input& sum_of_squares,
                              double shift = 0);

struct EntropyOptions {
  // Of the logarithm: 2 gives bits.
  double base = std::numbers::e;
  bool keep_dims = false;
};

// -sum(x log(x)). A zero adds nothing, and gets a gradient of 0.
SDVariable Entropy(const Input& x, const Axes& axes = {}, EntropyOptions options = {});

// How many elements of x fall into each of `bins` equal parts of [low, high], as int64. A bin holds
// its lower edge, those at the ends also hold all that lies beyond, and NaN is not counted.
SDVariable Histogram(const Input& x, const Dim& bins, const Operand& low, const Operand& high);
// The same between the least and the greatest finite element. If those are equal, they fall into
// the first bin.
SDVariable Histogram(const Input& x, const Dim& bins);

}  // namespace cotangent

#endif  // COTANGENT_OPS_REDUCTIONS_STATISTICS_H_
