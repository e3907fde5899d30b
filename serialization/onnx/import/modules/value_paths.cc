// `AddModulePaths`, and its part for computed values.

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

#include "cotangent/core/message.h"
#include "cotangent/serialization/onnx/import/modules.h"

namespace cotangent::onnx {
namespace {

// How many modules both nodes are in.
size_t CommonDepth(const PlacedNode& a, const PlacedNode& b) {
  return std::ranges::mismatch(a.modules, b.modules, {}, &Module::path, &Module::path).in1 -
         a.modules.begin();
}

void AddValuePaths(std::span<const PlacedNode> nodes, Ir& ir) {
  for (const PlacedNode& placed : nodes) {
    if (!placed.in_main_graph || placed.modules.empty()) continue;
    for (const std::string& name : placed.node->output()) {
      const ValueId id = ir.FindInRoot(name);
      if (id == kNoValue) continue;
      std::string leaf = name.substr(name.rfind('/') + 1);
      std::ranges::replace(leaf, '.', '_');
      // A module that is called again repeats the names of its values.
      const std::string path = PathIn(placed.module(), leaf);
      ModulePaths& paths = ir.record().paths;
      if (!paths.Add({path, id, PathRole::kValue}))
        paths.Add({Text(path, '_', id), id, PathRole::kValue});
    }
  }
}

// A module's output is the last of its values that is used outside it. Exporters share sizes and
// constants between modules, so floats that are computed take precedence.
void AddOutputPaths(const proto::GraphProto& graph, std::span<const PlacedNode> nodes, Ir& ir) {
  struct Produced {
    const PlacedNode* by;
    size_t kept_within;  // How many of its modules, from the outermost, hold all of its uses.
  };
  std::unordered_map<std::string_view, Produced> values;
  for (const PlacedNode& placed : nodes) {
    for (const std::string& input : placed.node->input()) {
      const auto value = values.find(input);
      if (value == values.end()) continue;
      size_t& depth = value->second.kept_within;
      depth = std::min(depth, CommonDepth(*value->second.by, placed));
    }
    for (const std::string& output : placed.node->output()) {
      if (placed.in_main_graph) values[output] = {&placed, placed.modules.size()};
    }
  }
  for (const proto::ValueInfoProto& output : graph.output()) {
    if (values.contains(output.name())) values.at(output.name()).kept_within = 0;
  }

  const auto is_activation = [&](ValueId id) {
    return ir.value(id).kind == VariableKind::kComputed && IsFloat(ir.value(id).type.dtype);
  };
  std::map<std::string_view, ModulePath> outputs;
  for (const PlacedNode& placed : nodes) {
    if (!placed.in_main_graph) continue;
    // Of one node's outputs, the first is its result.
    for (const std::string& name : std::views::reverse(placed.node->output())) {
      const ValueId id = ir.FindInRoot(name);
      if (id == kNoValue) continue;
      for (const Module& module : placed.modules | std::views::drop(values.at(name).kept_within)) {
        const auto known = outputs.find(module.path);
        if (known == outputs.end() || is_activation(id) || !is_activation(known->second.value))
          outputs[module.path] = {module.path, id, PathRole::kOutput, module.class_name};
      }
    }
  }
  for (auto& [module, path] : outputs) ir.record().paths.Add(std::move(path));
}

}  // namespace

void AddModulePaths(const proto::ModelProto& model, Initializers& initializers, Ir& ir) {
  // Our own exports list their paths in their metadata.
  if (model.producer_name() == "cotangent") return;
  const std::vector<PlacedNode> nodes = PlaceNodes(model.graph(), initializers);
  const auto has_module = [](const PlacedNode& placed) { return !placed.modules.empty(); };
  if (model.producer_name() != "pytorch" && std::ranges::none_of(nodes, has_module)) return;
  AddParameterPaths(nodes, initializers, ir);
  AddValuePaths(nodes, ir);
  AddOutputPaths(model.graph(), nodes, ir);
}

}  // namespace cotangent::onnx
