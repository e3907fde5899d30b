// Ops that take arrays apart and put them together. Negative axes count from the end.

#ifndef COTANGENT_OPS_INDEXING_SLICING_H_
#define COTANGENT_OPS_INDEXING_SLICING_H_

#include <cstdint>
#include <optional>
#include <source_location>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

// Python's start:stop:step. Negative bounds count from the end, and bounds are clamped to the axis.
struct Range {
  std::optional<Dim> start;
  std::optional<Dim> stop;
  Dim step = 1;
};

// The positions of one axis that lie in the range.
SDVariable Slice(const Input& x, const Dim& axis, const Range& range);
// The sub-array at one position of `axis`, without that axis. Each value of a fed `index` costs a
// plan: to index by a variable, use `Gather`.
SDVariable At(const Input& x, const Dim& index, int64_t axis = 0);
// With the positions of one axis in the opposite order.
SDVariable Reverse(const Input& x, int64_t axis);

// Adds `before[i]` and `after[i]` elements of `fill` at the ends of each axis i.
SDVariable Pad(const Input& x, const Dims& before, const Dims& after, double fill = 0);

// Joins along an existing axis, or along a new one.
SDVariable Concat(const std::vector<SDVariable>& parts, int64_t axis,
                  std::source_location location = std::source_location::current());
SDVariable Stack(const std::vector<SDVariable>& parts, int64_t axis = 0,
                 std::source_location location = std::source_location::current());

// Cuts an axis into `count` equal parts, or into parts of the given sizes.
std::vector<SDVariable> Split(const Input& x, int64_t count, int64_t axis);
std::vector<SDVariable> SplitSizes(const Input& x, Dims sizes, int64_t axis);

}  // namespace cotangent

#endif  // COTANGENT_OPS_INDEXING_SLICING_H_
