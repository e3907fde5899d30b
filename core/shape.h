#ifndef COTANGENT_CORE_SHAPE_H_
#define COTANGENT_CORE_SHAPE_H_

#include <cstdint>
#include <vector>

namespace cotangent {

// The size of each axis. A scalar's shape is empty.
using Shape = std::vector<int64_t>;

// For each axis, the distance in elements between neighbours. May be zero or negative.
using Strides = std::vector<int64_t>;

// The most axes that a graph's variable, or an array in a file, may have. It is NumPy's limit.
inline constexpr int kMaxRank = 64;

// Which axis varies fastest in memory: the last (C) or the first (Fortran).
enum class Order : uint8_t { kC, kF };

// The product of the sizes. Throws if one is negative or the product is above 2^56.
int64_t ElementCount(const Shape& shape);

// `axis` in [0, rank), a negative one counting from the end. Throws if it is out of range.
int NormalizeAxis(int64_t axis, int64_t rank);

}  // namespace cotangent

#endif  // COTANGENT_CORE_SHAPE_H_
