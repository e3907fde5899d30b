// The main graph's initializers as arrays, while they are separated and tied.

#include <utility>

#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/serialization/onnx/import/weights.h"
#include "cotangent/serialization/onnx/storage_types.h"

namespace cotangent::onnx {
namespace {

void CollectNames(const proto::GraphProto& graph, std::unordered_set<std::string>& names) {
  for (const auto& input : graph.input()) names.insert(input.name());
  for (const auto& tensor : graph.initializer()) names.insert(tensor.name());
  for (const proto::NodeProto& node : graph.node()) {
    names.insert(node.output().begin(), node.output().end());
    for (const proto::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) CollectNames(attribute.g(), names);
    }
  }
}

// The arrays that must have an element for each of their values: what a user feeds or reads, and
// the zero points, which kernels take only as plain constants.
void CollectWholeArrays(const proto::GraphProto& graph, std::unordered_set<std::string>& names) {
  for (const auto& port : graph.input()) names.insert(port.name());
  for (const auto& port : graph.output()) names.insert(port.name());
  for (const proto::NodeProto& node : graph.node()) {
    if (node.op_type().find("uantize") != std::string::npos) {
      for (int i = 1; i < node.input_size(); ++i) names.insert(node.input(i));
    }
    for (const proto::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) CollectWholeArrays(attribute.g(), names);
    }
  }
}

// Integers stay packed, and floats take 16 bits if those hold them. `StorageTracker` widens both.
NDArray CompactArrayFrom(const proto::TensorProto& tensor,
                         const std::optional<std::filesystem::path>& file) {
  const StorageType* type = FindStorageType(tensor.data_type());
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  if (!type || type->kind == StorageType::Kind::kPowerOfTwo || ElementCount(shape) < 2)
    return ArrayFrom(tensor, file);
  const NDArray bytes = StoredBytesFrom(tensor, file);
  return IsInteger(type->held_as) ? bytes : Decoded(bytes, *type, shape, DataType::kFloat16);
}

}  // namespace

Initializers::Initializers(proto::GraphProto& graph,
                           const std::optional<std::filesystem::path>& file)
    : graph_(graph) {
  CollectNames(graph, taken_);
  std::unordered_set<std::string> whole;
  CollectWholeArrays(graph, whole);
  const auto take = [&](const std::string& name, const auto& read) {
    try {
      Add(name, read());
    } catch (const Error& error) {
      throw error.In("the initializer " + Quoted(name));
    }
  };
  for (proto::TensorProto& tensor : *graph.mutable_initializer()) {
    take(tensor.name(), [&] {
      return whole.contains(tensor.name()) ? ArrayFrom(tensor, file)
                                           : CompactArrayFrom(tensor, file);
    });
    delete tensor.release_raw_data();
  }
  for (const auto& tensor : graph.sparse_initializer()) {
    take(tensor.values().name(), [&] { return ArrayFrom(tensor, file); });
  }
  for (const proto::ValueInfoProto& input : graph.input()) {
    if (const auto entry = by_name_.find(input.name()); entry != by_name_.end()) {
      entry->second->is_input = true;
    }
  }
}

Initializer* Initializers::FindFloats(const std::string& name) {
  const auto entry = by_name_.find(name);
  if (entry == by_name_.end() || entry->second->replaced) return nullptr;
  return IsFloat(entry->second->array.dtype()) ? entry->second : nullptr;
}

Initializer& Initializers::Add(std::string name, NDArray array) {
  Initializer& added = all_.emplace_back(Initializer{std::move(name), std::move(array)});
  by_name_.emplace(added.name, &added);
  taken_.insert(added.name);
  return added;
}

std::string Initializers::FreshName(const std::string& stem) {
  std::string name = stem;
  // Counting from the number of names finds a free one at once, however often a stem recurs.
  for (size_t number = taken_.size(); taken_.contains(name); ++number) {
    name = Text(stem, '_', number);
  }
  return name;
}

void Initializers::Derive(Initializer& copy, std::string_view op, const Initializer& original,
                          const std::optional<NDArray>& second) {
  proto::NodeProto& node = *graph_.add_node();
  node.set_op_type(op);
  node.add_input(original.name);
  node.add_output(copy.name);
  if (second) {
    Initializer& constant = Add(FreshName(copy.name + "/operand"), *second);
    constant.choice = Choice{};
    node.add_input(constant.name);
  }
  copy.replaced = true;
  copy.array = NDArray::Empty({0}, copy.array.dtype());
}

bool HaveSameBits(const NDArray& a, const NDArray& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  // A transposed view is copied to be compared, so a large one goes a part at a time.
  constexpr int64_t kBytesAtOnce = 4 << 20;
  if (a.bytes() <= kBytesAtOnce) return Identical(a, b);
  const int64_t rows = CeilDiv(a.dim(0), CeilDiv(a.bytes(), kBytesAtOnce));
  for (int64_t top = 0; top < a.dim(0); top += rows) {
    if (!Identical(a.Slice(0, {top, top + rows}), b.Slice(0, {top, top + rows}))) return false;
  }
  return true;
}

}  // namespace cotangent::onnx
