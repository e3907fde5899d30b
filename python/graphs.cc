// Loading, running, differentiating and checking. Variables go by name.

#include <algorithm>
#include <shared_mutex>

#include "bindings.h"
#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/serialization/arrays/checked_cast.h"
#include "cotangent/validation/op_validation.h"

namespace cotangent::python {
namespace {

using Names = std::vector<std::string>;

auto TypeOfVariable(const Graph& graph, std::string_view name) {
  const SDVariable x = graph.Get(name);
  std::vector<std::variant<int64_t, std::string>> shape;
  for (const Dim& size : x.shape())
    size.is_constant() ? shape.emplace_back(size.value()) : shape.emplace_back(Text(size));
  return std::pair(NameOf(x.dtype()), shape);
}

// On a copy that shares the weights, so that the user's graph gains no nodes.
std::pair<Graph, Names> WithGradients(const Graph& graph, const Names& losses, const Names& wrt) {
  Graph copy(CloneGraph(graph.ir(), {.share_variables = true}));
  const Variables outputs = Lookup(copy, losses);
  Variables ones(outputs.size());
  std::ranges::transform(outputs, ones.begin(), [](const SDVariable& x) { return OnesLike(x); });
  const Names gradients = NamesOf(Vjp(outputs, ones, Lookup(copy, wrt)));
  return {std::move(copy), gradients};
}

std::pair<bool, std::string> CheckGradients(const Graph& graph, const Feeds& feeds,
                                            const Names& losses, const std::optional<Names>& wrt,
                                            int order, std::string_view device) {
  TestCase test(graph);
  test.Feed(Conformed(graph, feeds)).UpToOrder(order).On(ParseDevice(device));
  for (const SDVariable& loss : Lookup(graph, losses)) test.CheckGradientsOf(loss);
  if (wrt) test.WithRespectTo(Lookup(graph, *wrt));
  const ValidationReport report = OpValidation::Validate(test);
  return {report.ok(), Text(report)};
}

// A variable's own memory. Whoever writes to it then calls `Written`, which renews what was derived
// from it: packed weights, and the GPU's copy.
NDArray MemoryOf(const Graph& graph, std::string_view name) {
  const SDVariable x = graph.Get(name);
  if (x.kind() != VariableKind::kVariable) {
    Fail(ErrorCode::kInvalidArgument, "only a variable can be edited, and the kind of ",
         Quoted(name), " is ", NameOf(x.kind()), ".");
  }
  const std::shared_lock lock(graph.ir().weights().mutex());
  const NDArray& array = *graph.ir().value(x.id()).array;
  graph.ir().weights().device_copies().BringToHost(array);
  return array;
}

void Written(const Graph& graph, const NDArray& memory) {
  const std::unique_lock lock(graph.ir().weights().mutex());
  graph.ir().weights().device_copies().WrittenOnHost(memory);
}

// A copy that shares the weights, and whose random state is fed. So each call can have a seed of
// its own, on any thread, and the state that training draws from stays as it is.
Graph WithFedRandomState(const Ir& ir) {
  const std::shared_ptr<Ir> copy = Ir::Create();
  copy->ShareWeightsOf(ir);
  Cloner cloner(ir, *copy, {}, {.share_variables = true});
  const std::shared_lock lock(ir.weights().mutex());
  for (const ValueId id : ir.sources()) {
    const Value& source = ir.value(id);
    if (source.name == kRandomState) {
      cloner.Map(id, copy->AddSource({source.name, source.type, VariableKind::kPlaceholder}).id());
    } else {
      cloner.CloneSource(id);
    }
  }
  cloner.CloneNodes(ir.region(kRootRegion));
  CloneImportRecord(ir, *copy, [&](ValueId id) { return cloner.Find(id); });
  return Graph(copy);
}

class GraphSession {
 public:
  GraphSession(const Graph& graph, std::string_view device, int threads, bool training, bool seeded)
      : feeds_state_(seeded && graph.Has(kRandomState)),
        graph_(feeds_state_ ? WithFedRandomState(graph.ir())
                            : Graph(graph.ir().shared_from_this())),
        session_(graph_,
                 {.device = ParseDevice(device), .threads = threads, .training = training}) {}

  std::vector<NDArray> Run(Feeds feeds, const Names& outputs, uint64_t seed) const {
    if (feeds_state_) feeds[std::string(kRandomState)] = NDArray::From<uint64_t>({2}, {seed, 0});
    return session_.Eval(Conformed(graph_, std::move(feeds)), Lookup(graph_, outputs));
  }

 private:
  bool feeds_state_;
  Graph graph_;
  Session session_;
};

}  // namespace

Feeds Conformed(const Graph& graph, Feeds feeds) {
  for (auto& [name, array] : feeds) {
    const DataType dtype = graph.Get(name).dtype();
    try {
      array = CheckedCast(array, dtype);
    } catch (const Error& error) {
      throw error.In(Text("the array for ", Quoted(name)));
    }
  }
  return feeds;
}

void BindGraphs(nb::module_& module) {
  nb::class_<Graph> graph(module, "Graph");
  BindFiles(graph);
  BindTuning(graph);
  graph.def("summary", &Graph::Summary)
      .def("inputs",
           [](const Graph& g) { return NamesOf(g.Variables(VariableKind::kPlaceholder)); })
      .def("outputs", [](const Graph& g) { return NamesOf(g.Outputs()); })
      .def("losses", [](const Graph& g) { return NamesOf(g.Losses()); })
      .def("weights", [](const Graph& g) { return NamesOf(g.TrainableVariables()); })
      .def("runs_in_training_mode",
           [](const Graph& g) { return g.ir().record().RunsInTrainingMode(); })
      .def("type_of", TypeOfVariable)
      .def(
          "get", [](const Graph& g, std::string_view name) { return g.Get(name).value(); },
          WithoutGil())
      .def(
          "set",
          [](const Graph& g, const std::string& name, const NDArray& value) {
            g.Get(name).SetValue(Conformed(g, {{name, value}}).at(name));
          },
          WithoutGil())
      .def("memory_of", MemoryOf, WithoutGil())
      .def("written", Written, WithoutGil())
      .def("with_gradients", WithGradients)
      .def("check", CheckGradients, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           WithoutGil());

  nb::class_<GraphSession>(module, "Session")
      .def(nb::init<const Graph&, std::string_view, int, bool, bool>())
      .def("run", &GraphSession::Run, WithoutGil());
}

}  // namespace cotangent::python
