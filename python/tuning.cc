// Preparing a loaded graph for training: freezing, a loss, adapters and surgery.

#include "bindings.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/ops/random/random.h"
#include "cotangent/training/tuning/freezing.h"
#include "cotangent/training/tuning/lora.h"
#include "cotangent/training/tuning/narrowing.h"
#include "cotangent/training/tuning/standard_loss.h"
#include "cotangent/training/tuning/surgery.h"

namespace cotangent::python {
namespace {

using Names = std::vector<std::string>;

std::string AddLoss(Graph& graph, const std::string& kind, const std::string& output,
                    const std::string& label) {
  const SDVariable loss = AddStandardLoss(graph, kind, graph.Get(output), label);
  graph.SetLosses({loss});
  return loss.name();
}

Graph Adapted(const Graph& graph, int64_t rank, const Names& weights, double alpha, double dropout,
              const Names& also_train, uint64_t seed) {
  return WithLora(graph, {rank, weights, alpha, dropout, also_train, seed});
}

Graph Reheaded(const Graph& graph, int64_t outputs, const std::string& head, uint64_t seed) {
  return WithNewHead(graph, outputs, {head, seed});
}

auto Narrower(const Graph& graph, std::string_view dtype, const Feeds& feeds,
              std::optional<int64_t> block_size, const Names& except, bool weights_only,
              bool trainable, int64_t batch_size) {
  Narrowed result = Narrow(graph, {.type = ParseNarrowType(dtype),
                                   .block_size = block_size,
                                   .except = except,
                                   .feeds = feeds,
                                   .weights_only = weights_only,
                                   .batch_size = batch_size,
                                   .trainable = trainable});
  const NarrowReport& report = result.report;
  std::map<std::string, std::pair<double, double>> errors;
  for (const auto& [name, absolute, relative] : report.changes) errors[name] = {absolute, relative};
  return std::pair(std::move(result.graph),
                   std::tuple(report.bytes_before, report.bytes_after, errors, Text(report)));
}

}  // namespace

void BindTuning(nb::class_<Graph>& graph) {
  graph
      .def("match",
           [](const Graph& g, std::string_view pattern) { return NamesOf(g.Match(pattern)); })
      .def("path_of", [](const Graph& g, std::string_view name) { return g.Get(name).path(); })
      .def("set_frozen", [](const Graph& g, std::string_view pattern,
                            bool frozen) { return NamesOf(SetFrozen(g, pattern, frozen)); })
      .def("set_seed", SetRandomSeed, WithoutGil())
      .def("add_loss", AddLoss)
      .def("with_lora", Adapted, WithoutGil())
      .def("merge_lora", MergeLora, WithoutGil())
      .def("narrow", Narrower, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg(), WithoutGil())
      .def("with_new_head", Reheaded, WithoutGil())
      .def("cut_at", CutAt, WithoutGil());
}

}  // namespace cotangent::python
