#include "cotangent/serialization/onnx/import/op.h"

#include "cotangent/serialization/onnx/element_types.h"

namespace cotangent::onnx {

bool Op::HasInput(size_t i) const {
  if (i >= items.size()) return false;
  const auto* tensor = std::get_if<SDVariable>(&items[i]);
  return !tensor || tensor->valid();
}

SDVariable Op::operator[](size_t i) const {
  if (!HasInput(i)) Fail(ErrorCode::kCorruptData, "it lacks input ", i, ".");
  if (const auto* tensor = std::get_if<SDVariable>(&items[i])) return *tensor;
  Fail(ErrorCode::kUnsupported, "input ", i, " cannot be a sequence.");
}

Variables Op::Inputs(size_t first) const {
  Variables inputs;
  for (size_t i = first; i < items.size(); ++i) inputs.push_back((*this)[i]);
  return inputs;
}

const Item& Op::Sequence(size_t i) const {
  if (HasInput(i) && !std::holds_alternative<SDVariable>(items[i])) return items[i];
  Fail(ErrorCode::kTypeMismatch, "input ", i, " must be a sequence.");
}

Dim Op::DimOf(size_t i) const {
  const Dims list = DimsOf(i);
  if (list.size() == 1) return list.front();
  Fail(ErrorCode::kShapeMismatch, "input ", i, " must be one number, but ", (*this)[i], ".");
}

std::optional<Dims> Op::ListOf(std::string_view name, size_t i) const {
  if (Has(name)) return Ints(name);
  return HasInput(i) ? std::optional(DimsOf(i)) : std::nullopt;
}

DataType Op::Type(std::string_view name, std::optional<DataType> otherwise) const {
  return otherwise && !Flag(name) ? *otherwise : DataTypeFrom(Int(name));
}

}  // namespace cotangent::onnx
