#include "cotangent/serialization/weights.h"

#include <mutex>
#include <shared_mutex>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/arrays/safetensors/shards.h"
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
  // An array that is for no variable is not read, and an empty one stands in for it. With paths,
  // the arrays' names are not known beforehand, and the others tell whether the file is for this
  // model.
  NamedArrays arrays;
  const auto select = [&](std::string_view name) {
    const bool is_read = !graph.ir().record().paths.all().empty() || graph.Has(name);
    if (!is_read) arrays.emplace(name, NDArray());
    return is_read;
  };
  arrays.merge(LoadArrays(file, {.select = select}));
  try {
    return SetWeights(graph, arrays, options);
  } catch (const Error& error) {
    throw error.In(file.string());
  }
}

}  // namespace cotangent
