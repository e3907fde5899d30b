// Ops that find elements. Positions and counts are int64. Where the size of a result depends on
// the data, a session compiles a plan for each size that it meets.

#ifndef COTANGENT_OPS_INDEXING_SEARCHING_H_
#define COTANGENT_OPS_INDEXING_SEARCHING_H_

#include <cstdint>
#include <optional>

#include "cotangent/graph/variable.h"
#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {

// The position of the first or the last true element, or -1 if there is none. Several axes count as
// one, in C order.
SDVariable FirstIndex(const Input& condition, const Axes& axes = {}, ReduceOptions options = {});
SDVariable LastIndex(const Input& condition, const Axes& axes = {}, ReduceOptions options = {});

// [count, rank]: the index of each element that is not zero or false, in C order.
SDVariable NonZero(const Input& x);

// The sub-arrays of `x` where `mask` is true. The mask spans some axes from `axis` on, and one axis
// takes their place.
SDVariable Compress(const Input& x, const Input& mask, int64_t axis = 0);

struct UniqueOptions {
  // Compares whole sub-arrays along this axis. By default, the elements of the flattened array.
  std::optional<int64_t> axis;
  // False for the order of first appearance.
  bool sorted = true;
};

struct UniqueResult {
  SDVariable values;
  SDVariable indices;  // Where each value first appears. That element gets its gradient.
  SDVariable inverse;  // A vector: which of the values each item of x is.
  SDVariable counts;   // How often each value appears.
};

// The distinct items of `x`. All NaNs count as one value, which is the greatest.
UniqueResult Unique(const Input& x, UniqueOptions options = {});

// Whether each element of `x` equals some element of `set`. NaN equals nothing.
SDVariable IsIn(const Input& x, const Input& set);

struct ListDiffResult {
  SDVariable values;
  SDVariable indices;
};

// The elements of the vector `x` that are not in `set`, repeats included, and where they are.
ListDiffResult ListDiff(const Input& x, const Input& set);

}  // namespace cotangent

#endif  // COTANGENT_OPS_INDEXING_SEARCHING_H_
