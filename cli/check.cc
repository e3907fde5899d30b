#include <iostream>
#include <nlohmann/json.hpp>

#include "cotangent/cli/commands.h"
#include "cotangent/cli/feeds.h"
#include "cotangent/cli/model.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/selection.h"
#include "cotangent/core/message.h"
#include "cotangent/core/parallel.h"
#include "cotangent/executors/padding_runner.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/ir.h"
#include "cotangent/validation/junit.h"
#include "cotangent/validation/op_validation.h"

namespace cotangent::cli {
namespace {

// The sizes that the feeds give to symbols. Another first axis is taken for the same batch as that
// of a feed, and the rest are 3: small, and too large to broadcast.
Binding ChooseSizes(const std::vector<SDVariable>& placeholders, const Feeds& feeds) {
  Binding sizes;
  std::optional<int64_t> batch;
  for (const SDVariable& x : placeholders) {
    const auto feed = feeds.find(x.name());
    if (feed == feeds.end() || feed->second.rank() != x.rank()) continue;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const auto symbol = SymbolName(x.dim(axis));
      if (symbol) sizes.emplace(*symbol, feed->second.dim(axis));
      if (symbol && axis == 0 && !batch) batch = feed->second.dim(0);
    }
  }
  for (const SDVariable& x : placeholders) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (const auto symbol = SymbolName(x.dim(axis)))
        sizes.emplace(*symbol, axis == 0 ? batch.value_or(3) : 3);
    }
  }
  return sizes;
}

// Values that most graphs accept: floats that suit a logarithm or a probability, integers that suit
// a label or an index, and for a lone integer, which is often a count, one that makes a loop
// repeat.
NDArray RandomFeed(const Shape& shape, DataType dtype, uint64_t seed) {
  if (dtype == DataType::kString) return NDArray::Zeros(shape, dtype);
  if (IsFloat(dtype)) return NDArray::RandomUniform(shape, seed, {0.1, 0.9}, dtype);
  if (IsInteger(dtype) && shape.empty()) return NDArray::Full(shape, 2, dtype);
  return NDArray::RandomUniform(shape, seed, {0, 2}, DataType::kInt64).Cast(dtype);
}

// Returns the names of those that it added.
std::vector<std::string> AddRandomFeeds(const Graph& graph, uint64_t seed, Feeds& feeds) {
  std::vector<std::string> added;
  // An input without a stated rank gets a matrix. The checks work on feeds that are padded.
  const std::vector<UnrankedInput> unranked = UnrankedInputs(graph.ir());
  for (const UnrankedInput& input : unranked) {
    if (feeds.contains(input.padded.name())) continue;
    feeds[added.emplace_back(input.padded.name())] =
        RandomFeed({3, 3}, input.padded.dtype(), seed++);
  }
  feeds = PadFeeds(unranked, std::move(feeds));
  const std::vector<SDVariable> placeholders = graph.Variables(VariableKind::kPlaceholder);
  const Binding sizes = ChooseSizes(placeholders, feeds);
  for (const SDVariable& x : placeholders) {
    if (feeds.contains(x.name())) continue;
    feeds[x.name()] = RandomFeed(ToShape(Substitute(x.shape(), sizes)), x.dtype(), seed++);
    added.push_back(x.name());
  }
  return added;
}

std::vector<SDVariable> FrozenWeights(const Graph& graph) {
  std::vector<SDVariable> weights = graph.Variables(VariableKind::kVariable);
  std::erase_if(weights, [](const SDVariable& x) { return x.trainable() || !IsFloat(x.dtype()); });
  return weights;
}

Json ToJson(const ValidationReport& report, const std::vector<std::string>& invented) {
  Json findings = Json::array();
  for (const Finding& finding : report.findings) {
    findings.push_back({{"kind", NameOf(finding.kind)},
                        {"variable", finding.variable},
                        {"is_fault", finding.is_fault()},
                        {"message", Text(finding)}});
  }
  return {{"ok", report.ok()},
          {"gradients_checked", report.gradients_checked},
          {"projections_checked", report.projections_checked},
          {"holds_stopped_values", report.holds_stopped_values},
          {"straight_through_ops", report.straight_through_ops},
          {"findings", findings},
          {"node", report.node},
          {"random_feeds", invented},
          {"summary", Text(report)}};
}

void Print(const ValidationReport& report, const std::vector<std::string>& invented,
           const std::string& reproducer) {
  if (!invented.empty()) std::cout << "random feeds for " << Bracketed(invented) << '\n';
  std::cout << report << '\n';
  if (report.reproducer.empty()) return;
  std::cout << (reproducer.empty() ? "--reproducer FILE writes a C++ program that shows this"
                                   : reproducer + " is a C++ program that shows this")
            << '\n';
}

ExitStatus CheckTheC(const Graph& graph, const Arguments& arguments) {
  Feeds feeds = ReadFeeds(graph, arguments.inputs, {.header = arguments.header});
  const std::vector<std::string> invented = AddRandomFeeds(graph, arguments.seed, feeds);
  if (!invented.empty() && !arguments.json)
    std::cout << "random feeds for " << Bracketed(invented) << '\n';
  return CheckAsC(graph, feeds, arguments) ? ExitStatus::kDone : ExitStatus::kCheckFailed;
}

}  // namespace

ExitStatus Check(const Arguments& arguments) {
  const Graph graph = LoadModel(arguments);
  if (arguments.c.checks) return CheckTheC(graph, arguments);
  TestCase test(graph);
  for (const SDVariable& loss : ChooseLosses(graph, arguments.loss)) test.CheckGradientsOf(loss);
  if (!arguments.wrt.empty()) test.WithRespectTo(Lookup(graph, arguments.wrt));
  if (arguments.wrt.empty() && !arguments.freezings.empty()) test.Except(FrozenWeights(graph));
  test.UpToOrder(arguments.order);
  if (arguments.elements) test.MaxElementsPerVariable(*arguments.elements);
  if (arguments.directions) test.ByProjection(*arguments.directions);
  if (arguments.session.training) test.InTraining(*arguments.session.training);
  if (arguments.session.device == Device::kReference) test.Skip(TestCase::Stage::kTunedExecutor);
  if (arguments.session.device == Device::kCuda) test.On(Device::kCuda);

  Feeds feeds = ReadFeeds(graph, arguments.inputs, {.header = arguments.header});
  const std::vector<std::string> invented = AddRandomFeeds(graph, arguments.seed, feeds);
  const ScopedThreadCount threads(arguments.session.threads);
  ValidationReport report;
  try {
    report = OpValidation::Validate(test.Feed(feeds).Seed(arguments.seed));
  } catch (const Error& error) {
    if (invented.empty()) throw;
    Fail(error.code(), error.what(), "\nThe feeds for ", Bracketed(invented),
         " were random: give real ones with -i.");
  }
  WriteText(ToJUnitXml(report, arguments.model), arguments.junit);
  if (!report.reproducer.empty()) WriteText(report.reproducer, arguments.reproducer);
  if (arguments.json) {
    PrintJson(ToJson(report, invented));
  } else {
    Print(report, invented, arguments.reproducer);
  }
  return report.ok() ? ExitStatus::kDone : ExitStatus::kCheckFailed;
}

}  // namespace cotangent::cli
