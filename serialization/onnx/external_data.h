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

// The location is that of a `CompanionFile` of the model.
NDArray ReadExternalData(const ExternalEntries& entries,
                         const std::optional<std::filesystem::path>& model, const Shape& shape,
                         DataType dtype);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_EXTERNAL_DATA_H_
