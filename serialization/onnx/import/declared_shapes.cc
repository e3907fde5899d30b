#include "cotangent/serialization/onnx/import/declared_shapes.h"

#include <algorithm>
#include <string>

#include "cotangent/graph/dim_expression.h"

namespace cotangent::onnx {
namespace {

// Exporters write these names for sizes that are tied to no other.
Dim SizeFrom(const proto::TensorShapeProto::Dimension& size) {
  if (size.has_dim_value()) return std::max<int64_t>(size.dim_value(), -1);
  const std::string& name = size.dim_param();
  const bool nameless = name.empty() || name == "?" || name == "None" || name == "-1";
  return nameless ? -1 : Dim::Symbol(IsValueSymbol(name) ? '_' + name : name);
}

}  // namespace

std::optional<Dims> ShapeFrom(const proto::ValueInfoProto& info) {
  if (!info.type().tensor_type().has_shape()) return std::nullopt;
  Dims shape;
  for (const auto& size : info.type().tensor_type().shape().dim()) shape.push_back(SizeFrom(size));
  return shape;
}

}  // namespace cotangent::onnx
