// The walk over a model that builds its graph. Internal, and slow to compile.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_IMPORTER_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_IMPORTER_H_

#include <filesystem>
#include <optional>

#include "cotangent/graph/graph.h"
#include "cotangent/serialization/onnx/protos.h"

namespace cotangent::onnx {

// It rewrites the model, and takes its weights. External data lies beside `file`.
Graph Import(proto::ModelProto& model, const std::optional<std::filesystem::path>& file);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_IMPORTER_H_
