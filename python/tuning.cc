// Preparing a loaded graph for training: freezing, a loss, adapters and surgery.

#include "bindings.h"
#include "cotangent/graph/ir.h"
#include "cotangent/ops/random/random.h"
#include "cotangent/training/tuning/freezing.h"
#include "cotangent/training/tuning/lora.h"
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
      .def("with_new_head", Reheaded, WithoutGil())
      .def("cut_at", CutAt, WithoutGil());
}

}  // namespace cotangent::python
