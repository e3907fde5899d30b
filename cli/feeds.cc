#include "cotangent/cli/feeds.h"

#include <filesystem>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "cotangent/cli/array_source.h"
#include "cotangent/cli/selection.h"
#include "cotangent/core/message.h"
#include "cotangent/executors/graph_runner.h"
#include "cotangent/graph/ir.h"
#include "cotangent/serialization/array_file.h"
#include "cotangent/serialization/checked_cast.h"
#include "cotangent/serialization/csv/csv.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/numpy/npy.h"

namespace cotangent::cli {
namespace {

bool IsInput(const Graph& graph, std::string_view name) {
  return graph.Has(name) && CanBeFed(graph.ir().value(graph.Get(name).id()));
}

std::string ListInputs(const Graph& graph) {
  return Text("The inputs are ", ListNames(NamesOf(graph.Variables(VariableKind::kPlaceholder))),
              ".");
}

// Returns `read()`, and has its errors name the input.
NDArray FeedFor(const SDVariable& input, absl::FunctionRef<NDArray()> read) try {
  return read();
} catch (const Error& error) {
  throw error.In(Text("the feed for ", Quoted(input.name())));
}

bool IsLargeNpy(const std::string& path) {
  constexpr uintmax_t kLarge = 64 << 20;
  return FormatOf(path) == FileFormat::kNpy && std::filesystem::file_size(path) >= kLarge;
}

NDArray ReadOne(const SDVariable& input, const ArraySource& source, FeedOptions options) {
  if (options.map_large_files && IsLargeNpy(source.path())) return MapNpy(source.path());
  NDArray array = source.ReadOne(input.dtype());
  if (FormatOf(source.path()) != FileFormat::kText) return array;
  NDArray fitted = csv::Fit(array, input.shape());
  if (fitted.rank() == input.rank()) return fitted;
  Fail(ErrorCode::kShapeMismatch, source.path(), ": there is no one way to read its ", array.dim(0),
       " by ", array.dim(1), " table as ", input.type(), ". Give an .npy, which has a shape.");
}

Feeds ReadByName(const Graph& graph, const std::string& path) {
  const FileFormat format = FormatOf(path);
  if (!HoldsNamedArrays(format) && format != FileFormat::kOnnxTensor) {
    Fail(ErrorCode::kInvalidArgument, "say which input ", path, " is for, with -i NAME=", path,
         ". ", ListInputs(graph));
  }
  std::vector<std::string> names;
  Feeds feeds = LoadArrays(path, {.select = [&](std::string_view name) {
                             return IsInput(graph, names.emplace_back(name));
                           }});
  if (feeds.empty() && !names.empty() && !graph.Variables(VariableKind::kPlaceholder).empty()) {
    Fail(ErrorCode::kNotFound, path, ": none of its arrays ", ListNames(names),
         " is named for an input. ", ListInputs(graph), " Pair them with -i NAME=", path,
         names.size() > 1 ? ":KEY." : ".");
  }
  for (auto& [name, array] : feeds) {
    const SDVariable input = graph.Get(name);
    array = FeedFor(input, [&] { return CheckedCast(array, input.dtype()); });
  }
  return feeds;
}

// Both a name and a path may hold '=', so the graph's inputs decide where the name ends.
Feeds ReadArgument(const Graph& graph, const std::string& argument, FeedOptions options) {
  const size_t first = argument.find('=');
  for (size_t end = first; end != std::string::npos; end = argument.find('=', end + 1)) {
    const std::string name = argument.substr(0, end);
    if (!IsInput(graph, name)) continue;
    const SDVariable input = graph.Get(name);
    const ArraySource source(argument.substr(end + 1));
    return {{name, FeedFor(input, [&] { return ReadOne(input, source, options); })}};
  }
  if (std::error_code ignored;
      first != std::string::npos && !std::filesystem::exists(argument, ignored)) {
    Fail(ErrorCode::kNotFound, "the model has no input named ", Quoted(argument.substr(0, first)),
         ". ", ListInputs(graph));
  }
  return ReadByName(graph, argument);
}

}  // namespace

Feeds ReadFeeds(const Graph& graph, const std::vector<std::string>& inputs, FeedOptions options) {
  Feeds feeds;
  for (const std::string& input : inputs) {
    for (const auto& [name, array] : ReadArgument(graph, input, options)) {
      feeds.insert_or_assign(name, array);
    }
  }
  return feeds;
}

}  // namespace cotangent::cli
