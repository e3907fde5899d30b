// The arrays that the ops of ai.onnx.ml hold in attributes. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_ML_ATTRIBUTES_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_ML_ATTRIBUTES_H_

#include <initializer_list>
#include <optional>
#include <string_view>

#include "cotangent/serialization/onnx/import/op.h"

namespace cotangent::onnx {

// The one of those attributes that the node has and that is not empty, as a vector of int64,
// float32 or strings, or of a tensor's own type. Throws if it has several.
std::optional<NDArray> FindArray(const Op& op, std::initializer_list<std::string_view> names);
// Likewise, but it also throws if the node has none.
NDArray ArrayOf(const Op& op, std::initializer_list<std::string_view> names);

// The floats of that attribute, as a vector. `LiftAttributes` has made them input `i`, except in a
// function, where they stay constants.
SDVariable Parameter(const Op& op, size_t i, std::string_view name);
bool HasParameter(const Op& op, size_t i, std::string_view name);
// The same, as a matrix with that many rows.
SDVariable ParameterRows(const Op& op, size_t i, std::string_view name, int64_t rows);
// The same, as a vector that must have that many entries.
SDVariable ParameterVector(const Op& op, size_t i, std::string_view name, int64_t count);

// Input 0 as float32 [examples, features]. A vector is one example.
SDVariable Examples(const Op& op);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_ML_ATTRIBUTES_H_
