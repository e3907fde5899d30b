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
  const auto entry = source.annotations.find(kInputPosition);
  if (entry == source.annotations.end()) return std::nullopt;
  const int64_t* position = std::get_if<int64_t>(&entry->second);
  return position ? std::optional(*position) : std::nullopt;
}

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_INPUT_ORDER_H_
