// Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_INPUT_ORDER_H_
#define COTANGENT_SERIALIZATION_ONNX_INPUT_ORDER_H_

#include <cstdint>
#include <optional>
#include <variant>

#include "cotangent/graph/ir.h"

namespace cotangent::onnx {

// The annotation that holds a source's position among the inputs of the model that it came from.
inline constexpr const char* kInputPosition = "input/position";

inline std::optional<int64_t> InputPosition(const Value& source) {
  return source.Annotation<int64_t>(kInputPosition);
}

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_INPUT_ORDER_H_
