#include "cotangent/cli/model.h"

#include <algorithm>
#include <functional>
#include <iostream>

#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/ops/random/random.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/serialization/weights.h"

namespace cotangent::cli {
namespace {

bool IsStatistic(const SDVariable& x) {
  return x.kind() == VariableKind::kVariable && x.ir().record().PendingValue(x.id()) != x.id();
}

bool CanBeTrained(const SDVariable& x) {
  return x.kind() == VariableKind::kVariable && IsFloat(x.dtype()) && !IsStatistic(x);
}

// A pattern picks among the weights that can be trained. A name may also be that of a constant.
void Apply(const Freezing& change, const Graph& graph) {
  std::vector<SDVariable> weights = graph.Match(change.pattern);
  if (!graph.Has(change.pattern)) {
    // These decide whether a batch norm without a scale or a bias is frozen.
    for (const SDVariable& x : weights) {
      if (!IsStatistic(x)) continue;
      x.Freeze();
      if (!change.freeze) x.Unfreeze();
    }
    std::erase_if(weights, std::not_fn(CanBeTrained));
  }
  if (weights.empty()) {
    Fail(ErrorCode::kNotFound, "no weight that can be trained fits the pattern ",
         Quoted(change.pattern), ". `cotangent inspect` lists the weights.");
  }
  for (const SDVariable& x : weights) change.freeze ? x.Freeze() : x.ConvertToVariable();
}

}  // namespace

Graph LoadModel(const Arguments& arguments) {
  Graph graph = Load(arguments.model);
  for (const Freezing& change : arguments.freezings) Apply(change, graph);
  if (arguments.random_seed) SetRandomSeed(graph, *arguments.random_seed);
  if (!arguments.weights) return graph;
  const WeightsReport report =
      LoadWeights(graph, *arguments.weights, {.partial = arguments.partial_weights});
  // Standard output stays one JSON value.
  if (arguments.partial_weights && !arguments.json) {
    std::cout << *arguments.weights << ": " << report.loaded.size() << " loaded, "
              << report.missing.size() << " missing, " << report.unexpected.size()
              << " unexpected\n";
  }
  return graph;
}

}  // namespace cotangent::cli
