#include "cotangent/serialization/weights.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <utility>

#include "absl/strings/str_join.h"
#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/arrays/checked_cast.h"

namespace cotangent {
namespace {

bool IsWeight(const Value& value) {
  return value.kind == VariableKind::kVariable && value.name != kRandomState;
}

// Null if the graph has no value of that name.
const Value* FindValue(const Ir& ir, std::string_view name) {
  const std::optional<ValueId> id = ir.names().Find(name);
  return id ? &ir.value(*id) : nullptr;
}

// A line of the error, or "" if there are no items.
std::string Listed(std::string_view title, std::span<const std::string> items) {
  constexpr size_t kMostListed = 10;
  if (items.empty()) return "";
  const size_t listed = std::min(items.size(), kMostListed);
  return Text("\n  ", items.size(), ' ', title, ": ", absl::StrJoin(items.first(listed), ", "),
              listed < items.size() ? ", ..." : "");
}

// Pairs arrays with weights by name, and throws unless they fit.
WeightsReport Pair(const Ir& ir, const NamedArrays& arrays, SetWeightsOptions options) {
  WeightsReport report;
  std::vector<std::string> misshapen;
  for (const ValueId id : ir.sources()) {
    const Value& weight = ir.value(id);
    if (!IsWeight(weight)) continue;
    const auto found = arrays.find(weight.name);
    if (found == arrays.end()) {
      report.missing.push_back(weight.name);
    } else if (found->second.shape() == weight.array->shape()) {
      report.loaded.push_back(weight.name);
    } else {
      misshapen.push_back(Text(weight.name, " is ", Bracketed(weight.array->shape()),
                               " but its array ", Bracketed(found->second.shape())));
    }
  }
  for (const auto& [name, array] : arrays) {
    const Value* value = FindValue(ir, name);
    const bool is_constant = value && value->kind == VariableKind::kConstant;
    if (is_constant ? !AllClose(array, *value->array, {0, 0}) : !value || !IsWeight(*value)) {
      report.unexpected.push_back(name);
    }
  }

  const bool complete = report.missing.empty() && report.unexpected.empty();
  const bool partial_would_do = misshapen.empty() && !report.loaded.empty();
  if ((complete && misshapen.empty()) || (options.partial && partial_would_do)) return report;
  Fail(misshapen.empty() ? ErrorCode::kNotFound : ErrorCode::kShapeMismatch,
       "the arrays do not fit the graph's weights, so none was set.",
       Listed("of another shape", misshapen), Listed("missing", report.missing),
       Listed("unexpected", report.unexpected),
       partial_would_do ? Text("\nA partial load sets the ", report.loaded.size(), " that match.")
                        : "");
}

}  // namespace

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
  WeightsReport report = Pair(ir, arrays, options);
  std::vector<std::pair<NDArray, NDArray>> assignments;
  for (const std::string& name : report.loaded) {
    const NDArray& weight = *FindValue(ir, name)->array;
    try {
      assignments.emplace_back(weight,
                               CheckedCast(arrays.at(name).To(Device::kCpu), weight.dtype()));
    } catch (const Error& error) {
      throw error.In(Quoted(name));
    }
  }
  const std::unique_lock lock(ir.weights().mutex());
  for (const auto& [weight, array] : assignments) {
    weight.Assign(array);
    ir.weights().device_copies().WrittenOnHost(weight);
  }
  return report;
}

WeightsReport LoadWeights(Graph& graph, const std::filesystem::path& path,
                          SetWeightsOptions options) {
  // An array that is for no variable is not read: an empty one stands in for it.
  NamedArrays arrays;
  const auto select = [&](std::string_view name) {
    if (!graph.Has(name)) arrays.emplace(name, NDArray());
    return graph.Has(name);
  };
  arrays.merge(LoadArrays(path, {.select = select}));
  try {
    return SetWeights(graph, arrays, options);
  } catch (const Error& error) {
    throw error.In(path.string());
  }
}

}  // namespace cotangent
