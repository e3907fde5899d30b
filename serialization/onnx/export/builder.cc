#include "cotangent/serialization/onnx/export/builder.h"

#include <iomanip>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/onnx/element_types.h"

namespace cotangent::onnx {

Name Builder::Fresh(std::string_view stem) {
  Name name = names_.Fresh(stem);
  names_.Insert(name, 0);
  return name;
}

Name Builder::Add(std::string op, Names inputs, PlainAttributes attributes) {
  return AddAll({std::move(op), std::move(inputs), {}, std::move(attributes)}, 1).front();
}

Names Builder::AddAll(PlainNode node, size_t outputs) {
  while (node.outputs.size() < outputs) node.outputs.push_back(Fresh(node.op));
  Names names = scopes_.back().graph->nodes.emplace_back(node).outputs;
  if (!node.inputs.empty() && CodesOf(node.inputs.front())) MoveCodes(std::move(node));
  return names;
}

Name Builder::Packed(const Name& source, const NDArray& bytes, const PackedType& type) {
  Name& name = packed_[{source, type}];
  if (!name.empty() && !source.empty()) return name;
  const std::string prefix =
      std::exchange(names_.scope, source.empty() ? names_.scope : source + '/');
  name = Fresh("int4");
  names_.scope = prefix;
  PlainGraph& root = *scopes_.front().graph;
  root.initializers.emplace_back(name, bytes);
  root.packed[name] = type;
  return name;
}

Name Builder::AsFloats(const Codes& codes, DataType dtype) {
  Name floats = Cast(codes.name, dtype);
  codes_[floats] = codes;
  return floats;
}

const Builder::Codes* Builder::CodesOf(const Name& floats) const {
  const auto entry = codes_.find(floats);
  return entry == codes_.end() ? nullptr : &entry->second;
}

void Builder::MoveCodes(PlainNode node) {
  static const auto& kForAnyType = *new std::set<std::string_view>{
      "Concat", "Expand", "Gather", "Identity", "Reshape", "Slice", "Transpose"};
  const DataType dtype = CodesOf(node.inputs.front())->dtype;
  const bool for_bytes = node.op == "MaxPool" || (node.op == "Pad" && node.inputs.size() == 2);
  if (node.unsupported || node.outputs.size() != 1 ||
      (for_bytes ? SizeOf(dtype) != 1 : !kForAnyType.contains(node.op))) {
    return;
  }
  for (size_t i = 0; i < (node.op == "Concat" ? node.inputs.size() : 1); ++i) {
    const Codes* codes = CodesOf(node.inputs[i]);
    if (!codes || codes->dtype != dtype) return;
    node.inputs[i] = codes->name;
  }
  codes_[node.outputs.front()] = {Add(node.op, node.inputs, node.attributes), dtype};
}

Name Builder::Cast(const Name& x, DataType dtype) {
  return Add("Cast", {x}, {{"to", ElementTypeOf(dtype)}});
}

Name Builder::Reshape(const Name& x, const Dims& shape) {
  return Add("Reshape", {x, Vector(shape)}, {{"allowzero", 1}});
}

Name Builder::Full(const TensorType& type, const Name& x) {
  // ONNX Runtime's optimiser drops an Expand from the size 1 to the size 0.
  if (AllConstant(type.shape) && ElementCount(ToShape(type.shape)) == 0) {
    return Constant(NDArray::Empty(ToShape(type.shape), type.dtype));
  }
  return Add("Expand", {x, Vector(type.shape)});
}

Name Builder::Remembered(const std::string& key, const std::function<Name()>& make) {
  for (const Scope& scope : scopes_) {
    if (const auto entry = scope.sizes.find(key); entry != scope.sizes.end()) return entry->second;
  }
  const Name name = make();
  return scopes_.back().sizes[key] = name;
}

Name Builder::Vector(const Dims& dims) {
  if (dims.size() == 1 && !dims[0].is_constant()) return Element(dims[0]);
  if (AllConstant(dims)) {
    return Remembered(Bracketed(dims),
                      [&] { return Constant(NDArray::From({std::ssize(dims)}, ToShape(dims))); });
  }
  Names elements;
  for (const Dim& dim : dims) elements.push_back(Element(dim));
  return Remembered(Bracketed(elements), [&] { return Add("Concat", elements, {{"axis", 0}}); });
}

Name Builder::Element(const Dim& dim) {
  Atoms seen;
  return Element(dim, seen);
}

Name Builder::Element(const Dim& dim, Atoms& seen) {
  if (dim.is_constant()) return Vector({dim});
  const auto joined = [&](const char* op, const Name& a, const Name& b) {
    return a.empty() ? b : Remembered(Text(op, std::quoted(a), std::quoted(b)), [&] {
      return Add(op, {a, b});
    });
  };
  Name sum = DimExpression::Constant(dim) == 0 ? "" : Element(DimExpression::Constant(dim));
  for (const DimTerm& term : DimExpression::Terms(dim)) {
    Name product = term.coefficient == 1 ? "" : Element(term.coefficient);
    for (const auto& factor : term.factors) {
      Name& name = seen[factor.get()];
      if (name.empty()) name = Element(*factor, seen);
      product = joined("Mul", product, name);
    }
    sum = joined("Add", sum, product);
  }
  return sum;
}

Name Builder::Element(const DimAtom& atom, Atoms& seen) {
  if (atom.function == DimFunction::kSymbol) {
    const auto& [tensor, index] = symbols_.at(atom.symbol);
    return Remembered(Text(std::quoted(tensor), IsLifted(atom.symbol) ? '@' : '.', index), [&] {
      if (IsLifted(atom.symbol)) return Add("Gather", {tensor, Element(index)});
      return Add("Shape", {tensor}, {{"start", index}, {"end", index + 1}});
    });
  }
  Names x;
  for (const Dim& argument : atom.arguments) x.push_back(Element(argument, seen));
  return Remembered(Text(static_cast<int>(atom.function), Bracketed(x)), [&] {
    const auto equals = [&](const Name& a, int64_t b) { return Add("Equal", {a, Element(b)}); };
    if (atom.function == DimFunction::kMax) return Add("Max", x);
    if (atom.function == DimFunction::kIsZero) return Cast(equals(x[0], 0), DataType::kInt64);
    if (atom.function == DimFunction::kBroadcast) {
      for (size_t i = 1; i < x.size(); ++i) x[0] = Add("Where", {equals(x[0], 1), x[i], x[0]});
      return x[0];
    }
    // Ours rounds down, and gives 0 for a divisor of 0.
    if (!atom.arguments[1].is_constant()) {
      const Name zero = equals(x[1], 0);
      x = {Add("Where", {zero, x[1], x[0]}), Add("Where", {zero, Element(1), x[1]})};
    }
    return Add("Div", {Add("Sub", {x[0], Add("Mod", x)}), x[1]});
  });
}

void Builder::DefineSymbol(std::string_view symbol, const Name& tensor, int64_t index) {
  symbols_[std::string(symbol)] = {tensor, index};
}

std::shared_ptr<PlainGraph> Builder::Body(const std::vector<TensorType>& inputs,
                                          const Build& build) {
  auto body = std::make_shared<PlainGraph>();
  scopes_.push_back({body.get()});
  const absl::Cleanup leave = [this] { scopes_.pop_back(); };
  Names names;
  for (const TensorType& type : inputs) {
    body->inputs.push_back({names.emplace_back(Fresh("input")), type});
  }
  // An output cannot be an input, an outer value, or another output.
  for (const Port& output : build(names)) {
    body->outputs.push_back({Add("Identity", {output.name}), output.type});
  }
  return body;
}

}  // namespace cotangent::onnx
