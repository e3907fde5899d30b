// Outside regions a stopped value becomes a constant. Inside a loop it has a value for each step,
// so the loop is run as twins: one on the inputs as they are now, which supplies the stopped
// values, and one on the inputs as they move.
//
// A straight-through value stops too, and moves only by as much as its surrogate does.

#include "cotangent/validation/checks/frozen_stops.h"

#include <algorithm>

#include "cotangent/compiler/rewrite.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/quantization/codes.h"
#include "cotangent/validation/checks/derivatives.h"

namespace cotangent {
namespace {

bool HasStop(const Ir& ir, const Node& node) {
  const auto has_stop = [&](NodeId id) { return HasStop(ir, ir.node(id)); };
  return IsOneOf(node.op->name, {ops::kStopGradient, ops::kStraightThrough}) ||
         std::ranges::any_of(node.regions, [&](RegionId id) {
           return std::ranges::any_of(ir.region(id).nodes, has_stop);
         });
}

// Twins are listed in pairs: the value that stays, and then the one that moves.
Variables Paired(const Variables& still, const Variables& moving) {
  Variables twins;
  for (size_t i = 0; i < still.size(); ++i) twins.insert(twins.end(), {still[i], moving[i]});
  return twins;
}

enum Side : uint8_t { kStill, kMoving };

Variables SideOf(const Variables& twins, Side side) {
  Variables values;
  for (size_t i = side; i < twins.size(); i += 2) values.push_back(twins[i]);
  return values;
}

Variables TwinOutputs(const NodeView& op, const Variables& inputs);

// The results of a region, from twins for all of its node's inputs.
Variables TwinResults(const NodeView& op, int index, const Variables& inputs) {
  Ir& ir = op.ir();
  const Region& region = op.region(index);
  std::array cloners = {Cloner(ir, ir), Cloner(ir, ir)};
  const auto bind = [&](std::span<const ValueId> ids, const Variables& twins) {
    for (const Side side : {kStill, kMoving}) cloners[side].Map(ids, SideOf(twins, side));
  };
  const auto look_up = [&](std::span<const ValueId> ids) {
    return Paired(cloners[kStill].Lookup(ids), cloners[kMoving].Lookup(ids));
  };

  bind(region.parameters, inputs);
  bind(std::span(op.node().inputs).subspan(op.node().operand_count),
       Part(inputs, 2 * op.node().operand_count));
  for (const NodeId id : region.nodes) {
    const Node& node = ir.node(id);
    if (HasStop(ir, node)) {
      bind(node.outputs, TwinOutputs({ir, node}, look_up(node.inputs)));
    } else {
      for (Cloner& cloner : cloners) cloner.CloneNodes({&id, 1});
    }
  }
  return look_up(region.results);
}

Variables TwinOutputs(const NodeView& op, const Variables& inputs) {
  const size_t states = 2 * CarriedCount(op);
  const size_t operands = 2 * op.node().operand_count;
  const auto results = [&](int region, const Variables& arguments) {
    return TwinResults(op, region, Joined(arguments, Part(inputs, arguments.size())));
  };
  if (op.Is(ops::kStopGradient)) return {inputs[kStill], inputs[kStill]};
  if (op.Is(ops::kStraightThrough)) {
    // The op stays, so that its own rules are the ones that are checked.
    const Variables still = SideOf(inputs, kStill);
    const SDVariable surrogate = SideOf(inputs, kMoving)[1];
    return {still[0], StraightThrough(still[0] + (surrogate - still[1]), surrogate)};
  }
  if (op.Is(ops::kCond))
    return Cond(inputs[kStill], [&] { return results(0, {}); }, [&] { return results(1, {}); });
  std::vector<TensorType> types;
  for (const TensorType& type : StateTypes(op)) types.insert(types.end(), 2, type);
  if (op.Is(ops::kWhile)) {
    const Variables last = WhileNode(
        Part(inputs, 0, states),
        [&](const Variables& state) { return SideOf(results(0, state), kStill); },
        [&](const Variables& state) { return results(1, state); }, types);
    return Joined(last, {last.back()});
  }
  if (!op.Is(ops::kScan)) return results(0, {});
  const auto step = [&](const Variables& state, const Variables& elements) {
    const Variables all = results(0, Joined(state, elements));
    return ScanResult{Part(all, 0, states), Part(all, states)};
  };
  return ScanNode(Part(inputs, 0, states), Part(inputs, states, operands - states), step,
                  op.Get<Dim>("length"), op.Get<bool>("reverse"), types);
}

// Replaces each node whose outputs are in `names`. `build` gets the node and its copy.
Graph WithNodesReplaced(const Graph& graph, const std::set<std::string>& names,
                        const std::function<Variables(Graph& copy, const NodeView& original,
                                                      const NodeView& op)>& build) {
  std::map<ValueId, Variables> replacements;
  const auto replace = [&](Graph& copy, const Subgraph& found) {
    const NodeView op = *ProducerOf(found.output);
    const ValueId first = op.output().id();
    if (!replacements.contains(first)) {
      const SDVariable original = graph.ir().Handle(*graph.ir().names().Find(found.output.name()));
      replacements[first] = build(copy, *ProducerOf(original), op);
    }
    return replacements[first][found.output.id() - first];
  };
  return ReplaceSubgraphs(
      graph, {.where = [&](const SDVariable& y) { return names.contains(y.name()); }}, replace);
}

bool GivesStraightThrough(const std::optional<NodeView>& op) {
  return op && PassesStraightThrough(op->descriptor()) && IsFloat(op->output().dtype());
}

void CollectQuantizers(const Ir& ir, const Region& region, std::set<std::string>& names) {
  for (const NodeId id : region.nodes) {
    const NodeView op(ir, ir.node(id));
    for (const RegionId inner : op.node().regions) CollectQuantizers(ir, ir.region(inner), names);
    const bool gives_integers = op.Is(ops::kCast) && !IsFloat(op.output().dtype()) &&
                                GivesStraightThrough(ProducerOf(op.input()));
    if (!gives_integers && (op.Is(ops::kStraightThrough) || !GivesStraightThrough(op))) continue;
    for (const SDVariable& y : op.outputs()) names.insert(y.name());
  }
}

// Lays open the `straight_through` within each quantising op. Codes that become integers are
// stopped, since the least move of a whole number would change what a cast makes of it.
Graph WithQuantizersOpened(Graph graph) {
  std::set<std::string> names;
  CollectQuantizers(graph.ir(), graph.ir().region(kRootRegion), names);
  if (names.empty()) return graph;
  return WithNodesReplaced(graph, names, [](Graph&, const NodeView&, const NodeView& op) {
    return op.Is(ops::kCast) ? Reapply(op, {StopGradient(op.input())})
                             : op.descriptor().decompose(op, op.inputs());
  });
}

}  // namespace

Graph WithStopsFrozen(Graph graph, const TestRequest& request) {
  graph = WithQuantizersOpened(std::move(graph));
  const Ir& ir = graph.ir();
  std::set<std::string> stopped;
  Names needed;
  for (const NodeId id : NodesBehind(ir, IdsOf(Lookup(graph, request.losses)))) {
    const NodeView op(ir, ir.node(id));
    if (!HasStop(ir, op.node())) continue;
    for (const SDVariable& y : op.outputs()) stopped.insert(y.name());
    for (const SDVariable& x : op.inputs()) needed.push_back(x.name());
  }
  if (stopped.empty()) return graph;
  const NamedArrays now = Session(graph, request.On(Device::kReference)).Run(request.feeds, needed);

  const auto freeze = [&](Graph& copy, const NodeView& original, const NodeView& op) {
    Variables still;
    for (const SDVariable& x : original.inputs()) still.push_back(copy.Constant(now.at(x.name())));
    return SideOf(TwinOutputs(op, Paired(still, op.inputs())), kMoving);
  };
  return WithNodesReplaced(graph, stopped, freeze);
}

}  // namespace cotangent
