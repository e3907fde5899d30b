// Tests of elements and of whole arrays, and counts of what passes them.

#ifndef COTANGENT_OPS_ELEMENTWISE_PREDICATES_H_
#define COTANGENT_OPS_ELEMENTWISE_PREDICATES_H_

#include "cotangent/core/compare.h"
#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {

// Of bools.
SDVariable Xor(const Input& a, const Input& b);

// Whether a float is infinite, of either sign.
SDVariable IsInf(const Input& x);
// Whether |a - b| <= absolute + relative |b|, for floats. An infinity is close to itself alone, and
// NaN to nothing. Shapes broadcast.
SDVariable IsClose(const Input& a, const Input& b, Tolerance tolerance = {});

// Whether each element, in C order, is no less than the one before it, or is greater.
SDVariable IsNonDecreasing(const Input& x);
SDVariable IsStrictlyIncreasing(const Input& x);

// Of bools. With no elements, `All` is true and `Any` is false.
SDVariable All(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
SDVariable Any(const Input& x, const Axes& axes = {}, ReduceOptions options = {});

// Of numbers or bools, as int64. NaN is not zero.
SDVariable CountNonZero(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
SDVariable CountZero(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
// The share of elements that are zero: in the type of x if that is a float, and else in float32.
SDVariable ZeroFraction(const Input& x, const Axes& axes = {}, ReduceOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_ELEMENTWISE_PREDICATES_H_
