#include "cotangent/cli/module_tree.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "absl/strings/str_split.h"
#include "cotangent/graph/ir.h"
#include "cotangent/training/tuning/stored_weights.h"

namespace cotangent::cli {
namespace {

// Deeper parts of a name count as one, so that the walks over the tree stay shallow.
constexpr int kMostDepth = 32;

// The masks and epsilons that an importer has left frozen are no parameters.
bool IsParameter(const Ir& ir, ValueId id) {
  const Value& x = ir.value(id);
  return x.kind == VariableKind::kVariable && IsFloat(x.type.dtype) &&
         (x.trainable || !x.annotations.contains("training/reason") ||
          x.annotations.contains(kFrozenByUser) || !ir.record().paths.Of(id).empty());
}

// By id, the first value that combines a source with an input's elements.
std::vector<ValueId> FirstUses(const Ir& ir) {
  std::vector<bool> varies(ir.value_count());
  for (const ValueId id : ir.sources()) varies[id] = !ir.value(id).array;
  const std::vector<NodeId>& nodes = ir.region(kRootRegion).nodes;
  for (const NodeId id : nodes) {
    const bool any = std::ranges::any_of(ir.node(id).inputs, [&](ValueId x) { return varies[x]; });
    for (const ValueId output : ir.node(id).outputs) varies[output] = any;
  }
  std::vector<ValueId> uses(ir.value_count(), kNoValue);
  for (const NodeId id : std::views::reverse(nodes)) {
    const Node& node = ir.node(id);
    // The result of a loop or a branch is not that of each layer within it.
    if (node.outputs.empty() || !node.regions.empty()) continue;
    const ValueId result = node.outputs.front();
    const ValueId use = varies[result] ? result : uses[result];
    for (const ValueId input : node.inputs) uses[input] = use == kNoValue ? uses[input] : use;
  }
  return uses;
}

class TreeBuilder {
 public:
  explicit TreeBuilder(const Graph& graph) : ir_(graph.ir()), first_uses_(FirstUses(ir_)) {}

  ModuleNode Run() && {
    for (const ModulePath& path : ir_.record().paths.all()) {
      if (path.role != PathRole::kOutput) continue;
      Draft& module = *Along(path.path, ".").back();
      module.output = path.value;
      module.is_called = true;
      module.node.class_name = path.module_class;
    }
    const std::map<ValueId, StoredWeight> stored = FindStoredWeights(ir_);
    for (const ValueId id : ir_.sources()) {
      const SDVariable x = ir_.Handle(id);
      if (IsInteger(x.dtype()) && stored.contains(id)) {
        AddParameter(stored.at(id).named, stored.at(id).value.shape());
      } else if (IsParameter(ir_, id)) {
        AddParameter(x, x.shape());
      }
    }
    return Finished(std::move(root_));
  }

 private:
  struct Draft {
    ModuleNode node;
    std::map<std::string, Draft, std::less<>> children;
    ValueId output = kNoValue;
    bool is_called = false;  // Then PyTorch has told its output.
  };

  // The root, and then the module for each part of the path.
  std::vector<Draft*> Along(std::string_view path, std::string_view separators) {
    std::vector<Draft*> modules = {&root_};
    for (const std::string_view part : absl::StrSplit(
             path, absl::MaxSplits(absl::ByAnyChar(separators), kMostDepth), absl::SkipEmpty())) {
      Draft& module = modules.back()->children[std::string(part)];
      module.node.label = part;
      module.node.path = path.substr(0, part.data() + part.size() - path.data());
      modules.push_back(&module);
    }
    return modules;
  }

  // Codes may be packed, so a weight's shape need not be that of its array.
  void AddParameter(const SDVariable& x, const Dims& shape) {
    const ValueId id = x.id();
    const std::string path = x.path();
    const char* separators = ir_.record().paths.Of(id).empty() ? "./" : ".";
    const size_t end = path.find_last_of(separators);
    const std::vector<Draft*> modules =
        Along(path.substr(0, end == 0 ? path.npos : end), separators);
    const int64_t size = ElementCount(ToShape(shape));
    for (Draft* module : modules) {
      module->node.parameters += size;
      module->node.trainable += x.trainable() ? size : 0;
      if (!module->is_called) module->output = std::max(module->output, first_uses_[id]);
    }
    if (end == path.npos && !modules.back()->is_called) modules.back()->node.output = x;
  }

  ModuleNode Finished(Draft draft) const {
    std::multimap<ValueId, Draft*> in_order;
    for (auto& [label, child] : draft.children) in_order.emplace(LastValue(child), &child);
    for (const auto& [last, child] : in_order)
      draft.node.children.push_back(Finished(std::move(*child)));
    if (!draft.node.output.valid() && draft.output != kNoValue)
      draft.node.output = ir_.Handle(draft.output);
    if (!draft.is_called && !draft.node.children.empty() && !ir_.record().paths.all().empty())
      draft.node.output = draft.node.children.back().output;
    return std::move(draft.node);
  }

  static ValueId LastValue(const Draft& draft) {
    ValueId last = draft.output;
    for (const auto& [label, child] : draft.children) {
      if (!draft.is_called) last = std::max(last, LastValue(child));
    }
    return last;
  }

  const Ir& ir_;
  std::vector<ValueId> first_uses_;
  Draft root_;
};

}  // namespace

ModuleNode ModuleTree(const Graph& graph) { return TreeBuilder(graph).Run(); }

}  // namespace cotangent::cli
