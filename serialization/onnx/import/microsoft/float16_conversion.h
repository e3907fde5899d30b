// Models that ONNX Runtime's tools have converted to float16. Internal, and slow to compile.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_MICROSOFT_FLOAT16_CONVERSION_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_MICROSOFT_FLOAT16_CONVERSION_H_

#include <filesystem>
#include <optional>

#include "cotangent/serialization/onnx/protos.h"

namespace cotangent::onnx {

// With keep_io_types, the conversion leaves float32 inputs and outputs around a float16 interior.
// On a CPU, ONNX Runtime computes such a model in float32, so that only the stored numbers are
// rounded. This makes that interior float32 again, and returns true. The main graph's matrices and
// filters stay in float16, for the caller to cast. Any other model is left as it is.
bool UndoFloat16Conversion(proto::ModelProto& model,
                           const std::optional<std::filesystem::path>& file);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_MICROSOFT_FLOAT16_CONVERSION_H_
