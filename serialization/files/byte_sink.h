// Where writers put their bytes. Internal.

#ifndef COTANGENT_SERIALIZATION_FILES_BYTE_SINK_H_
#define COTANGENT_SERIALIZATION_FILES_BYTE_SINK_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "cotangent/core/ndarray.h"

namespace cotangent {

// Takes the parts of a file in order. Throws if it cannot.
using ByteSink = absl::FunctionRef<void(std::string_view)>;

// The memory of an array that is dense in either order.
inline std::string_view BytesOf(const NDArray& dense) {
  return {static_cast<const char*>(dense.raw_data()), static_cast<size_t>(dense.bytes())};
}

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_FILES_BYTE_SINK_H_
