#include "cotangent/ops/control/loops.h"

#include <algorithm>
#include <unordered_set>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/region_rules.h"

namespace cotangent {

int CarriedCount(const NodeView& op) {
  if (op.Is(ops::kWhile)) return op.node().operand_count;
  return op.Is(ops::kScan) ? static_cast<int>(op.Get<int64_t>("states")) : 0;
}

Variables ForEachExample(const Backward::Function& function, const Variables& arguments,
                         const std::vector<bool>& batched, const Dim& size) {
  Variables sequences;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (batched[i]) sequences.push_back(arguments[i]);
  }
  const auto step = [&](const Variables&, const Variables& elements) {
    Variables example = arguments;
    for (size_t i = 0, next = 0; i < arguments.size(); ++i) {
      if (batched[i]) example[i] = elements[next++];
    }
    return ScanResult{.outputs = function(example)};
  };
  return ScanNode({}, sequences, step, size);
}

SDVariable WithExamples(const SDVariable& x, const SDVariable& example, const Dim& size) {
  return x.rank() > example.rank() ? x : BroadcastTo(x, Joined({size}, example.shape()));
}

std::vector<bool> ResultsThatDependOn(const NodeView& op, int region,
                                      const std::vector<bool>& marked) {
  const Region& body = op.region(region);
  std::unordered_set<ValueId> reached;
  for (int i = 0; i < op.input_count(); ++i) {
    if (marked[i])
      reached.insert(i < std::ssize(body.parameters) ? body.parameters[i] : op.node().inputs[i]);
  }
  const auto is_reached = [&](ValueId id) { return reached.contains(id); };
  std::vector<bool> results(body.results.size(), true);
  for (const NodeId id : body.nodes) {
    const Node& node = op.ir().node(id);
    if (std::ranges::none_of(node.inputs, is_reached)) continue;
    if (node.op->defines_symbols) return results;  // Anything may depend on a size.
    reached.insert(node.outputs.begin(), node.outputs.end());
  }
  std::transform(body.results.begin(), body.results.end(), results.begin(), is_reached);
  return results;
}

std::vector<bool> SpreadThroughLoop(const NodeView& op, int body, std::vector<bool> marked) {
  for (std::vector<bool> before; before != marked;) {
    before = marked;
    const std::vector<bool> results = ResultsThatDependOn(op, body, marked);
    for (int i = 0; i < CarriedCount(op); ++i) marked[i] = marked[i] || results[i];
  }
  return marked;
}

std::vector<bool> BatchedInLoop(const BatchedNode& op, int body) {
  std::vector<bool> batched(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) batched[i] = op.is_batched(i);
  return SpreadThroughLoop(op, body, std::move(batched));
}

Backward::Function RegionFunction(const NodeView& op, int region) {
  return [op = NodeView(op.ir(), op.node()), region](const Variables& inputs) {
    return InlineRegion(op, region, Part(inputs, 0, op.region(region).parameters.size()),
                        Part(inputs, op.node().operand_count));
  };
}

Variables SpreadOverFloats(const Variables& values, const Variables& like) {
  Variables spread(like.size());
  for (size_t i = 0, next = 0; i < like.size(); ++i) {
    if (IsFloat(like[i].dtype())) spread[i] = values[next++];
  }
  return spread;
}

Variables FloatTangents(const ForwardNode::Duals& duals) {
  Variables tangents;
  for (size_t i = 0; i < duals.values.size(); ++i) {
    if (IsFloat(duals.values[i].dtype()))
      tangents.push_back(OrZeros(duals.tangents[i], duals.values[i]));
  }
  return tangents;
}

std::optional<SDVariable> RandomStateIn(const Ir& ir, const std::vector<RegionId>& regions) {
  const std::optional<ValueId> state = ir.names().Find(kRandomState);
  const auto uses_it = [&](RegionId id) {
    return std::ranges::binary_search(ir.region(id).captures, *state);
  };
  return state && std::ranges::any_of(regions, uses_it) ? std::optional(ir.Handle(*state))
                                                        : std::nullopt;
}

Variables RepeatWithKey(RegionId region, const Variables& arguments, const SDVariable& key) {
  Ir& ir = key.ir();
  Cloner cloner(ir, ir);
  cloner.Map(ir.region(region).parameters, arguments);
  cloner.Map(ir.Find(kRandomState), key.id());
  cloner.CloneNodes(ir.region(region));
  return cloner.Lookup(ir.region(region).results);
}

}  // namespace cotangent
