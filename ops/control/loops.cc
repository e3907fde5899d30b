#include "cotangent/ops/control/loops.h"

#include <algorithm>
#include <unordered_set>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/region_rules.h"

namespace cotangent {
namespace {

const OpDescriptor& kJoinSteps = RegisterOp({
    .name = "join_steps",
    .summary = "x, marked as a result of a loop's body that is concatenated over the steps.",
    .infer = [](const NodeView& op) -> Types { return {op.input().type()}; },
    .decompose = [](const NodeView&, const Variables& x) { return x; },
});

bool IsPlainSize(const Dim& size) {
  if (size.is_constant()) return true;
  const std::vector<DimTerm>& terms = DimExpression::Terms(size);
  if (DimExpression::Constant(size) != 0 || terms.size() != 1 || terms[0].coefficient != 1 ||
      terms[0].factors.size() != 1) {
    return false;
  }
  const DimAtom& atom = *terms[0].factors[0];
  return atom.function == DimFunction::kSymbol ||
         (atom.function == DimFunction::kBroadcast &&
          std::ranges::all_of(atom.arguments, IsPlainSize));
}

// Marks the sizes of the state that the body changes, and returns whether it found new ones.
bool OpenChangedSizes(const Ir& ir, RegionId body, std::span<TensorType> state, Resizing resizing) {
  const std::vector<ValueId>& results = ir.region(body).results;
  bool found = false;
  for (size_t i = 0; i < std::min(state.size(), results.size()); ++i) {
    const TensorType& next = ir.value(results[i]).type;
    if (next.dtype != state[i].dtype || next.rank() != state[i].rank()) return false;
    for (int axis = 0; axis < next.rank(); ++axis) {
      Dim& size = state[i].shape[axis];
      const Dim& after = next.shape[axis];
      if (size == kOwnSize || size == after) continue;
      const bool is_evident =
          !MayBeEqual(size, after) || !IsPlainSize(after) || ir.IsSettledIn(body, after);
      // The outputs of a composite cannot have own sizes.
      const bool may_stay = ir.purpose() == Ir::Purpose::kExpansion && MayBeEqual(size, after);
      if (may_stay || (resizing == Resizing::kWhereEvident && !is_evident)) continue;
      size = kOwnSize;
      found = true;
    }
  }
  return found;
}

}  // namespace

int CarriedCount(const NodeView& op) {
  if (op.Is(ops::kWhile)) return op.node().operand_count;
  return op.Is(ops::kScan) ? static_cast<int>(op.Get<int64_t>("states")) : 0;
}

const Region& BodyOf(const NodeView& loop) { return loop.region(loop.descriptor().regions - 1); }

Variables SequencesOf(const NodeView& loop) {
  return loop.ir().Handles(loop.node().operands().subspan(CarriedCount(loop)));
}

Types StateTypes(const NodeView& loop) {
  Types types(CarriedCount(loop));
  for (size_t i = 0; i < types.size(); ++i)
    types[i] = loop.ir().OpenType(BodyOf(loop).parameters[i]);
  return types;
}

SDVariable JoinSteps(const SDVariable& vector) { return Apply(kJoinSteps, {vector}); }

std::optional<ValueId> JoinedVector(const NodeView& loop, int i) {
  const SDVariable result = loop.ir().Handle(BodyOf(loop).results[i]);
  const std::optional<NodeView> op = ProducerOf(result);
  const bool is_joined = i >= CarriedCount(loop) && op && &op->descriptor() == &kJoinSteps &&
                         result.rank() == 1 &&
                         loop.ir().value(result.id()).region == loop.node().regions.back();
  return is_joined ? std::optional(op->node().inputs[0]) : std::nullopt;
}

Types LoopTypes(const NodeView& op, const Dim& length) {
  const int body = op.descriptor().regions - 1;
  const size_t states = CarriedCount(op);
  const Variables results = Results(op, body);
  const Variables next = Part(results, 0, std::min(states, results.size()));
  Types types = TypesOf(Part(op.inputs(), 0, states));
  Types inside = types;
  for (size_t i = 0; i < states; ++i) {
    for (int axis = 0; axis < types[i].rank(); ++axis) {
      const ValueId parameter = BodyOf(op).parameters[i];
      if (!op.ir().OwnsSize(parameter, axis)) continue;
      types[i].shape[axis] = kOwnSize;
      if (i < next.size() && next[i].rank() == types[i].rank())
        inside[i].shape[axis] = next[i].dim(axis);
    }
  }
  RequireLike(next, inside, op.Is(ops::kScan) ? "the new state" : "the body's results",
              "the initial state");
  CheckResidualCount(op, results.size() - states);
  for (int i = CarriedCount(op); i < std::ssize(results); ++i) {
    types.push_back(
        {results[i].dtype(), JoinedVector(op, i)
                                 ? Dims{kOwnSize}
                                 : Joined({length}, TypeOutside(op, body, results[i]).shape)});
  }
  return types;
}

std::vector<RegionId> AddLoopRegions(Ir& ir, Types parameters, size_t states,
                                     const std::vector<Backward::Function>& regions,
                                     Resizing resizing) {
  const std::span<TensorType> state = std::span(parameters).first(states);
  for (TensorType& type : state) {
    if (resizing == Resizing::kAlways) type.shape.assign(type.rank(), kOwnSize);
  }
  while (true) {
    std::vector<RegionId> built;
    built.reserve(regions.size());
    for (const Backward::Function& region : regions)
      built.push_back(ir.AddRegion(parameters, region));
    if (!OpenChangedSizes(ir, built.back(), state, resizing)) return built;
    for (const RegionId id : built) ir.DropRegion(id);
  }
}

Types WithFloatsRepeated(Types state) {
  for (size_t i = 0, count = state.size(); i < count; ++i) {
    if (IsFloat(state[i].dtype)) state.push_back(state[i]);
  }
  return state;
}

Types BatchedStateTypes(const BatchedNode& op, const std::vector<bool>& batched) {
  Types types = StateTypes(op);
  for (size_t i = 0; i < types.size(); ++i) {
    if (batched[i]) types[i].shape = Joined({op.size()}, types[i].shape);
  }
  return types;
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

std::vector<NodeId> NodesThatDependOn(const Ir& ir, RegionId region, std::span<const NodeId> nodes,
                                      std::unordered_set<ValueId>& reached) {
  const auto is_reached = [&](ValueId id) { return reached.contains(id); };
  const auto has_reached_size = [&](const Node& node) {
    SymbolSet symbols;
    CollectFreeSymbols(ir, node, symbols);
    return std::ranges::any_of(symbols, [&](const std::string& symbol) {
      const SymbolSource* source = IsValueSymbol(symbol) ? ir.FindSymbol(symbol) : nullptr;
      return source && source->region == region && is_reached(source->value);
    });
  };
  std::vector<NodeId> found;
  for (const NodeId id : nodes) {
    const Node& node = ir.node(id);
    if (std::ranges::none_of(node.inputs, is_reached) && !has_reached_size(node)) continue;
    reached.insert(node.outputs.begin(), node.outputs.end());
    found.push_back(id);
  }
  return found;
}

std::vector<bool> ResultsThatDependOn(const NodeView& op, int region,
                                      const std::vector<bool>& marked) {
  const Region& body = op.region(region);
  std::unordered_set<ValueId> reached;
  for (int i = 0; i < op.input_count(); ++i) {
    if (marked[i])
      reached.insert(i < std::ssize(body.parameters) ? body.parameters[i] : op.node().inputs[i]);
  }
  NodesThatDependOn(op.ir(), op.node().regions[region], body.nodes, reached);
  std::vector<bool> results;
  results.reserve(body.results.size());
  for (const ValueId id : body.results) results.push_back(reached.contains(id));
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

Variables OutputTangents(const NodeView& loop, const ForwardNode::Duals& results) {
  Variables tangents;
  for (int i = CarriedCount(loop); i < std::ssize(results.values); ++i) {
    if (!IsFloat(results.values[i].dtype())) continue;
    const SDVariable tangent = OrZeros(results.tangents[i], results.values[i]);
    tangents.push_back(JoinedVector(loop, i) ? JoinSteps(tangent) : tangent);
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
