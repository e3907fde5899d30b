// The node's operands are the initial state. Its outputs are the last state, then the trip count.

#include "cotangent/core/lists.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/random/keys.h"

namespace cotangent {
namespace {

constexpr int kCondition = 0;
constexpr int kBody = 1;

Types WhileTypes(const NodeView& op) {
  Types types = TypesOf(op.ir().Handles(op.node().operands()));
  for (const int region : {kCondition, kBody}) {
    RequireLike(Parameters(op, region), types, "parameters", "the initial state");
  }
  const Variables verdict = Results(op, kCondition);
  if (verdict.size() != 1) Fail(ErrorCode::kInvalidArgument, "the condition must have one result.");
  RequireBoolScalar(verdict[0]);
  RequireLike(Results(op, kBody), types, "the body's results", "the initial state");
  types.push_back({DataType::kInt64, {}});
  return types;
}

// Near these inputs the loop equals a scan of as many steps as it took, and has that gradient.
Variables WhileGradient(const Backward& op) {
  const int states = op.node().operand_count;
  const Dim trips = AsDims(op.output(states)).front();
  return op.Through([&](const Variables& inputs) {
    const auto step = [&](const Variables& state, const Variables&) {
      return ScanResult{InlineRegion(op, kBody, state, Part(inputs, states))};
    };
    return Part(ScanNode(Part(inputs, 0, states), {}, step, trips), 0, states);
  });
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
    return Joined(next.values, FloatTangents(next));
  };
  const Variables last =
      WhileNode(Joined(initial, FloatTangents({initial, op.tangents()})), condition, body);
  return SpreadOverFloats(Part(last, states), initial);
}

// Examples that may stop at different times go one by one.
Variables WhileOfEach(const BatchedNode& op) {
  const int states = op.node().operand_count;
  const std::vector<bool> batched = BatchedInLoop(op, kBody);
  if (ResultsThatDependOn(op, kCondition, batched).front()) return {};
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
  return WhileNode(
      Part(inputs, 0, states), [&](const Variables& state) { return each(kCondition, state); },
      body);
}

const OpDescriptor& kWhile = RegisterOp({
    .name = "while",
    .summary = "Repeats a body for as long as a condition holds.",
    .operands = {1, Arity::kAny},
    .regions = 2,
    .infer = WhileTypes,
    .gradient = WhileGradient,
    .tangent = WhileTangent,
    .batch = WhileOfEach,
    .saved_outputs = [](const NodeView&) { return 1; },
});

}  // namespace

Variables WhileNode(const Variables& initial, const Backward::Function& condition,
                    const Backward::Function& body) {
  Ir& ir = initial.front().ir();
  const Types types = TypesOf(initial);
  return ApplyAll(kWhile, AsInputs(initial), {},
                  {ir.AddRegion(types, condition), ir.AddRegion(types, body)});
}

Variables While(const Variables& initial,
                const std::function<SDVariable(const Variables&)>& condition,
                const std::function<Variables(const Variables&)>& body,
                std::source_location location) {
  BeforeNode(kWhile, location, [&] {
    if (initial.empty()) Fail(ErrorCode::kInvalidArgument, "a loop needs some state.");
  });
  Ir& ir = initial.front().ir();
  const Ir::Transaction transaction(ir);
  const Types types = TypesOf(initial);
  const auto test = [&](const Variables& state) { return Variables{condition(state)}; };
  const std::vector<RegionId> regions = {ir.AddRegion(types, test), ir.AddRegion(types, body)};
  if (const std::optional<SDVariable> random = RandomStateIn(ir, regions)) {
    const auto keyed = [&](int region, const Variables& state) {
      return RepeatWithKey(regions[region], Part(state, 0, initial.size()), state.back());
    };
    const Variables last = While(
        Joined(initial, {*random}),
        [&](const Variables& state) { return keyed(kCondition, state).front(); },
        [&](const Variables& state) {
          return Joined(keyed(kBody, state), {DerivedKey(state.back())});
        },
        location);
    return Part(last, 0, initial.size());
  }
  return Part(ApplyAll(kWhile, AsInputs(initial, location), {}, regions), 0, initial.size());
}

}  // namespace cotangent
