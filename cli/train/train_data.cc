#include "cotangent/cli/train/train_data.h"

#include <algorithm>

#include "cotangent/cli/feeds.h"
#include "cotangent/cli/selection.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/dependencies.h"

namespace cotangent::cli {
namespace {

// The losses, and the new values of the state that a step updates.
std::vector<SDVariable> ResultsOfStep(const Graph& graph) {
  std::vector<SDVariable> results = graph.Losses();
  for (const StateUpdate& update : graph.ir().record().state_updates) {
    results.push_back(graph.ir().Handle(update.value));
  }
  return results;
}

// Such a model has its own way with missing values.
bool LooksForNan(const Graph& graph, const std::vector<SDVariable>& results) {
  const Ir& ir = graph.ir();
  return std::ranges::any_of(NodesBehind(ir, IdsOf(results)), [&](NodeId id) {
    const Node& node = ir.node(id);
    const std::string& op = node.op->name;
    const bool compares_with_itself =
        (op == "equal" || op == "not_equal") && node.inputs[0] == node.inputs[1];
    return op == "is_nan" || op == "is_finite" || compares_with_itself;
  });
}

// An input has rows if its first size is symbolic, or if no input's is. The others, such as a mask,
// go whole into every batch. Inputs that training does not need are left out.
ArrayData ByRows(const std::vector<SDVariable>& needed, const Feeds& feeds) {
  NamedArrays symbolic;
  NamedArrays fixed;
  for (const SDVariable& input : needed) {
    const auto feed = feeds.find(input.name());
    if (feed == feeds.end()) continue;
    (input.rank() > 0 && !input.dim(0).is_constant() ? symbolic : fixed).insert(*feed);
  }
  return !symbolic.empty() ? ArrayData(symbolic, fixed) : ArrayData(fixed.empty() ? feeds : fixed);
}

// A vector is taken for a column and a column for a vector, as people save labels either way.
ArrayData ReadData(const Graph& graph, const std::vector<std::string>& inputs,
                   const FeedOptions& options) {
  if (inputs.empty()) Fail(ErrorCode::kInvalidArgument, "training needs data. Give it with -i.");
  Feeds arrays = ReadFeeds(graph, inputs, options);
  for (auto& [name, array] : arrays) {
    const SDVariable input = graph.Get(name);
    if (array.rank() == 1 && input.rank() == 2 && input.dim(1) == 1) array = array.ExpandDims(1);
    if (array.rank() == 2 && input.rank() == 1 && array.dim(1) == 1) array = array.Squeeze(1);
  }
  return ByRows(*options.needed, arrays);
}

}  // namespace

TrainData ReadTrainData(Graph& graph, const Arguments& arguments) {
  const std::vector<SDVariable> results = ResultsOfStep(graph);
  FeedOptions options = {
      .map_large_files = true,
      .header = arguments.header,
      .needed = InputsBehind(results),
      .table_use = {.learns_names = true, .refuses_missing = !LooksForNan(graph, results)}};
  TrainData data = {ReadData(graph, arguments.inputs, options)};
  options.table_use.learns_names = false;
  const std::vector<std::string>& held_out = arguments.train.validation;
  if (!held_out.empty()) data.validation = ReadData(graph, held_out, options);
  return data;
}

}  // namespace cotangent::cli
