#include "cotangent/serialization/onnx/input_annotations.h"

#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace cotangent::onnx {
namespace {

constexpr const char* kPrefix = "cotangent.annotation";

using Strings = std::vector<std::string>;

// Metadata must be UTF-8, which a name need not be.
std::string ToLines(const Strings& strings) {
  std::string lines;
  for (const std::string& text : strings) lines += absl::CEscape(text) + '\n';
  return lines;
}

// None if the lines are damaged.
Strings FromLines(std::string_view lines) {
  Strings strings;
  for (const std::string_view line : absl::StrSplit(lines, '\n')) {
    if (!absl::CUnescape(line, &strings.emplace_back())) return {};
  }
  if (!strings.empty()) strings.pop_back();
  return strings;
}

}  // namespace

void WriteInputAnnotations(const Ir& ir, proto::ModelProto& model) {
  for (const proto::ValueInfoProto& input : model.graph().input()) {
    const Value& source = ir.value(ir.Find(input.name()));
    for (const auto& [key, annotation] : source.annotations) {
      const NDArray* strings = std::get_if<NDArray>(&annotation);
      if (!strings || strings->dtype() != DataType::kString) continue;
      proto::StringStringEntryProto& entry = *model.add_metadata_props();
      entry.set_key(ToLines({kPrefix, source.name, key}));
      entry.set_value(ToLines(strings->ToStrings()));
    }
  }
}

void ReadInputAnnotations(const Metadata& metadata, Ir& ir) {
  for (const proto::StringStringEntryProto& entry : metadata) {
    const Strings key = FromLines(entry.key());
    if (key.size() != 3 || key[0] != kPrefix) continue;
    const std::optional<ValueId> id = ir.names().Find(key[1]);
    if (!id || *id < 0 || ir.value(*id).kind != VariableKind::kPlaceholder) continue;
    const Strings strings = FromLines(entry.value());
    ir.annotations(*id).insert_or_assign(key[2],
                                         NDArray::FromStrings({std::ssize(strings)}, strings));
  }
}

}  // namespace cotangent::onnx
