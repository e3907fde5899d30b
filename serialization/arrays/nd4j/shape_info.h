// ND4J describes an array with 2 * rank + 4 integers, its shapeInfo: the rank, the sizes, the
// strides in elements, flags, an element-wise stride, and the order. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_ND4J_SHAPE_INFO_H_
#define COTANGENT_SERIALIZATION_ARRAYS_ND4J_SHAPE_INFO_H_

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "cotangent/core/ndarray.h"

namespace cotangent::nd4j {

inline constexpr int64_t kMostAxes = 32;

// Throws if it is above `kMostAxes`.
void CheckAxisCount(int64_t rank);

// The array that `shape_info` picks out of `buffer`, a vector whose memory it may share. The result
// is dense, in Fortran order if the strides say so. An empty array that has no rank gets the shape
// [0]. Neither argument need be trusted, and the result is never larger than the buffer.
NDArray ToArray(std::span<const int64_t> shape_info, const NDArray& buffer);

// The same, from elements that need not be aligned. Strings are a count n, then n + 1 offsets, each
// of 64 bits, and then their bytes.
NDArray ToArray(std::span<const int64_t> shape_info, std::string_view bytes, DataType dtype,
                std::endian byte_order);

// For an array of numbers or bools that is dense in either order.
std::vector<int64_t> ShapeInfoOf(const NDArray& dense);

// The type that the flags give, if they also say that the array is empty, and so may have no
// buffer.
std::optional<DataType> TypeIfEmpty(std::span<const int64_t> shape_info);

}  // namespace cotangent::nd4j

#endif  // COTANGENT_SERIALIZATION_ARRAYS_ND4J_SHAPE_INFO_H_
