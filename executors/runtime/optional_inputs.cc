// Feeding a source that has a default. Plans pack and fold the arrays that a graph holds, so a run
// that overrides one has plans of its own.

#include <algorithm>
#include <mutex>

#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/weights/weight_store.h"

namespace cotangent {
namespace {

// The same request on a graph that shares the other weights.
Function WithPlaceholders(const Function& request, const std::vector<ValueId>& variables) {
  const Workspace::Pause on_the_heap;
  const Ir& ir = *request.ir;
  const std::shared_ptr<Ir> copy = Ir::Create();
  copy->ShareWeightsOf(ir);
  Cloner cloner(ir, *copy, {}, {.share_variables = true});
  for (const ValueId id : ir.sources()) {
    const std::shared_lock lock(ir.weights().mutex());
    const Value& source = ir.value(id);
    if (std::ranges::find(variables, id) == variables.end()) {
      cloner.CloneSource(id);
    } else {
      cloner.Map(id, copy->AddSource({source.name, source.type, VariableKind::kPlaceholder}).id());
    }
  }
  cloner.CloneNodes(ir.region(kRootRegion));
  Function same = {copy, {}, IdsOf(cloner.Lookup(request.outputs))};
  for (const StateUpdate& update : request.updates) {
    if (std::ranges::find(variables, update.variable) != variables.end()) {
      Fail(ErrorCode::kInvalidArgument, Quoted(ir.value(update.variable).name),
           " cannot be fed to a step that updates it. Freeze it, or leave out its feed.");
    }
    same.updates.push_back({cloner.Lookup(update.variable), cloner.Lookup(update.value)});
  }
  return same;
}

}  // namespace

bool CanBeFed(const Value& value) {
  return value.kind == VariableKind::kPlaceholder || value.annotations.contains(kOptionalInput);
}

std::vector<NDArray> GraphRunner::RunOverriding(const std::vector<ValueId>& variables,
                                                const Feeds& feeds) const {
  for (const ValueId id : variables) {
    const Value& source = ir().value(id);
    if (source.kind != VariableKind::kConstant) continue;
    const NDArray& feed = feeds.find(source.name)->second;
    if (Identical(Attributes{{"", feed.To(Device::kCpu).Dup()}}, Attributes{{"", *source.array}}))
      continue;
    Fail(ErrorCode::kInvalidArgument, Quoted(source.name), " cannot be fed another value: it is a ",
         "constant, on which sizes may depend. Export the model with a plain input in its place.");
  }
  const auto make = [&] {
    Function request = program_.function();
    request.updates = Joined(request.updates, program_.overwritten_feeds());
    request = WithPlaceholders(request, variables);
    return std::make_shared<GraphRunner>(backend_, std::move(request.ir),
                                         std::move(request.outputs), std::move(request.updates));
  };
  return overriding_.Get(variables, make)->Run(feeds);
}

}  // namespace cotangent
