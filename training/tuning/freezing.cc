#include "cotangent/training/tuning/freezing.h"

#include <algorithm>
#include <functional>

#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"

namespace cotangent {
namespace {

bool IsStatistic(const SDVariable& x) {
  return x.kind() == VariableKind::kVariable && x.ir().record().PendingValue(x.id()) != x.id();
}

bool CanBeTrained(const SDVariable& x) {
  return x.kind() == VariableKind::kVariable && IsFloat(x.dtype()) && !IsStatistic(x);
}

}  // namespace

std::vector<SDVariable> SetFrozen(const Graph& graph, std::string_view pattern, bool frozen) {
  const bool is_array = graph.Has(pattern) && graph.ir().value(graph.Get(pattern).id()).array;
  std::vector<SDVariable> weights;
  if (!is_array && !pattern.empty()) weights = graph.VariablesInScope(pattern);
  const bool is_scope = std::ranges::any_of(weights, CanBeTrained);
  if (!is_scope) weights = graph.Match(pattern);
  if (is_scope || !graph.Has(pattern)) {
    // These decide whether a batch norm without a scale or a bias is frozen.
    for (const SDVariable& x : weights) {
      if (!IsStatistic(x)) continue;
      x.Freeze();
      if (!frozen) x.Unfreeze();
    }
    std::erase_if(weights, std::not_fn(CanBeTrained));
  }
  if (weights.empty()) {
    Fail(ErrorCode::kNotFound, "no weight that can be trained fits the pattern ", Quoted(pattern),
         ". `cotangent inspect` lists the weights.");
  }
  for (const SDVariable& x : weights) frozen ? x.Freeze() : x.ConvertToVariable();
  return weights;
}

}  // namespace cotangent
