// The node's operands are the initial state, then the sequences. Its outputs are the last state,
// then a stack of each further result of the body. An executor does not keep a stack that nothing
// reads.

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/control/loop_gradient.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/random/keys.h"

namespace cotangent {
namespace {

Types ParameterTypes(Types state, const Variables& sequences) {
  for (const SDVariable& sequence : sequences) {
    RequireRank(sequence, 1, Arity::kAny, "[steps, ...]");
    state.push_back({sequence.dtype(), Part(sequence.shape(), 1)});
  }
  return state;
}

Types ScanTypes(const NodeView& op) {
  const Dim& length = op.Get<Dim>("length");
  const int64_t states = op.Get<int64_t>("states");
  const Variables operands = op.ir().Handles(op.node().operands());
  const Variables results = Results(op, 0);
  RequireAtLeast({length}, 0, "the length");
  if (states < 0 || states > std::ssize(operands) || states > std::ssize(results) ||
      results.empty()) {
    Fail(ErrorCode::kInvalidArgument, "the body must return the state, and something at least.");
  }
  const Variables initial = Part(operands, 0, states);
  const Variables sequences = Part(operands, states);
  RequireLike(Parameters(op, 0), ParameterTypes(TypesOf(initial), sequences), "parameters",
              "the inputs");
  for (const ValueId element : Part(op.region(0).parameters, states)) {
    if (op.ir().OwnsSizes(element))
      Fail(ErrorCode::kInvalidArgument, "only the state can have sizes of its own.");
  }
  for (const SDVariable& sequence : sequences) {
    if (!MayBeEqual(sequence.dim(0), length)) {
      Fail(ErrorCode::kShapeMismatch, "the scan takes ", length, " steps, but ", sequence, ".");
    }
  }
  return LoopTypes(op, length);
}

// The same scan, with a tangent beside each float of the state, the sequences and the outputs.
Variables ScanTangent(const ForwardNode& op) {
  const size_t states = CarriedCount(op);
  const size_t operands = op.node().operand_count;
  const Variables initial = Part(op.inputs(), 0, states);
  Variables sequences = Part(op.inputs(), states, operands - states);
  for (size_t i = states; i < operands; ++i) {
    if (op.tangents()[i].valid()) sequences.push_back(op.tangents()[i]);
  }

  const auto step = [&](const Variables& state, const Variables& elements) {
    ForwardNode::Duals in = {
        Joined(Joined(Part(state, 0, states), Part(elements, 0, operands - states)),
               Part(op.inputs(), operands)),
        Joined(SpreadOverFloats(Part(state, states), initial), Part(op.tangents(), states))};
    for (size_t i = states, next = operands - states; i < operands; ++i) {
      if (in.tangents[i].valid()) in.tangents[i] = elements[next++];
    }
    const auto [values, tangents] = op.Pushforward(RegionFunction(op, 0), in);
    const Variables next = Part(values, 0, states);
    return ScanResult{Joined(next, FloatTangents({next, tangents})),
                      OutputTangents(op, {values, tangents})};
  };
  const Variables carried = FloatTangents({initial, op.tangents()});
  const Variables all = ScanNode(Joined(initial, carried), sequences, step, op.Get<Dim>("length"),
                                 op.Get<bool>("reverse"), WithFloatsRepeated(StateTypes(op)));
  return SpreadOverFloats(Part(all, states), op.outputs());
}

// The steps stay the first axis inside the scan, so the examples are the second there.
Variables ScanOfEach(const BatchedNode& op) {
  const int states = CarriedCount(op);
  const int operands = op.node().operand_count;
  const std::vector<bool> batched = BatchedInLoop(op, 0);
  Variables inputs(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) {
    inputs[i] = batched[i] ? op.Batched(i) : op.Current(i);
    if (batched[i] && i >= states && i < operands) inputs[i] = SwapAxes(inputs[i], 0, 1);
  }

  const auto step = [&](const Variables& state, const Variables& elements) {
    Variables results = op.Vectorize(
        RegionFunction(op, 0), Joined(Joined(state, elements), Part(inputs, operands)), batched);
    for (int i = 0; i < states; ++i) {
      if (batched[i]) results[i] = WithExamples(results[i], op.input(i), op.size());
    }
    return ScanResult{Part(results, 0, states), Part(results, states)};
  };
  Variables all =
      ScanNode(Part(inputs, 0, states), Part(inputs, states, operands - states), step,
               op.Get<Dim>("length"), op.Get<bool>("reverse"), BatchedStateTypes(op, batched));
  for (int i = states; i < op.output_count(); ++i) {
    if (all[i].rank() > op.output(i).rank()) all[i] = SwapAxes(all[i], 0, 1);
  }
  return all;
}

const OpDescriptor& kScan = RegisterOp({
    .name = "scan",
    .summary = "Runs a body over sequences, carrying a state and stacking its outputs.",
    .operands = {1, Arity::kAny},
    .attributes = {{"states", AttributeType::kInt},
                   {"length", AttributeType::kDim},
                   {"reverse", AttributeType::kBool},
                   ResidualsAttribute()},
    .regions = 1,
    .infer = ScanTypes,
    .gradient = LoopGradient,
    .tangent = ScanTangent,
    .batch = ScanOfEach,
    .saved_outputs = ResidualCount,
});

Backward::Function AsRegion(const Variables& initial, const ScanBody& body,
                            std::source_location location) {
  return [&initial, &body, location](const Variables& in) {
    const ScanResult step = body(Part(in, 0, initial.size()), Part(in, initial.size()));
    BeforeNode(kScan, location, [&] {
      RequireRanksLike(step.state, TypesOf(initial), "the new state", "the initial state");
    });
    return Joined(step.state, step.outputs);
  };
}

Variables AddNode(const Variables& initial, const Variables& sequences, RegionId body,
                  const Dim& length, bool reverse, std::source_location location) {
  return ApplyAll(kScan, AsInputs(Joined(initial, sequences), location),
                  {{"states", std::ssize(initial)}, {"length", length}, {"reverse", reverse}},
                  {body});
}

}  // namespace

Variables ScanNode(const Variables& initial, const Variables& sequences, const ScanBody& body,
                   const Dim& length, bool reverse, Types state) {
  if (state.empty()) state = TypesOf(initial);
  const RegionId region =
      Joined(initial, sequences)
          .front()
          .ir()
          .AddRegion(ParameterTypes(std::move(state), sequences), AsRegion(initial, body, {}));
  return AddNode(initial, sequences, region, length, reverse, {});
}

ScanResult Scan(const Variables& initial, const Variables& sequences, const ScanBody& body,
                const ScanOptions& options, std::source_location location) {
  return ScanLoop(initial, sequences, body, options, Resizing::kWhereEvident, location);
}

ScanResult ScanLoop(const Variables& initial, const Variables& sequences, const ScanBody& body,
                    const ScanOptions& options, Resizing resizing, std::source_location location) {
  BeforeNode(kScan, location, [&] {
    if (sequences.empty() && (initial.empty() || !options.length)) {
      Fail(ErrorCode::kInvalidArgument, "without sequences, a scan needs a state and a length.");
    }
  });
  Ir& ir = Joined(initial, sequences).front().ir();
  const size_t states = initial.size();
  const Ir::Transaction transaction(ir);
  const Types parameters =
      BeforeNode(kScan, location, [&] { return ParameterTypes(TypesOf(initial), sequences); });
  const RegionId region =
      AddLoopRegions(ir, parameters, states, {AsRegion(initial, body, location)}, resizing).front();
  const Dim length = options.length ? *options.length : sequences[0].dim(0);

  if (const std::optional<SDVariable> random = RandomStateIn(ir, {region})) {
    const ScanBody keyed = [&](const Variables& state, const Variables& elements) {
      const Variables results =
          RepeatWithKey(region, Joined(Part(state, 0, states), elements), state.back());
      return ScanResult{Joined(Part(results, 0, states), {DerivedKey(state.back())}),
                        Part(results, states)};
    };
    Types types;
    for (size_t i = 0; i < states; ++i)
      types.push_back(ir.OpenType(ir.region(region).parameters[i]));
    const Variables with_key = Joined(initial, {*random});
    const RegionId keyed_region =
        ir.AddRegion(ParameterTypes(Joined(types, {random->type()}), sequences),
                     AsRegion(with_key, keyed, location));
    const Variables all =
        AddNode(with_key, sequences, keyed_region, length, options.reverse, location);
    return {Part(all, 0, states), Part(all, states + 1)};
  }
  const Variables all = AddNode(initial, sequences, region, length, options.reverse, location);
  return {Part(all, 0, states), Part(all, states)};
}

}  // namespace cotangent
