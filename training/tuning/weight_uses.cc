#include "cotangent/training/tuning/weight_uses.h"

#include <algorithm>
#include <string_view>

#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

// Whether any of the patterns fits one of the weight's names and paths, or a module or a scope that
// it is in.
bool Fits(const SDVariable& weight, std::initializer_list<std::string> patterns) {
  std::vector<std::string_view> names = {weight.name()};
  for (const ModulePath* x : weight.ir().record().paths.Of(weight.id()))
    names.emplace_back(x->path);
  return std::ranges::any_of(names, [&](std::string_view name) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
      return FitsPattern(name, pattern) || FitsPattern(name, pattern + ".*") ||
             FitsPattern(name, pattern + "/*");
    });
  });
}

}  // namespace

bool IsDense(const NodeView& op) { return op.Is(ops::kMatmul) || op.Is(ops::kLinear); }

bool IsConvolution(const NodeView& op) {
  return op.Is(ops::kConv1d) || op.Is(ops::kConv2d) || op.Is(ops::kConv3d) ||
         op.Is(ops::kConvolution);
}

std::vector<bool> FindActivations(const Ir& ir) {
  std::vector<bool> varies(ir.value_count());
  for (const ValueId id : ir.sources()) varies[id] = !ir.value(id).array;
  for (const NodeId id : ir.region(kRootRegion).nodes) {
    const Node& node = ir.node(id);
    const bool any = std::ranges::any_of(node.inputs, [&](ValueId x) { return varies[x]; });
    for (const ValueId output : node.outputs) varies[output] = any;
  }
  return varies;
}

std::set<ValueId> Fitting(const Variables& candidates, const std::string& pattern,
                          std::string_view what) {
  const auto fitting = [&](std::initializer_list<std::string> alternatives) {
    std::set<ValueId> found;
    for (const SDVariable& x : candidates) {
      if (Fits(x, alternatives)) found.insert(x.id());
    }
    return found;
  };
  std::set<ValueId> found = fitting({pattern});
  if (found.empty()) found = fitting({"*." + pattern, "*/" + pattern});
  if (found.empty()) {
    Fail(ErrorCode::kNotFound, "no ", what, " fits the pattern ", Quoted(pattern),
         ". `cotangent inspect` lists the weights.");
  }
  return found;
}

const ModulePath* PathOfWeightAt(const Ir& ir, ValueId weight, NodeId reader) {
  const ModulePaths& paths = ir.record().paths;
  const std::vector<const ModulePath*> own = paths.Of(weight);
  if (own.empty()) return nullptr;
  // A step of an imported op is named after the op's result, which has the path.
  const std::string_view name = ir.value(ir.node(reader).outputs.front()).name;
  for (const std::string_view result : {name, name.substr(0, name.rfind('/'))}) {
    for (const ModulePath* place : paths.Of(ir.names().Find(result).value_or(kNoValue))) {
      const auto found = std::ranges::find(own, place->module(), &ModulePath::module);
      if (found != own.end()) return *found;
    }
  }
  return own.front();
}

WeightViews::WeightViews(const Ir& ir) : ir_(ir), stored_(FindStoredWeights(ir)) {
  for (const ValueId id : ir.sources()) {
    if (ir.value(id).kind == VariableKind::kVariable || stored_.contains(id))
      views_[FormOf(id).value.id()] = {id};
  }
  for (const NodeId id : ir.region(kRootRegion).nodes) {
    const NodeView op(ir, ir.node(id));
    for (int i = 0; i < op.input_count(); ++i) {
      const std::optional<WeightView> view = Of(op.node().inputs[i]);
      if (!view) continue;
      const bool transposes = TransposesMatrix(op);
      if (transposes || op.Is(ops::kIdentity) ||
          (op.Is(ops::kCast) && IsFloat(op.output().dtype()))) {
        views_[op.output().id()] = {view->weight, view->transposed != transposes};
      } else {
        uses_[view->weight].push_back({id, i, view->transposed});
      }
    }
  }
}

std::optional<WeightView> WeightViews::Of(ValueId value) const {
  const auto entry = views_.find(value);
  return entry == views_.end() ? std::nullopt : std::optional(entry->second);
}

StoredWeight WeightViews::FormOf(ValueId weight) const {
  const auto entry = stored_.find(weight);
  return entry == stored_.end() ? StoredWeight{ir_.Handle(weight), ir_.Handle(weight)}
                                : entry->second;
}

std::vector<WeightUse> WeightViews::UsesOf(ValueId weight) const {
  const auto entry = uses_.find(weight);
  return entry == uses_.end() ? std::vector<WeightUse>() : entry->second;
}

}  // namespace cotangent
