#include "cotangent/serialization/onnx/metadata.h"

#include <string>
#include <unordered_set>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "cotangent/serialization/onnx/input_order.h"

namespace cotangent::onnx {
namespace {

constexpr std::string_view kOwnPrefix = "cotangent.";
constexpr const char* kAnnotationKey = "cotangent.annotation";
constexpr const char* kPathsKey = "cotangent.paths";
constexpr size_t kLinesOfPath = 4;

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

void AddEntry(const std::string& key, const std::string& value, proto::ModelProto& model) {
  proto::StringStringEntryProto& entry = *model.add_metadata_props();
  entry.set_key(key);
  entry.set_value(value);
}

void WriteAnnotations(const Ir& ir, proto::ModelProto& model) {
  for (const proto::ValueInfoProto& input : model.graph().input()) {
    const Value& source = ir.value(ir.Find(input.name()));
    for (const auto& [key, annotation] : source.annotations) {
      const NDArray* strings = std::get_if<NDArray>(&annotation);
      if (!strings || strings->dtype() != DataType::kString) continue;
      AddEntry(ToLines({kAnnotationKey, source.name, key}), ToLines(strings->ToStrings()), model);
    }
  }
}

void ReadAnnotation(const proto::StringStringEntryProto& entry, Ir& ir) {
  const Strings key = FromLines(entry.key());
  if (key.size() != 3 || key[0] != kAnnotationKey) return;
  const ValueId id = ir.FindInRoot(key[1]);
  if (id == kNoValue || ir.value(id).kind != VariableKind::kPlaceholder) return;
  const Strings strings = FromLines(entry.value());
  ir.annotations(id).insert_or_assign(key[2], NDArray::FromStrings({std::ssize(strings)}, strings));
}

void WritePaths(const Ir& ir, proto::ModelProto& model) {
  std::unordered_set<std::string_view> exported;
  for (const auto& tensor : model.graph().initializer()) exported.insert(tensor.name());
  for (const auto& input : model.graph().input()) exported.insert(input.name());
  for (const proto::NodeProto& node : model.graph().node())
    exported.insert(node.output().begin(), node.output().end());
  std::string lines;
  for (const ModulePath& x : ir.record().paths.all()) {
    const std::string& name = ir.value(x.value).name;
    if (exported.contains(name))
      lines += ToLines({x.path, name, std::string(NameOf(x.role)), x.module_class});
  }
  if (!lines.empty()) AddEntry(kPathsKey, lines, model);
}

void ReadPaths(const Strings& lines, Ir& ir) {
  for (size_t i = 0; i + kLinesOfPath <= lines.size(); i += kLinesOfPath) {
    const ValueId id = ir.FindInRoot(lines[i + 1]);
    const std::optional<PathRole> role = PathRoleNamed(lines[i + 2]);
    if (id != kNoValue && role) ir.record().paths.Add({lines[i], id, *role, lines[i + 3]});
  }
}

void WriteHeader(const Attributes& header, proto::ModelProto& model) {
  for (const auto& [key, field] : header) {
    if (const auto* version = std::get_if<int64_t>(&field); version && key == "model_version")
      model.set_model_version(*version);
    const auto* text = std::get_if<std::string>(&field);
    if (!text) continue;
    if (key == "doc_string") model.set_doc_string(*text);
    if (key == "domain") model.set_domain(*text);
    if (key == "graph/name") model.mutable_graph()->set_name(*text);
    if (key == "graph/doc_string") model.mutable_graph()->set_doc_string(*text);
  }
}

Attributes HeaderOf(const proto::ModelProto& model) {
  Attributes header;
  if (model.has_model_version()) header["model_version"] = model.model_version();
  for (const auto& [key, text] :
       {std::pair("doc_string", &model.doc_string()), std::pair("domain", &model.domain()),
        std::pair("graph/name", &model.graph().name()),
        std::pair("graph/doc_string", &model.graph().doc_string())}) {
    if (!text->empty()) header[key] = *text;
  }
  return header;
}

}  // namespace

void WriteMetadata(const Ir& ir, proto::ModelProto& model) {
  WriteHeader(ir.record().file_header, model);
  for (const auto& [key, value] : ir.record().metadata) AddEntry(key, value, model);
  WriteAnnotations(ir, model);
  WritePaths(ir, model);
}

void ReadMetadata(const proto::ModelProto& model, Ir& ir) {
  ir.record().file_header = HeaderOf(model);
  for (const proto::StringStringEntryProto& entry : model.metadata_props()) {
    if (entry.key() == kPathsKey) {
      ReadPaths(FromLines(entry.value()), ir);
    } else if (entry.key().starts_with(kOwnPrefix)) {
      ReadAnnotation(entry, ir);
    } else {
      ir.record().metadata[entry.key()] = entry.value();
    }
  }
  for (int64_t position = 0; position < model.graph().input_size(); ++position) {
    const ValueId id = ir.FindInRoot(model.graph().input(static_cast<int>(position)).name());
    if (id != kNoValue && ir.value(id).kind != VariableKind::kComputed)
      ir.annotations(id)[kInputPosition] = position;
  }
}

}  // namespace cotangent::onnx
