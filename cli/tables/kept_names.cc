#include "cotangent/cli/tables/kept_names.h"

#include <string_view>

#include "cotangent/cli/selection.h"
#include "cotangent/graph/ir.h"

namespace cotangent::cli {
namespace {

constexpr const char* kColumns = "columns";
constexpr const char* kClasses = "classes";
// The name of the variable that predicts follows each of these.
constexpr const char* kClassesOf = "classes_of/";
constexpr const char* kLabelOf = "label_of/";

Names Get(const Value& source, std::string_view key) {
  const std::optional<NDArray> names = source.Annotation<NDArray>(key);
  return names && names->dtype() == DataType::kString ? names->ToStrings() : Names();
}

void Set(const SDVariable& source, const std::string& key, const Names& names) {
  source.ir()
      .annotations(source.id())
      .insert_or_assign(key, NDArray::FromStrings({std::ssize(names)}, names));
}

}  // namespace

Names ColumnsOf(const SDVariable& input) { return Get(input.ir().value(input.id()), kColumns); }
void KeepColumns(const SDVariable& input, const Names& columns) { Set(input, kColumns, columns); }

Names ClassesOf(const SDVariable& labels) { return Get(labels.ir().value(labels.id()), kClasses); }
void KeepClasses(const SDVariable& labels, const Names& classes) { Set(labels, kClasses, classes); }

Prediction PredictionOf(const SDVariable& x) {
  for (const ValueId id : x.ir().sources()) {
    const Value& source = x.ir().value(id);
    const Names column = Get(source, kLabelOf + x.name());
    if (!column.empty()) return {column.front(), Get(source, kClassesOf + x.name())};
  }
  return {};
}

void KeepPrediction(const SDVariable& x, const Prediction& prediction) {
  for (const SDVariable& input : InputsBehind({x})) {
    Set(input, kLabelOf + x.name(), {prediction.column});
    Set(input, kClassesOf + x.name(), prediction.classes);
  }
}

}  // namespace cotangent::cli
