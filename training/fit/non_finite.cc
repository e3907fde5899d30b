#include "cotangent/training/fit/non_finite.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <shared_mutex>

#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/training/data/find_element.h"
#include "cotangent/training/fit/run_record.h"

namespace cotangent {

namespace {

// Of one of the graph's own arrays. The caller holds the weights' mutex.
bool IsNonFinite(const Ir& ir, const NDArray& array) {
  if (!IsFloat(array.dtype())) return false;
  ir.device_copies().BringToHost(array);
  const auto is_bad = [](double x) { return !std::isfinite(x); };
  return FindElement(array.Reshape({array.size()}), is_bad).has_value();
}

}  // namespace

std::set<std::string> NonFiniteArrays(const Graph& graph) {
  const Ir& ir = graph.ir();
  const Variables changed = ChangedByTraining(graph);
  const std::shared_lock lock(ir.weights_mutex());
  std::set<std::string> names;
  for (const SDVariable& x : changed) {
    const Value& value = ir.value(x.id());
    if (IsNonFinite(ir, *value.array)) names.insert(Quoted(value.name));
    for (const auto& [key, state] : value.updater_state) {
      if (IsNonFinite(ir, state))
        names.insert(Text("the updater's ", Quoted(key), " for ", Quoted(value.name)));
    }
  }
  return names;
}

void ZeroStateIfNonFinite(const SDVariable& weight) {
  const Ir& ir = weight.ir();
  const std::unique_lock lock(ir.weights_mutex());
  const auto& states = ir.value(weight.id()).updater_state;
  if (std::ranges::none_of(states, [&](const auto& item) { return IsNonFinite(ir, item.second); }))
    return;
  for (const auto& [key, state] : states) {
    if (!IsFloat(state.dtype())) continue;
    state.Fill(0);
    ir.device_copies().WrittenOnHost(state);
  }
}

}  // namespace cotangent
