#include "cotangent/serialization/onnx/import/scope.h"

#include <utility>

#include "cotangent/core/message.h"

namespace cotangent::onnx {
namespace {

const Item* Search(const Scope& innermost, const std::string& name) {
  for (const Scope* scope = &innermost; scope; scope = scope->outer) {
    if (const auto entry = scope->items.find(name); entry != scope->items.end()) {
      return &entry->second;
    }
  }
  return nullptr;
}

}  // namespace

const Item& Scope::Find(const std::string& name) const {
  if (const Item* item = Search(*this, name)) return *item;
  Fail(ErrorCode::kCorruptData, "nothing before it gives ", Quoted(name),
       ": either no node computes that, or the nodes form a cycle.");
}

void Scope::Define(const std::string& name, Item item) {
  if (items.emplace(name, std::move(item)).second) return;
  Fail(ErrorCode::kCorruptData, Quoted(name), " is defined twice.");
}

std::set<std::string> Scope::OpenCaptures(const proto::NodeProto& node) const {
  std::set<std::string> names;
  const auto read = [&](const std::string& name) {
    if (const Item* item = Search(*this, name); item && IsOpen(*item)) names.insert(name);
  };
  for (const proto::AttributeProto& attribute : node.attribute()) {
    for (const proto::NodeProto& inner : attribute.g().node()) {
      for (const std::string& name : inner.input()) read(name);
      names.merge(OpenCaptures(inner));
    }
    for (const proto::ValueInfoProto& output : attribute.g().output()) read(output.name());
  }
  return names;
}

proto::NodeProto Scope::WithArguments(const proto::NodeProto& node) const {
  proto::NodeProto resolved = node;
  resolved.clear_attribute();
  for (const proto::AttributeProto& attribute : node.attribute()) {
    if (attribute.ref_attr_name().empty()) {
      *resolved.add_attribute() = attribute;
    } else if (const auto given = arguments.find(attribute.ref_attr_name());
               given != arguments.end()) {
      (*resolved.add_attribute() = *given->second).set_name(attribute.name());
    }
  }
  return resolved;
}

}  // namespace cotangent::onnx
