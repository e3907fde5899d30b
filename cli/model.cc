#include "cotangent/cli/model.h"

#include <iostream>

#include "cotangent/ops/random/random.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/serialization/weights.h"
#include "cotangent/training/tuning/freezing.h"

namespace cotangent::cli {

Graph LoadModel(const Arguments& arguments) {
  Graph graph = Load(arguments.model, {.base = arguments.base});
  for (const auto& [pattern, freeze] : arguments.freezings) SetFrozen(graph, pattern, freeze);
  if (arguments.random_seed) SetRandomSeed(graph, *arguments.random_seed);
  if (!arguments.weights) return graph;
  const WeightsReport report =
      LoadWeights(graph, *arguments.weights, {.partial = arguments.partial_weights});
  // Standard output stays one JSON value.
  if ((arguments.partial_weights || !report.unexpected.empty()) && !arguments.json) {
    std::cout << *arguments.weights << ": " << report.loaded.size() << " loaded, "
              << report.missing.size() << " missing, " << report.unexpected.size()
              << " unexpected\n";
  }
  return graph;
}

}  // namespace cotangent::cli
