// The choices as a graph keeps them, in annotations, and as an exported model does, in metadata.
// There the key is `kKeyPrefix` and an initializer's name, and the value is a role, then "?" if it
// is doubtful, then any reason: "frozen?: it scales or shifts an input before the first layer".

#include <algorithm>
#include <array>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/onnx/import/weights.h"
#include "cotangent/serialization/onnx/storage_types.h"

namespace cotangent::onnx {
namespace {

constexpr const char* kReason = "training/reason";
constexpr const char* kDoubtful = "training/doubtful";

constexpr std::string_view kKeyPrefix = "cotangent.weight:";
// In the order of `Role`.
constexpr auto kRoles = std::to_array<std::string_view>({"constant", "frozen", "trainable"});

Role RoleOf(const Value& source) {
  if (source.kind == VariableKind::kConstant) return Role::kConstant;
  return source.trainable ? Role::kTrained : Role::kFrozen;
}

}  // namespace

void Annotate(const Choice& choice, Attributes& annotations) {
  if (!choice.reason.empty()) annotations[kReason] = choice.reason;
  if (choice.doubtful) annotations[kDoubtful] = true;
}

void RecordChoices(const Ir& ir, proto::ModelProto& model) {
  for (const proto::TensorProto& tensor : model.graph().initializer()) {
    // Packed codes are stored under names that the graph does not have.
    if (FindStorageType(tensor.data_type())) continue;
    const Value& source = ir.value(ir.Find(tensor.name()));
    if (!IsFloat(source.type.dtype)) continue;
    const std::string reason = source.Annotation<std::string>(kReason).value_or("");
    auto& entry = *model.add_metadata_props();
    entry.set_key(Text(kKeyPrefix, source.name));
    entry.set_value(Text(kRoles[static_cast<size_t>(RoleOf(source))],
                         source.Annotation<bool>(kDoubtful).value_or(false) ? "?" : "",
                         reason.empty() ? "" : ": ", reason));
  }
}

void FollowRecordedChoices(const proto::ModelProto& model, Initializers& initializers) {
  for (const auto& entry : model.metadata_props()) {
    std::string_view name = entry.key();
    if (!absl::ConsumePrefix(&name, kKeyPrefix)) continue;
    std::pair<std::string_view, std::string> parts =
        absl::StrSplit(entry.value(), absl::MaxSplits(": ", 1));
    auto& [word, reason] = parts;
    const bool doubtful = absl::ConsumeSuffix(&word, "?");
    const size_t role = std::ranges::find(kRoles, word) - kRoles.begin();
    Initializer* initializer = initializers.FindFloats(std::string(name));
    if (!initializer || role == kRoles.size()) continue;
    if (reason.empty()) reason = Text("it was ", word, " in the graph that was exported");
    initializer->choice = {static_cast<Role>(role), reason, doubtful};
  }
}

}  // namespace cotangent::onnx
