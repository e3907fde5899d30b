// Outside regions a stopped value becomes a constant. Inside a loop it has a value for each step,
// so the loop is run as twins: one on the inputs as they are now, which supplies the stopped
// values, and one on the inputs as they move.

#include "cotangent/validation/checks/frozen_stops.h"

#include <algorithm>

#include "cotangent/compiler/rewrite.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/validation/checks/derivatives.h"

namespace cotangent {
namespace {

bool HasStop(const Ir& ir, const Node& node) {
  const auto has_stop = [&](NodeId id) { return HasStop(ir, ir.node(id)); };
  return node.op->name == ops::kStopGradient || std::ranges::any_of(node.regions, [&](RegionId id) {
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

}  // namespace

Graph WithStopsFrozen(Graph graph, const TestRequest& request) {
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

  std::map<NodeId, Variables> replacements;
  const auto replace = [&](Graph& copy, const Subgraph& found) {
    const NodeId producer = copy.ir().value(found.output.id()).producer;
    const NodeView op(copy.ir(), copy.ir().node(producer));
    if (!replacements.contains(producer)) {
      Variables still;
      for (const SDVariable& x : graph.Get(found.output.name()).inputs())
        still.push_back(copy.Constant(now.at(x.name())));
      replacements[producer] = SideOf(TwinOutputs(op, Paired(still, op.inputs())), kMoving);
    }
    return replacements[producer][found.output.id() - op.output().id()];
  };
  return ReplaceSubgraphs(
      graph, {.where = [&](const SDVariable& y) { return stopped.contains(y.name()); }}, replace);
}

}  // namespace cotangent
