// The named, typed settings of a node.

#ifndef COTANGENT_GRAPH_ATTRIBUTES_H_
#define COTANGENT_GRAPH_ATTRIBUTES_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "cotangent/core/ndarray.h"
#include "cotangent/graph/dim.h"

namespace cotangent {

// One setting. A `Dim` is an integer that may be fed.
using Attribute = std::variant<bool, int64_t, double, std::string, DataType, Dim, Dims, NDArray>;

// In the order of `Attribute`'s alternatives.
enum class AttributeType : uint8_t { kBool, kInt, kFloat, kString, kDataType, kDim, kDims, kArray };

// By name.
using Attributes = std::map<std::string, Attribute, std::less<>>;

// Which alternative it holds.
inline AttributeType TypeOf(const Attribute& attribute) {
  return static_cast<AttributeType>(attribute.index());
}

// As `cotangent ops` prints it.
std::string_view NameOf(AttributeType type);

// Whether the names and values agree, floats and arrays bit for bit.
bool Identical(const Attributes& a, const Attributes& b);

// "axis=1, keep_dims=false".
std::string ToString(const Attributes& attributes);

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_ATTRIBUTES_H_
