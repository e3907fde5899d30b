#include "cotangent/core/shape.h"

#include <algorithm>

#include "cotangent/core/message.h"

namespace cotangent {

int64_t ElementCount(const Shape& shape) {
  // Leaves room to multiply by any element size.
  constexpr int64_t kMostElements = int64_t{1} << 56;
  int64_t extent = 1;  // Sizes of zero count as one here, since strides are formed that way.
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) {
      Fail(ErrorCode::kInvalidArgument, "the shape ", Bracketed(shape), " has a negative size.");
    }
    empty |= size == 0;
    if (__builtin_mul_overflow(extent, std::max<int64_t>(size, 1), &extent) ||
        extent > kMostElements) {
      Fail(ErrorCode::kLimitExceeded, "the shape ", Bracketed(shape),
           " is too large: an array may have 2^56 elements.");
    }
  }
  return empty ? 0 : extent;
}

int NormalizeAxis(int64_t axis, int64_t rank) {
  if (rank == 0)
    Fail(ErrorCode::kOutOfRange, "axis ", axis, " is out of range: a scalar has none.");
  if (axis < -rank || axis >= rank) {
    Fail(ErrorCode::kOutOfRange, "axis ", axis, " is out of range for rank ", rank, ". Use ", -rank,
         " to ", rank - 1, ".");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace cotangent
