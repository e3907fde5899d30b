#include "cotangent/serialization/onnx/import/ml/attributes.h"

#include "absl/strings/str_join.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

NDArray AsVector(const Setting& setting, std::string_view name) {
  if (const auto* ints = std::get_if<Shape>(&setting)) {
    return NDArray::From({std::ssize(*ints)}, *ints);
  }
  if (const auto* floats = std::get_if<std::vector<double>>(&setting)) {
    return NDArray::From({std::ssize(*floats)}, *floats).Cast(DataType::kFloat32);
  }
  if (const auto* strings = std::get_if<std::vector<std::string>>(&setting)) {
    return NDArray::FromStrings({std::ssize(*strings)}, *strings);
  }
  if (const auto* tensor = std::get_if<NDArray>(&setting)) return tensor->Reshape({tensor->size()});
  Fail(ErrorCode::kCorruptData, "its attribute ", Quoted(name), " must be a list.");
}

SDVariable AsStored(const Op& op, size_t i, std::string_view name) {
  return op.HasInput(i) ? op[i] : Literal(op.ir(), ArrayOf(op, {name}));
}

}  // namespace

std::optional<NDArray> FindArray(const Op& op, std::initializer_list<std::string_view> names) {
  std::optional<NDArray> found;
  for (const std::string_view name : names) {
    const auto entry = op.settings.find(name);
    if (entry == op.settings.end()) continue;
    NDArray array = AsVector(entry->second, name);
    if (array.size() == 0) continue;
    if (found) {
      Fail(ErrorCode::kCorruptData, "it must have only one of ", absl::StrJoin(names, ", "), ".");
    }
    found = std::move(array);
  }
  return found;
}

NDArray ArrayOf(const Op& op, std::initializer_list<std::string_view> names) {
  if (std::optional<NDArray> array = FindArray(op, names)) return *std::move(array);
  Fail(ErrorCode::kCorruptData, "it lacks the attribute ", absl::StrJoin(names, " or "), ".");
}

bool HasParameter(const Op& op, size_t i, std::string_view name) {
  return op.HasInput(i) || FindArray(op, {name});
}

SDVariable Parameter(const Op& op, size_t i, std::string_view name) {
  const SDVariable stored = AsStored(op, i, name);
  return stored.rank() == 1 ? stored : Reshape(stored, {Product(stored.shape())});
}

SDVariable ParameterRows(const Op& op, size_t i, std::string_view name, int64_t rows) {
  const SDVariable stored = AsStored(op, i, name);
  const int64_t count = Product(stored.shape()).value();
  if (rows < 1 || count % rows != 0) {
    Fail(ErrorCode::kShapeMismatch, "its ", count, " ", name, " do not make ", rows, " rows.");
  }
  const Dims shape = {rows, count / rows};
  return stored.shape() == shape ? stored : Reshape(stored, shape);
}

SDVariable ParameterVector(const Op& op, size_t i, std::string_view name, int64_t count) {
  const SDVariable vector = Parameter(op, i, name);
  if (vector.dim(0) == count) return vector;
  Fail(ErrorCode::kShapeMismatch, "its ", name, " must have ", count, " entries, not ",
       vector.dim(0), ".");
}

SDVariable Examples(const Op& op) {
  RequireRank(op[0], 1, 2, "[features] or [examples, features]");
  const SDVariable x = As(op[0], DataType::kFloat32);
  return x.rank() == 1 ? ExpandDims(x, {0}) : x;
}

}  // namespace cotangent::onnx
