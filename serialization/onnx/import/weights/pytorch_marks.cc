#include "cotangent/serialization/onnx/import/weights/pytorch_marks.h"

#include <ranges>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace cotangent::onnx {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view kSignatureKey = "pkg.torch.export.ExportedProgram.graph_signature";
constexpr std::string_view kKindKey = "pkg.torch.export.graph_signature.InputSpec.kind";
constexpr std::string_view kFoldedFromKey = "pkg.onnxscript.optimizer.folded_from";

// Of a call such as "%y : [num_users=1] = call_function[target=...](args = (%x, %p_fc_weight))".
Names TensorArguments(std::string_view call) {
  const Names pieces = absl::StrSplit(call, '%');
  Names arguments;
  for (const std::string& piece : pieces | std::views::drop(2)) {
    arguments.push_back(piece.substr(0, piece.find_first_of(",)]} ")));
  }
  return arguments;
}

bool IsTensorKind(std::string_view kind) {
  return kind == "PARAMETER" || kind == "BUFFER" || kind == "CONSTANT_TENSOR";
}

// `paths` has the module's tensors by their names in calls.
std::vector<FxCall> CallsOf(proto::GraphProto& graph,
                            const std::map<std::string, std::string>& paths) {
  std::vector<FxCall> calls;
  std::map<std::string_view, size_t> positions;
  for (proto::NodeProto& node : *graph.mutable_node()) {
    const std::string_view text = MetadataOf(node, kCallKey);
    if (const auto [known, added] = positions.emplace(text, calls.size());
        !added && !text.empty()) {
      calls[known->second].nodes.push_back(&node);
      continue;
    }
    FxCall& call =
        calls.emplace_back(FxCall{.nodes = {&node},
                                  .quoted = !text.empty(),
                                  .is_group_norm = absl::StrContains(text, "group_norm.")});
    const Names scopes = QuotedItems(MetadataOf(node, kScopesKey));
    if (scopes.size() >= 2) call.module = scopes[scopes.size() - 2];
    for (const std::string& argument : TensorArguments(text)) {
      call.arguments.insert(argument);
      if (paths.contains(argument)) call.tensors.push_back(paths.at(argument));
    }
  }
  return calls;
}

}  // namespace

Names QuotedItems(std::string_view text) {
  const Names pieces = absl::StrSplit(text, '\'');
  Names items;
  for (size_t i = 1; i + 1 < pieces.size(); i += 2) items.push_back(pieces[i]);
  return items;
}

PyTorchMarks::PyTorchMarks(proto::GraphProto& graph, Initializers& initializers) {
  std::map<std::string, std::string> paths;
  // Its lines are like "p_fc_weight: PARAMETER target='fc.weight'".
  for (const std::string_view line : absl::StrSplit(MetadataOf(graph, kSignatureKey), '\n')) {
    const Names words = absl::StrSplit(line, absl::ByAnyChar(": "), absl::SkipEmpty());
    const Names targets = QuotedItems(line);
    if (words.size() < 3 || targets.empty() || !IsTensorKind(words[1])) continue;
    paths[words[0]] = targets[0];
    kinds[targets[0]] = words[1];
  }
  for (const auto* infos : {&graph.value_info(), &graph.input()}) {
    for (const proto::ValueInfoProto& info : *infos) {
      const std::string_view kind = MetadataOf(info, kKindKey);
      if (IsTensorKind(kind)) kinds[info.name()] = kind;
    }
  }
  if (kinds.empty()) return;
  for (const proto::ValueInfoProto& info : graph.value_info()) {
    if (!initializers.FindFloats(info.name())) continue;
    for (const std::string& name : QuotedItems(MetadataOf(info, kFoldedFromKey))) {
      (kinds.contains(name) ? origins : intermediates)[info.name()].push_back(name);
    }
  }
  for (const Initializer& x : initializers.all()) {
    if (kinds.contains(x.name) && origins[x.name].empty()) origins[x.name] = {x.name};
  }
  calls = CallsOf(graph, paths);
}

bool PyTorchMarks::IsParameter(const std::string& tensor) const {
  const auto kind = kinds.find(tensor);
  return kind != kinds.end() && kind->second == "PARAMETER";
}

bool PyTorchMarks::IsWhole(const Initializer& x) { return origins[x.name] == Names{x.name}; }

bool FollowPyTorchMarks(proto::GraphProto& graph, Initializers& initializers) {
  PyTorchMarks marks(graph, initializers);
  if (marks.kinds.empty()) return false;
  SeparateMergedTensors(marks, initializers);
  ChooseByOrigins(marks, initializers);
  return true;
}

}  // namespace cotangent::onnx
