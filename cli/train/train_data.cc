#include "cotangent/cli/train/train_data.h"

#include <algorithm>

#include "cotangent/cli/feeds.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent::cli {
namespace {

// An input has rows if its first size is symbolic, or if no input's is. The others, such as a mask,
// go whole into every batch. Inputs that training does not need are left out.
ArrayData ByRows(const Graph& graph, const Feeds& feeds) {
  const Ir& ir = graph.ir();
  std::vector<ValueId> results = ir.losses;
  for (const StateUpdate& update : ir.state_updates) results.push_back(update.value);
  const std::vector<ValueId> needed = OuterValues(ir, NodesBehind(ir, results), results);
  NamedArrays symbolic;
  NamedArrays fixed;
  for (const auto& [name, array] : feeds) {
    const SDVariable input = graph.Get(name);
    if (!std::ranges::binary_search(needed, input.id())) continue;
    (input.rank() > 0 && !input.dim(0).is_constant() ? symbolic : fixed).emplace(name, array);
  }
  return !symbolic.empty() ? ArrayData(symbolic, fixed) : ArrayData(fixed.empty() ? feeds : fixed);
}

// A vector is taken for a column and a column for a vector, as people save labels either way.
ArrayData ReadData(const Graph& graph, const std::vector<std::string>& inputs) {
  if (inputs.empty()) Fail(ErrorCode::kInvalidArgument, "training needs data. Give it with -i.");
  Feeds arrays = ReadFeeds(graph, inputs, {.map_large_files = true});
  for (auto& [name, array] : arrays) {
    const SDVariable input = graph.Get(name);
    if (array.rank() == 1 && input.rank() == 2 && input.dim(1) == 1) array = array.ExpandDims(1);
    if (array.rank() == 2 && input.rank() == 1 && array.dim(1) == 1) array = array.Squeeze(1);
  }
  return ByRows(graph, arrays);
}

}  // namespace

TrainData ReadTrainData(Graph& graph, const Arguments& arguments) {
  TrainData data = {ReadData(graph, arguments.inputs)};
  const std::vector<std::string>& held_out = arguments.train.validation;
  if (!held_out.empty()) data.validation = ReadData(graph, held_out);
  return data;
}

}  // namespace cotangent::cli
