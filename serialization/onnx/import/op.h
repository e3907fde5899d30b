// One node of an ONNX model, as its converter sees it. It is free of protobuf, so that converters
// compile quickly. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_OP_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_OP_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"
#include "cotangent/serialization/importing/value_folder.h"
#include "cotangent/serialization/onnx/import/cases.h"
#include "cotangent/serialization/onnx/import/item.h"

namespace cotangent::onnx {

// The graph that an attribute holds.
struct Body {
  // Builds it in the current region. It may be called more than once. Its arguments and results
  // may be `Open`.
  ItemFunction build;
  // For each result, the shape that the model declares, if all its sizes are numbers.
  std::vector<std::optional<Dims>> result_shapes;
};

using Setting = std::variant<int64_t, double, std::string, Shape, std::vector<double>,
                             std::vector<std::string>, NDArray, Body>;

struct Op {
  Graph& graph;
  ValueFolder& folder;
  Cases& cases;
  // The opset in which the op last changed.
  int version;
  // The inputs, of which none is `Open`.
  Items items;
  // For each output, whether it has a name.
  std::vector<bool> wanted;
  // The attributes, with ONNX's defaults for those that are left out.
  std::map<std::string, Setting, std::less<>> settings;

  Ir& ir() const { return graph.ir(); }

  bool HasInput(size_t i) const;
  SDVariable operator[](size_t i) const;
  // Not `valid()` if it is left out.
  SDVariable Optional(size_t i) const { return HasInput(i) ? (*this)[i] : SDVariable(); }
  Variables Inputs(size_t first = 0) const;
  // Throws unless it is one of the two kinds of sequence.
  const Item& Sequence(size_t i) const;
  bool Wants(size_t output) const { return output < wanted.size() && wanted[output]; }

  // The elements of an input, for use as sizes or axes: folded if they can be, and lifted if not.
  Dims DimsOf(size_t i) const { return folder.AsDims((*this)[i]); }
  Dim DimOf(size_t i) const;
  // Of a list that old opsets give as an attribute, and new ones as an input.
  std::optional<Dims> ListOf(std::string_view name, size_t i) const;

  bool Has(std::string_view name) const { return settings.contains(name); }
  template <typename T>
  const T& Get(std::string_view name) const {
    const auto entry = settings.find(name);
    const T* value = entry == settings.end() ? nullptr : std::get_if<T>(&entry->second);
    if (!value) Fail(ErrorCode::kCorruptData, "it lacks the attribute ", Quoted(name), ".");
    return *value;
  }
  template <typename T>
  T Get(std::string_view name, T otherwise) const {
    return Has(name) ? Get<T>(name) : otherwise;
  }
  int64_t Int(std::string_view name) const { return Get<int64_t>(name); }
  double Float(std::string_view name) const { return Get<double>(name); }
  bool Flag(std::string_view name) const { return Get<int64_t>(name, 0) != 0; }
  // Empty if it is left out.
  Dims Ints(std::string_view name) const { return ToDims(Get<Shape>(name, {})); }
  DataType Type(std::string_view name, std::optional<DataType> otherwise = std::nullopt) const;

  // What a text attribute stands for. The first choice serves if it is left out.
  template <typename T>
  T Choice(std::string_view name,
           std::initializer_list<std::pair<std::string_view, T>> choices) const {
    const auto text = Get<std::string>(name, std::string(choices.begin()->first));
    for (const auto& [spelling, value] : choices) {
      if (text == spelling) return value;
    }
    Fail(ErrorCode::kUnsupported, "its ", name, " cannot be ", Quoted(text), ".");
  }
};

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_OP_H_
