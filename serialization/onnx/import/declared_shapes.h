// The shapes that a model declares for its inputs and outputs. Internal, and slow to compile.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_DECLARED_SHAPES_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_DECLARED_SHAPES_H_

#include <optional>

#include "cotangent/graph/dim.h"
#include "cotangent/serialization/onnx/protos.h"

namespace cotangent::onnx {

// Nothing if not even the rank is stated. A size that is tied to no other is -1.
std::optional<Dims> ShapeFrom(const proto::ValueInfoProto& info);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_DECLARED_SHAPES_H_
