// Arrays that an ONNX model keeps in other files. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_EXTERNAL_DATA_H_
#define COTANGENT_SERIALIZATION_ONNX_EXTERNAL_DATA_H_

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "cotangent/core/ndarray.h"

namespace cotangent::onnx {

// "location" and, optionally, "offset" and "length".
using ExternalEntries = std::map<std::string, std::string>;

// Refuses a location that leads out of `folder`, by ".." or by a link.
NDArray ReadExternalData(const ExternalEntries& entries,
                         const std::optional<std::filesystem::path>& folder, const Shape& shape,
                         DataType dtype);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_EXTERNAL_DATA_H_
