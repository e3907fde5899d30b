// The other files that an ONNX model needs. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_DATA_FILES_H_
#define COTANGENT_SERIALIZATION_ONNX_DATA_FILES_H_

#include <filesystem>
#include <set>

namespace cotangent::onnx {

// The files that hold the model's external data. It parses the model, but does not open them.
std::set<std::filesystem::path> DataFilesOf(const std::filesystem::path& model);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_DATA_FILES_H_
