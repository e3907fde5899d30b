#include "cotangent/validation/checks/culprit.h"

#include <algorithm>
#include <set>
#include <utility>

#include "cotangent/core/error.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/validation/checks/derivatives.h"

namespace cotangent {
namespace {

using ArraysById = std::map<ValueId, NDArray>;

// What a run of a graph gave the inputs and the symbols of some of its nodes.
struct Snapshot {
  ArraysById arrays;
  Binding sizes;
};

Snapshot TakeSnapshot(const Graph& original, const TestRequest& request,
                      std::span<const NodeId> nodes) {
  const Graph graph(CloneGraph(original.ir(), {.share_variables = true}));
  std::set<ValueId> ids;
  SymbolSet names;
  for (const NodeId id : nodes) {
    const Node& node = original.ir().node(id);
    ids.insert(node.inputs.begin(), node.inputs.end());
    CollectFreeSymbols(original.ir(), node, names);
  }
  Variables wanted;
  for (const ValueId id : ids) wanted.push_back(graph.Get(original.ir().value(id).name));
  for (const std::string& name : names) {
    // Value symbols have other names in the copy, so they are read from their sources.
    const ValueId source = original.ir().FindSymbol(name)->value;
    wanted.push_back(IsValueSymbol(name)
                         ? graph.Get(original.ir().value(source).name)
                         : DimValues(graph.ir(), {Dim::Symbol(name)}, DataType::kInt64));
  }

  const std::vector<NDArray> values =
      Session(graph, request.On(Device::kReference)).Eval(request.feeds, wanted);
  Snapshot snapshot;
  auto next = values.begin();
  for (const ValueId id : ids) snapshot.arrays.emplace(id, *next++);
  for (const std::string& name : names) {
    const int index = IsValueSymbol(name) ? original.ir().FindSymbol(name)->index : 0;
    const NDArray& source = *next++;
    snapshot.sizes.emplace(name,
                           IsOwnSize(name) ? source.dim(index) : source.ToVector<int64_t>()[index]);
  }
  return snapshot;
}

// Some nodes in a graph of their own, whose placeholders are fed `given`. The gradients of those
// that are `varied` are checked.
Culprit Isolate(const Ir& ir, std::span<const NodeId> nodes, std::span<const ValueId> results,
                const ArraysById& given, const std::set<ValueId>& varied, const Binding& sizes,
                const TestMethod& method) {
  Culprit alone{.request = {method}};
  Cloner cloner(ir, alone.graph.ir(), sizes);
  for (const auto& [id, array] : given) {
    const std::string& name = ir.value(id).name;
    cloner.Map(id, alone.graph.Placeholder(name, array.dtype(), ToDims(array.shape())).id());
    alone.request.feeds.emplace(name, array);
    if (IsFloat(array.dtype()) && varied.contains(id)) alone.request.inputs.push_back(name);
  }
  cloner.CloneNodes(nodes);
  for (const SDVariable& y : cloner.Lookup(results)) {
    alone.request.results.push_back(y.name());
    if (IsFloat(y.dtype())) alone.request.losses.push_back(y.name());
  }
  if (alone.request.losses.empty() || alone.request.inputs.empty()) alone.request.order = 0;
  return alone;
}

class Search {
 public:
  Search(const TestMethod& method, const Trial& fails) : method_(method), fails_(fails) {}

  std::optional<Culprit> Among(const Graph& graph, const TestRequest& request, const Names& from,
                               const Names& to) const {
    const Ir& ir = graph.ir();
    const std::vector<ValueId> starts = IdsOf(Lookup(graph, from));
    std::set<ValueId> varied(starts.begin(), starts.end());
    const std::vector<NodeId> nodes = Suspects(graph, to, varied);
    const Snapshot snapshot = TakeSnapshot(graph, request, nodes);
    for (const NodeId id : nodes) {
      const NodeView op(ir, ir.node(id));
      ArraysById given;
      for (const ValueId input : op.node().inputs) given.emplace(input, snapshot.arrays.at(input));
      Culprit alone =
          Isolate(ir, {&id, 1}, op.UnsavedOutputs(), given, varied, snapshot.sizes, method_);
      if (!Fails(alone)) continue;
      if (std::optional<Culprit> inner = InBody(op, snapshot, varied)) return inner;
      alone.name = op.output().name();
      alone.label = ir.Label(op.node());
      return alone;
    }
    return std::nullopt;
  }

 private:
  // The nodes behind `to`; for a gradient, those that also depend on the values in `reached`, which
  // their outputs join, and backwards.
  std::vector<NodeId> Suspects(const Graph& graph, const Names& to,
                               std::set<ValueId>& reached) const {
    const Ir& ir = graph.ir();
    std::vector<NodeId> nodes = NodesBehind(ir, IdsOf(Lookup(graph, to)));
    if (method_.order == 0) return nodes;
    std::vector<NodeId> suspects;
    for (const NodeId id : nodes) {
      const Node& node = ir.node(id);
      if (std::ranges::none_of(node.inputs, [&](ValueId input) { return reached.contains(input); }))
        continue;
      reached.insert(node.outputs.begin(), node.outputs.end());
      suspects.push_back(id);
    }
    std::ranges::reverse(suspects);
    return suspects;
  }

  // A node that cannot be checked alone, as when only some of its inputs have a gradient, is let
  // be.
  bool Fails(const Culprit& alone) const try {
    return fails_(alone.graph, alone.request);
  } catch (const Error&) {
    return false;
  }

  // At the values of the branch that is taken, or of a loop's first step.
  std::optional<Culprit> InBody(const NodeView& op, const Snapshot& snapshot,
                                std::set<ValueId> varied) const {
    if (op.node().regions.empty()) return std::nullopt;
    const auto input = [&](size_t i) { return snapshot.arrays.at(op.node().inputs[i]); };
    const bool first_branch = op.Is(ops::kCond) && input(0).Item<bool>();
    const Region& body = op.region(first_branch ? 0 : op.descriptor().regions - 1);
    ArraysById given;
    for (const ValueId capture : body.captures) given.emplace(capture, snapshot.arrays.at(capture));
    for (size_t i = 0; i < body.parameters.size(); ++i) {
      if (std::cmp_less(i, CarriedCount(op)) || varied.contains(op.node().inputs[i]))
        varied.insert(body.parameters[i]);
      const bool is_sequence = input(i).rank() > op.ir().value(body.parameters[i]).type.rank();
      if (is_sequence && input(i).dim(0) == 0) return std::nullopt;
      given.emplace(body.parameters[i],
                    is_sequence ? input(i).At(op.Get<bool>("reverse") ? -1 : 0) : input(i));
    }
    const Culprit step =
        Isolate(op.ir(), body.nodes, body.results, given, varied, snapshot.sizes, method_);
    return Among(step.graph, step.request, step.request.inputs, step.request.results);
  }

  const TestMethod& method_;
  const Trial& fails_;
};

}  // namespace

std::optional<Culprit> FindCulprit(const Graph& graph, const TestRequest& request,
                                   const Finding& fault, const TestMethod& method,
                                   const Trial& fails) {
  const Names subject = {fault.variable};
  return Search(method, fails)
      .Among(graph, request, subject, fault.order == 0 ? subject : request.losses);
}

}  // namespace cotangent
