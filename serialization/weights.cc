#include "cotangent/serialization/weights.h"

#include <mutex>
#include <set>
#include <shared_mutex>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/arrays/safetensors/shards.h"
#include "cotangent/serialization/weights/array_names.h"
#include "cotangent/serialization/weights/pairing.h"

namespace cotangent {

NamedArrays GetWeights(const Graph& graph) {
  const Ir& ir = graph.ir();
  const std::shared_lock lock(ir.weights().mutex());
  NamedArrays arrays;
  for (const ValueId id : ir.sources()) {
    const Value& weight = ir.value(id);
    if (!IsWeight(weight)) continue;
    ir.weights().device_copies().BringToHost(*weight.array);
    arrays.emplace(weight.name, weight.array->Dup());
  }
  return arrays;
}

WeightsReport SetWeights(Graph& graph, const NamedArrays& arrays, SetWeightsOptions options) {
  const Ir& ir = graph.ir();
  Pairing pairing = PairWithWeights(ir, arrays, options);
  const std::unique_lock lock(ir.weights().mutex());
  for (const auto& [to, from] : pairing.transfers) to.Assign(from);
  for (const std::string& name : pairing.report.loaded)
    ir.weights().device_copies().WrittenOnHost(*ir.value(ir.Find(name)).array);
  return std::move(pairing.report);
}

WeightsReport LoadWeights(Graph& graph, const std::filesystem::path& path,
                          SetWeightsOptions options) {
  const std::filesystem::path file = safetensors::FileAt(path);
  std::vector<std::string> names;
  const auto list = [&](std::string_view name) {
    names.emplace_back(name);
    return false;
  };
  LoadArrays(file, {.select = list});
  std::set<std::string, std::less<>> wanted;
  for (auto& [in_graph, name] : MatchArrayNames(graph.ir(), names)) wanted.insert(std::move(name));

  NamedArrays arrays =
      LoadArrays(file, {.select = [&](std::string_view name) { return wanted.contains(name); }});
  // An array that is for no variable is not read: an empty one stands in for it.
  for (const std::string& name : names) arrays.try_emplace(name);
  try {
    return SetWeights(graph, arrays, options);
  } catch (const Error& error) {
    throw error.In(file.string());
  }
}

}  // namespace cotangent
