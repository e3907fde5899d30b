// Internal.

#ifndef COTANGENT_SERIALIZATION_FILES_BYTE_ORDER_H_
#define COTANGENT_SERIALIZATION_FILES_BYTE_ORDER_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// Turns the elements of a dense array from that byte order into the machine's, or back, in place.
inline void ConvertByteOrder(const NDArray& dense, std::endian order) {
  if (order == std::endian::native) return;
  const int64_t width = SizeOf(dense.dtype());
  auto* const begin = static_cast<std::byte*>(dense.raw_data());
  for (int64_t at = 0, end = dense.bytes(); at < end; at += width) {
    std::reverse(begin + at, begin + at + width);
  }
}

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_FILES_BYTE_ORDER_H_
