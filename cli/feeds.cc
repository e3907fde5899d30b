#include "cotangent/cli/feeds.h"

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "cotangent/cli/array_source.h"
#include "cotangent/cli/selection.h"
#include "cotangent/core/message.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/graph/ir.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/arrays/checked_cast.h"
#include "cotangent/serialization/arrays/numpy/npy.h"
#include "cotangent/serialization/file_format.h"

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

class FeedReader {
 public:
  FeedReader(const Graph& graph, const FeedOptions& options)
      : graph_(graph),
        options_(options),
        needed_(options.needed.value_or(graph.Variables(VariableKind::kPlaceholder))) {}

  // Both a name and a path may hold '=', so the graph's inputs decide where the name ends.
  Feeds Read(const std::string& argument) {
    const size_t first = argument.find('=');
    for (size_t end = first; end != std::string::npos; end = argument.find('=', end + 1)) {
      const std::string name = argument.substr(0, end);
      if (!IsInput(graph_, name)) continue;
      const SDVariable input = graph_.Get(name);
      const ArraySource source(argument.substr(end + 1));
      return {{name, FeedFor(input, [&] { return ReadOne(input, source); })}};
    }
    const ArraySource source(argument);
    if (std::error_code ignored;
        first != std::string::npos && !std::filesystem::exists(source.path(), ignored)) {
      Fail(ErrorCode::kNotFound, "the model has no input named ", Quoted(argument.substr(0, first)),
           ". ", ListInputs(graph_));
    }
    return source.IsTable() ? ShareTable(source, argument) : ReadByName(graph_, argument);
  }

 private:
  NDArray ReadOne(const SDVariable& input, const ArraySource& source) {
    if (options_.map_large_files && IsLargeNpy(source.path())) return MapNpy(source.path());
    if (!source.IsTable()) return source.ReadOne(input.dtype());
    const csv::Table& table = TableOf(source);
    const bool is_needed = std::ranges::count(needed_, input.id(), &SDVariable::id) > 0;
    try {
      return ReadColumns(table, ChooseColumns(table, source.ColumnList(table), input), input,
                         is_needed ? options_.table_use : TableUse());
    } catch (const Error& error) {
      throw error.In(source.path());
    }
  }

  Feeds ShareTable(const ArraySource& source, const std::string& argument) {
    if (needed_.size() == 1) {
      return {
          {needed_[0].name(), FeedFor(needed_[0], [&] { return ReadOne(needed_[0], source); })}};
    }
    const csv::Table& table = TableOf(source);
    Feeds feeds;
    try {
      for (const auto& share :
           ShareColumns(table, source.path() == argument ? needed_ : Variables())) {
        const SDVariable& input = share.first;
        feeds[input.name()] = FeedFor(
            input, [&] { return ReadColumns(table, share.second, input, options_.table_use); });
      }
    } catch (const Error& error) {
      throw error.In(source.path());
    }
    if (!feeds.empty()) return feeds;
    Fail(ErrorCode::kInvalidArgument, "say which input ", argument,
         " is for, with -i NAME=", argument, ", or which columns are, with -i NAME=", source.path(),
         ":a,b. ", ListInputs(graph_));
  }

  // Features and labels often come from one file, which is then read once.
  const csv::Table& TableOf(const ArraySource& source) {
    if (!table_ || table_path_ != source.path()) {
      table_.reset();
      table_ = source.ReadTable(options_.header);
      table_path_ = source.path();
    }
    return *table_;
  }

  const Graph& graph_;
  const FeedOptions& options_;
  std::vector<SDVariable> needed_;
  std::optional<csv::Table> table_;
  std::string table_path_;
};

}  // namespace

Feeds ReadFeeds(const Graph& graph, const std::vector<std::string>& inputs,
                const FeedOptions& options) {
  FeedReader reader(graph, options);
  Feeds feeds;
  for (const std::string& input : inputs) {
    for (const auto& [name, array] : reader.Read(input)) feeds.insert_or_assign(name, array);
  }
  return feeds;
}

}  // namespace cotangent::cli
