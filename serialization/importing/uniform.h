// Recognises arrays that say nothing of where they come from. Internal.

#ifndef COTANGENT_SERIALIZATION_IMPORTING_UNIFORM_H_
#define COTANGENT_SERIALIZATION_IMPORTING_UNIFORM_H_

#include <string_view>

#include "cotangent/core/ndarray.h"
#include "cotangent/serialization/files/byte_sink.h"

namespace cotangent {

// Whether all elements are equal, as in a fresh norm. Two such arrays may be equal by chance.
inline bool IsUniform(const NDArray& array) {
  const NDArray dense = array.To(Device::kCpu).Contiguous();
  const std::string_view bytes = BytesOf(dense);
  const size_t width = SizeOf(array.dtype());
  return array.size() <= 1 || bytes.substr(width) == bytes.substr(0, bytes.size() - width);
}

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_IMPORTING_UNIFORM_H_
