#include "cotangent/serialization/onnx/export/model.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/str_join.h"
#include "cotangent/core/message.h"

namespace cotangent::onnx {
namespace {

std::vector<PlainGraph*> BodiesOf(const PlainNode& node) {
  std::vector<PlainGraph*> bodies;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* body = std::get_if<std::shared_ptr<PlainGraph>>(&attribute)) {
      bodies.push_back(body->get());
    }
  }
  return bodies;
}

// Names are unique across all graphs, so one set serves.
void PruneNodes(PlainGraph& graph, std::set<Name>& needed) {
  for (const Port& output : graph.outputs) needed.insert(output.name);
  std::vector<PlainNode> kept;
  for (PlainNode& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](const Name& y) { return needed.contains(y); })) {
      continue;
    }
    needed.insert(node.inputs.begin(), node.inputs.end());
    for (PlainGraph* body : BodiesOf(node)) PruneNodes(*body, needed);
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
}

void CountUnsupported(const PlainGraph& graph, std::map<std::string, int64_t>& counts) {
  for (const PlainNode& node : graph.nodes) {
    if (node.unsupported) ++counts[node.op];
    for (const PlainGraph* body : BodiesOf(node)) CountUnsupported(*body, counts);
  }
}

void CollectOpsets(const PlainGraph& graph, std::map<std::string, int>& opsets) {
  for (const PlainNode& node : graph.nodes) {
    opsets[node.domain] = node.domain.empty() ? std::max(opsets[""], node.opset) : 1;
    for (const PlainGraph* body : BodiesOf(node)) CollectOpsets(*body, opsets);
  }
}

}  // namespace

void Prune(PlainGraph& graph, bool keep_inputs) {
  std::set<Name> needed;
  PruneNodes(graph, needed);
  std::erase_if(graph.inputs,
                [&](const Port& input) { return !keep_inputs && !needed.contains(input.name); });
  std::erase_if(graph.initializers,
                [&](const auto& entry) { return !needed.contains(entry.first); });
  std::erase_if(graph.packed, [&](const auto& entry) { return !needed.contains(entry.first); });
}

void Rename(PlainGraph& graph, const std::map<Name, Name>& new_names) {
  const auto rename = [&](Name& name) {
    if (const auto entry = new_names.find(name); entry != new_names.end()) name = entry->second;
  };
  for (PlainNode& node : graph.nodes) {
    std::ranges::for_each(node.inputs, rename);
    std::ranges::for_each(node.outputs, rename);
    for (PlainGraph* body : BodiesOf(node)) Rename(*body, new_names);
  }
  for (Port& output : graph.outputs) rename(output.name);
}

std::map<std::string, int> OpsetsOf(const PlainGraph& graph) {
  std::map<std::string, int> opsets = {
      {"", graph.packed.empty() ? kExportedOpset : kNarrowCodesOpset}};
  CollectOpsets(graph, opsets);
  return opsets;
}

void RequireSupport(const PlainGraph& graph) {
  std::map<std::string, int64_t> counts;
  CountUnsupported(graph, counts);
  if (counts.empty()) return;
  const auto entry = [](std::string* out, const auto& op) {
    absl::StrAppend(out, op.first, " (", op.second, ")");
  };
  Fail(ErrorCode::kUnsupported,
       "the graph has ops that ONNX cannot express: ", absl::StrJoin(counts, ", ", entry),
       ". Save it as .ctg, or export other outputs.");
}

}  // namespace cotangent::onnx
