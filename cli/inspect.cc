#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "cotangent/cli/commands.h"
#include "cotangent/cli/model.h"
#include "cotangent/cli/module_table.h"
#include "cotangent/cli/module_tree.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/page/page.h"
#include "cotangent/core/message.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/serialization/files/atomic_file.h"

namespace cotangent::cli {
namespace {

constexpr size_t kUsualTerminal = 80;
constexpr size_t kNarrowestTerminal = 50;

// Why an importer has it train or not. Empty for a graph that was built in code.
std::string ReasonFor(const SDVariable& x) {
  return x.ir().value(x.id()).Annotation<std::string>("training/reason").value_or("");
}

bool IsDoubtful(const SDVariable& x) {
  return x.ir().value(x.id()).Annotation<bool>("training/doubtful").value_or(false);
}

// A reason may quote names from a file, so its control characters are spelt out.
std::string RemarkOn(const SDVariable& x) {
  const std::string quoted = Quoted(ReasonFor(x));
  return (IsDoubtful(x) ? "doubtful: " : "") + quoted.substr(1, quoted.size() - 2);
}

// A size is a number, or the text of its expression.
Json Describe(const std::vector<SDVariable>& variables) {
  Json list = Json::array();
  for (const SDVariable& x : variables) {
    Json shape = Json::array();
    for (const Dim& size : x.shape()) {
      shape.push_back(size.is_constant() ? Json(size.value()) : Json(Text(size)));
    }
    list.push_back({{"name", x.name()}, {"dtype", NameOf(x.dtype())}, {"shape", shape}});
    if (!x.ir().record().paths.Of(x.id()).empty()) list.back()["path"] = x.path();
    if (x.kind() == VariableKind::kVariable) list.back()["trainable"] = x.trainable();
    if (const std::string reason = ReasonFor(x); !reason.empty()) {
      list.back()["reason"] = reason;
      list.back()["doubtful"] = IsDoubtful(x);
    }
    if (x.ir().value(x.id()).annotations.contains(kOptionalInput)) list.back()["can_be_fed"] = true;
  }
  return list;
}

// Each comes before those within it.
void ListModules(const ModuleNode& parent, Json& list) {
  for (const ModuleNode& module : parent.children) {
    list.push_back({{"path", module.path},
                    {"parameters", module.parameters},
                    {"trainable_parameters", module.trainable}});
    if (!module.class_name.empty()) list.back()["class"] = module.class_name;
    if (module.output.valid()) list.back()["output"] = module.output.name();
    ListModules(module, list);
  }
}

void CountOps(const Ir& ir, RegionId region, std::map<std::string, int64_t>& counts) {
  for (const NodeId id : ir.region(region).nodes) {
    ++counts[ir.node(id).op->name];
    for (const RegionId inner : ir.node(id).regions) CountOps(ir, inner, counts);
  }
}

Json Describe(const Graph& graph) {
  std::map<std::string, int64_t> ops;
  CountOps(graph.ir(), kRootRegion, ops);
  int64_t parameters = 0;
  for (const SDVariable& x : graph.TrainableVariables()) {
    parameters += ElementCount(ToShape(x.shape()));
  }
  Json training;
  if (const auto& config = graph.ir().record().training) {
    training = {{"updater", config->updater}, {"steps", config->steps_taken.Item<int64_t>()}};
  }
  Json modules = Json::array();
  ListModules(ModuleTree(graph), modules);
  return {{"inputs", Describe(graph.Variables(VariableKind::kPlaceholder))},
          {"outputs", Describe(graph.Outputs())},
          {"losses", Describe(graph.Losses())},
          {"variables", Describe(graph.Variables(VariableKind::kVariable))},
          {"constants", Describe(graph.Variables(VariableKind::kConstant))},
          {"trainable_parameters", parameters},
          {"modules", modules},
          {"metadata", graph.metadata()},
          {"ops", ops},
          {"training", training}};
}

// With its name in the file, if that is another.
std::string TitleOf(const SDVariable& x) {
  return x.path() == x.name() ? x.name() : Text(x.path(), " (", x.name(), ')');
}

// Last in the listing, since the table of a large graph scrolls all before it out of sight.
void ListWeights(const Graph& graph) {
  std::vector<SDVariable> weights = graph.Variables(VariableKind::kVariable);
  std::erase_if(weights, [](const SDVariable& x) { return x.name() == kRandomState; });
  size_t width = 0;
  size_t type_width = 0;
  for (const SDVariable& x : weights) {
    width = std::max(width, TitleOf(x).size());
    type_width = std::max(type_width, Text(x.type()).size());
  }
  for (const bool trainable : {true, false}) {
    std::string lines;
    int64_t count = 0;
    int64_t elements = 0;
    for (const SDVariable& x : weights) {
      if (x.trainable() != trainable) continue;
      const std::string remark = RemarkOn(x);
      absl::StrAppendFormat(&lines, "  %-*s  %-*s%s\n", width, TitleOf(x),
                            remark.empty() ? 0 : type_width + 2, Text(x.type()), remark);
      ++count;
      elements += ElementCount(ToShape(x.shape()));
    }
    if (count == 0) continue;
    std::cout << (trainable ? "\ntrainable" : "\nfrozen") << " weights: " << count << ", with "
              << elements << " elements\n"
              << lines;
  }
}

// Nothing unless the output goes to a terminal.
std::optional<size_t> TerminalWidth() {
  winsize size = {};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return size.ws_col < kNarrowestTerminal ? kUsualTerminal : size.ws_col;
}

void WritePage(const Graph& graph, const std::filesystem::path& model, const std::string& path) {
  WriteAtomically(path, [&](ByteSink sink) { sink(RenderPage(graph, model.filename().string())); });
}

}  // namespace

ExitStatus Inspect(const Arguments& arguments) {
  const Graph graph = LoadModel(arguments);
  if (arguments.html) WritePage(graph, arguments.model, *arguments.html);
  if (arguments.json) {
    PrintJson(Describe(graph));
    return ExitStatus::kDone;
  }
  const std::optional<size_t> terminal = TerminalWidth();
  std::cout << ModuleTable(graph, terminal.value_or(kUsualTerminal));
  if (terminal && !arguments.all) {
    std::cout << "--all also lists every value and every weight.\n";
  } else {
    std::cout << '\n';
    if (const auto& config = graph.ir().record().training) {
      std::cout << "training: " << config->steps_taken.Item<int64_t>() << " steps of "
                << config->updater << '(' << ToString(config->settings) << ")\n";
    }
    std::cout << graph.Summary();
    ListWeights(graph);
  }
  if (const auto doubtful =
          std::ranges::count_if(graph.Variables(VariableKind::kVariable), IsDoubtful))
    std::cout << "\ndoubtful choices: " << doubtful << ". --freeze and --unfreeze settle them.\n";
  if (arguments.html) std::cout << "\nwrote " << *arguments.html << '\n';
  return ExitStatus::kDone;
}

}  // namespace cotangent::cli
