// The node's operands are the initial state. Its outputs are the last state, a stack of each
// further result of the body, and the trip count.

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/control/loop_gradient.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/random/keys.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

constexpr int kCondition = 0;
constexpr int kBody = 1;

Types WhileTypes(const NodeView& op) {
  const Types initial = TypesOf(op.ir().Handles(op.node().operands()));
  for (const int region : {kCondition, kBody}) {
    RequireLike(Parameters(op, region), initial, "parameters", "the initial state");
  }
  for (size_t i = 0; i < initial.size(); ++i) {
    for (int axis = 0; axis < initial[i].rank(); ++axis) {
      if (op.ir().OwnsSize(op.region(kCondition).parameters[i], axis) !=
          op.ir().OwnsSize(op.region(kBody).parameters[i], axis)) {
        Fail(ErrorCode::kInvalidArgument, "the condition and the body must take the same state.");
      }
    }
  }
  const Variables verdict = Results(op, kCondition);
  if (verdict.size() != 1) Fail(ErrorCode::kInvalidArgument, "the condition must have one result.");
  RequireBoolScalar(verdict[0]);
  return Joined(LoopTypes(op, kOwnSize), {{DataType::kInt64, {}}});
}

// The same loop, which also carries a tangent for each float of the state.
Variables WhileTangent(const ForwardNode& op) {
  const size_t states = op.node().operand_count;
  const Variables initial = Part(op.inputs(), 0, states);
  const auto inputs = [&](const Variables& state) {
    return Joined(Part(state, 0, states), Part(op.inputs(), states));
  };
  const auto condition = [&](const Variables& state) {
    return RegionFunction(op, kCondition)(inputs(state));
  };
  const auto body = [&](const Variables& state) {
    const Variables tangents =
        Joined(SpreadOverFloats(Part(state, states), initial), Part(op.tangents(), states));
    const ForwardNode::Duals next =
        op.Pushforward(RegionFunction(op, kBody), {inputs(state), tangents});
    const Variables values = Part(next.values, 0, states);
    return Joined(Joined(values, FloatTangents({values, next.tangents})), OutputTangents(op, next));
  };
  const Variables all = WhileNode(Joined(initial, FloatTangents({initial, op.tangents()})),
                                  condition, body, WithFloatsRepeated(StateTypes(op)));
  return SpreadOverFloats(Part(all, states), op.outputs());
}

// Whether a region finishes without an error whatever values it is given, and has no product, whose
// gradient would turn a zero cotangent times infinity into NaN.
bool TakesAnyValues(const Ir& ir, const Region& region) {
  return std::ranges::all_of(region.nodes, [&](NodeId id) {
    const NodeView op(ir, ir.node(id));
    if (op.descriptor().kernel || op.Is(ops::kCheck)) return false;
    return op.descriptor().elementwise ||
           op.IsOneOf({ops::kLiteral, ops::kDimValues, ops::kReshape, ops::kExpandDims,
                       ops::kSqueeze, ops::kEnsureShape, ops::kTranspose, ops::kBroadcastTo,
                       ops::kSlice, ops::kPad, ops::kConcat, ops::kStack, ops::kSum, ops::kSumTo,
                       ops::kMean, ops::kMax, ops::kMin});
  });
}

// Runs all the examples side by side until the last has stopped. One that has stopped keeps its
// state. If the body might fail on that state, or never end, it is given the values of an example
// that goes on, and otherwise its own. Its result is discarded either way, so those values need no
// derivative, which would couple the examples in a sparsity pattern.
// The loop also carries each example's trip count, and whether it goes on.
Variables WhileInLanes(const BatchedNode& op) {
  Ir& ir = op.ir();
  const int states = op.node().operand_count;
  std::vector<bool> batched(op.input_count());
  Variables inputs(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) {
    batched[i] = i < states || op.is_batched(i);
    inputs[i] = batched[i] ? op.Batched(i) : op.Current(i);
  }
  const auto goes_on = [&](const Variables& all) {
    return op.Vectorize(RegionFunction(op, kCondition), all, batched).front();
  };
  const bool takes_any_values = TakesAnyValues(ir, op.region(kBody));
  const auto body = [&](const Variables& state) {
    const SDVariable& active = state.back();
    const auto where_active = [&](const SDVariable& x, const SDVariable& otherwise) {
      return Select(LaidAlong(active, 0, std::max(x.rank(), otherwise.rank())), x, otherwise);
    };
    Variables arguments = Joined(Part(state, 0, states), Part(inputs, states));
    const SDVariable stand_in = ArgMax(Cast(active, DataType::kInt32), 0);
    for (int i = 0; i < op.input_count() && !takes_any_values; ++i) {
      if (!batched[i]) continue;
      const SDVariable lent = Gather(arguments[i], stand_in);
      arguments[i] = where_active(arguments[i], IsFloat(lent.dtype()) ? StopGradient(lent) : lent);
    }
    Variables next = Part(op.Vectorize(RegionFunction(op, kBody), arguments, batched), 0, states);
    for (int i = 0; i < states; ++i) next[i] = where_active(next[i], state[i]);
    const SDVariable still_active = And(active, goes_on(Joined(next, Part(inputs, states))));
    return Joined(next, {state[states] + Cast(active, DataType::kInt64), still_active});
  };
  const Variables last = WhileNode(
      Joined(Part(inputs, 0, states),
             {Full(ir, {DataType::kInt64, {op.size()}}, 0), goes_on(inputs)}),
      [](const Variables& state) { return Variables{Any(state.back())}; }, body);
  // Nothing reads the stacks, whose sizes would depend on the example.
  Variables outputs = Joined(Part(last, 0, states), Part(op.outputs(), states));
  outputs.back() = last[states];
  return outputs;
}

Variables WhileOfEach(const BatchedNode& op) {
  const int states = op.node().operand_count;
  const std::vector<bool> batched = BatchedInLoop(op, kBody);
  if (ResultsThatDependOn(op, kCondition, batched).front()) {
    const auto is_resized = [&](ValueId id) { return op.ir().OwnsSizes(id); };
    return std::ranges::any_of(BodyOf(op).parameters, is_resized) ? Variables() : WhileInLanes(op);
  }
  Variables inputs(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) inputs[i] = batched[i] ? op.Batched(i) : op.Current(i);

  const auto each = [&](int region, const Variables& state) {
    return op.Vectorize(RegionFunction(op, region), Joined(state, Part(inputs, states)), batched);
  };
  const auto body = [&](const Variables& state) {
    Variables next = each(kBody, state);
    for (int i = 0; i < states; ++i) {
      if (batched[i]) next[i] = WithExamples(next[i], op.input(i), op.size());
    }
    return next;
  };
  Variables all = WhileNode(
      Part(inputs, 0, states), [&](const Variables& state) { return each(kCondition, state); },
      body, BatchedStateTypes(op, batched));
  for (int i = states; i < op.output_count(); ++i) {
    if (all[i].rank() > op.output(i).rank()) all[i] = SwapAxes(all[i], 0, 1);
  }
  return all;
}

const OpDescriptor& kWhile = RegisterOp({
    .name = "while",
    .summary = "Repeats a body for as long as a condition holds.",
    .operands = {1, Arity::kAny},
    .attributes = {ResidualsAttribute()},
    .regions = 2,
    .infer = WhileTypes,
    .gradient = LoopGradient,
    .tangent = WhileTangent,
    .batch = WhileOfEach,
    .saved_outputs = [](const NodeView& op) { return ResidualCount(op) + 1; },
});

}  // namespace

Variables WhileNode(const Variables& initial, const Backward::Function& condition,
                    const Backward::Function& body, Types state) {
  Ir& ir = initial.front().ir();
  if (state.empty()) state = TypesOf(initial);
  return ApplyAll(kWhile, AsInputs(initial), {},
                  {ir.AddRegion(state, condition), ir.AddRegion(state, body)});
}

Variables WhileLoop(const Variables& initial, const Backward::Function& condition,
                    const Backward::Function& body, Resizing resizing,
                    std::source_location location) {
  BeforeNode(kWhile, location, [&] {
    if (initial.empty()) Fail(ErrorCode::kInvalidArgument, "a loop needs some state.");
  });
  Ir& ir = initial.front().ir();
  const size_t states = initial.size();
  const Ir::Transaction transaction(ir);
  const std::vector<RegionId> regions =
      AddLoopRegions(ir, TypesOf(initial), states, {condition, body}, resizing);
  const std::optional<SDVariable> random = RandomStateIn(ir, regions);
  if (!random) return ApplyAll(kWhile, AsInputs(initial, location), {}, regions);

  Types types;
  for (const ValueId id : ir.region(regions[kBody]).parameters) types.push_back(ir.OpenType(id));
  types.push_back(random->type());
  const auto keyed = [&](int region) {
    return ir.AddRegion(types, [&](const Variables& state) {
      Variables results = RepeatWithKey(regions[region], Part(state, 0, states), state.back());
      if (region == kBody) results.insert(results.begin() + states, DerivedKey(state.back()));
      return results;
    });
  };
  Variables all = ApplyAll(kWhile, AsInputs(Joined(initial, {*random}), location), {},
                           {keyed(kCondition), keyed(kBody)});
  all.erase(all.begin() + states);
  return all;
}

Variables While(const Variables& initial,
                const std::function<SDVariable(const Variables&)>& condition,
                const std::function<Variables(const Variables&)>& body,
                std::source_location location) {
  const auto test = [&](const Variables& state) { return Variables{condition(state)}; };
  const auto step = [&](const Variables& state) {
    Variables next = body(state);
    BeforeNode(kWhile, location, [&] {
      RequireRanksLike(next, TypesOf(initial), "the body's results", "the initial state");
    });
    return next;
  };
  return Part(WhileLoop(initial, test, step, Resizing::kWhereEvident, location), 0, initial.size());
}

}  // namespace cotangent
