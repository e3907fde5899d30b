// The names that one graph or one call of a function can see. Internal, and slow to compile.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_SCOPE_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_SCOPE_H_

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "cotangent/serialization/onnx/import/item.h"
#include "cotangent/serialization/onnx/protos.h"

namespace cotangent::onnx {

struct Scope {
  enum class Kind : uint8_t { kModel, kBody, kFunction };

  Kind kind;
  int opset;
  const Scope* outer = nullptr;  // Of a body.
  std::unordered_map<std::string, Item> items;
  // Of the call that this lies in, for attributes that refer to them.
  std::map<std::string, const proto::AttributeProto*> arguments;

  bool IsInFunction() const { return kind == Kind::kFunction || (outer && outer->IsInFunction()); }

  // These throw if the name is unknown, or is taken.
  const Item& Find(const std::string& name) const;
  void Define(const std::string& name, Item item);

  // The names of the `Open` items that a node's bodies read.
  std::set<std::string> OpenCaptures(const proto::NodeProto& node) const;
  // A node of a function, with the call's attributes in the place of references to them.
  proto::NodeProto WithArguments(const proto::NodeProto& node) const;
};

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_SCOPE_H_
