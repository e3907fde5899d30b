// The node's operands are the initial state, then the sequences. Its outputs are the last state,
// the stacked outputs, and the history: the stacked states that the steps started from. Only the
// gradient reads the history, and an executor does not keep one that nothing reads.

#include "cotangent/core/lists.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/random/keys.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"

namespace cotangent {
namespace {

TensorType Stacked(const TensorType& type, const Dim& length) {
  return {type.dtype, Joined({length}, type.shape)};
}

Types ParameterTypes(const Variables& initial, const Variables& sequences) {
  Types types = TypesOf(initial);
  for (const SDVariable& sequence : sequences) {
    RequireRank(sequence, 1, Arity::kAny, "[steps, ...]");
    types.push_back({sequence.dtype(), Part(sequence.shape(), 1)});
  }
  return types;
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
  RequireLike(Parameters(op, 0), ParameterTypes(initial, sequences), "parameters", "the inputs");
  RequireLike(Part(results, 0, states), TypesOf(initial), "the new state", "the initial state");
  for (const SDVariable& sequence : sequences) {
    if (!MayBeEqual(sequence.dim(0), length)) {
      Fail(ErrorCode::kShapeMismatch, "the scan takes ", length, " steps, but ", sequence, ".");
    }
  }

  Types types = TypesOf(initial);
  for (const SDVariable& x : Joined(Part(results, states), initial)) {
    types.push_back(Stacked(x.type(), length));
  }
  return types;
}

// A running sum would stall in 16 bits.
TensorType SumType(const SDVariable& x) {
  return {SizeOf(x.dtype()) > 2 ? x.dtype() : DataType::kFloat32, x.shape()};
}

// The gradient is a scan in the other direction. Each of its steps runs the body again from the
// recorded state, and pulls back through it. It carries the cotangents of the float states and the
// running sums for the captures, and it emits the cotangents of the sequences' elements.
class BackwardScan {
 public:
  explicit BackwardScan(const Backward& op)
      : op_(op),
        states_(static_cast<int>(op.Get<int64_t>("states"))),
        operands_(op.node().operand_count),
        history_(op.output_count() - states_) {
    for (int i = 0; i < op.input_count(); ++i) wanted_.push_back(op.Needs(i));
    wanted_ = SpreadThroughLoop(op, 0, std::move(wanted_));
    for (int i = 0; i < op.input_count(); ++i) {
      wanted_[i] = wanted_[i] && IsFloat(op.input(i).dtype());
      if (wanted_[i]) (i >= states_ && i < operands_ ? emitted_ : carried_).push_back(i);
    }
    for (int i = states_; i < op.output_count(); ++i) {
      if (op.cotangent(i).valid()) seeded_.push_back(i);
    }
  }

  Variables Build() const {
    Variables initial;
    for (const int i : carried_) {
      initial.push_back(i < states_ ? OrZeros(op_.cotangent(i), op_.input(i))
                                    : Full(op_.ir(), SumType(op_.input(i)), 0));
    }
    Variables sequences =
        Joined(Part(op_.outputs(), history_), Part(op_.inputs(), states_, operands_ - states_));
    for (const int i : seeded_) sequences.push_back(op_.cotangent(i));

    const Variables result = ScanNode(
        initial, sequences,
        [this](const Variables& state, const Variables& elements) { return Step(state, elements); },
        op_.Get<Dim>("length"), !op_.Get<bool>("reverse"));
    Variables cotangents(op_.input_count());
    for (size_t k = 0; k < carried_.size(); ++k)
      cotangents[carried_[k]] = CastLike(result[k], op_.input(carried_[k]));
    for (size_t k = 0; k < emitted_.size(); ++k)
      cotangents[emitted_[k]] = result[carried_.size() + k];
    return cotangents;
  }

 private:
  ScanResult Step(const Variables& carried, const Variables& elements) const {
    // One for each output of the node. The history is the body's state argument, passed through.
    Variables seeds(op_.output_count());
    for (size_t k = 0; k < carried_.size() && carried_[k] < states_; ++k) {
      seeds[carried_[k]] = carried[k];
    }
    for (size_t k = 0; k < seeded_.size(); ++k) seeds[seeded_[k]] = elements[operands_ + k];
    const auto body = [this](const Variables& in) {
      return Joined(InlineRegion(op_, 0, Part(in, 0, operands_), Part(in, operands_)),
                    Part(in, 0, states_));
    };
    const Variables arguments = Joined(Part(elements, 0, operands_), Part(op_.inputs(), operands_));
    const Variables pulled = op_.Pullback(body, arguments, wanted_, seeds);

    ScanResult step;
    for (size_t k = 0; k < carried_.size(); ++k) {
      const int i = carried_[k];
      if (i < states_) {
        step.state.push_back(OrZeros(pulled[i], arguments[i]));
      } else {
        step.state.push_back(pulled[i].valid() ? carried[k] + CastLike(pulled[i], carried[k])
                                               : carried[k]);
      }
    }
    for (const int i : emitted_) step.outputs.push_back(OrZeros(pulled[i], arguments[i]));
    return step;
  }

  const Backward& op_;
  int states_;
  int operands_;
  int history_;  // Where the history starts among the outputs.
  std::vector<bool> wanted_;
  std::vector<int> carried_;  // Inputs: states, then captures.
  std::vector<int> emitted_;  // Inputs: sequences.
  std::vector<int> seeded_;   // Stacked outputs that have a cotangent.
};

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
                      FloatTangents({Part(values, states), Part(tangents, states)})};
  };
  const Variables carried = FloatTangents({initial, op.tangents()});
  Variables all = ScanNode(Joined(initial, carried), sequences, step, op.Get<Dim>("length"),
                           op.Get<bool>("reverse"));

  // What is left without the last values and their history is in the order of this node's outputs.
  const auto history = all.end() - std::ssize(carried) - std::ssize(initial);
  all.erase(history, history + std::ssize(initial));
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
  Variables all = ScanNode(Part(inputs, 0, states), Part(inputs, states, operands - states), step,
                           op.Get<Dim>("length"), op.Get<bool>("reverse"));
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
                   {"reverse", AttributeType::kBool}},
    .regions = 1,
    .infer = ScanTypes,
    .gradient = [](const Backward& op) { return BackwardScan(op).Build(); },
    .tangent = ScanTangent,
    .batch = ScanOfEach,
    .saved_outputs = [](const NodeView& op) { return static_cast<int>(op.Get<int64_t>("states")); },
});

RegionId AddBody(const Variables& initial, const Variables& sequences, const ScanBody& body,
                 std::source_location location) {
  const Types parameters =
      BeforeNode(kScan, location, [&] { return ParameterTypes(initial, sequences); });
  return Joined(initial, sequences).front().ir().AddRegion(parameters, [&](const Variables& in) {
    const ScanResult step = body(Part(in, 0, initial.size()), Part(in, initial.size()));
    BeforeNode(kScan, location, [&] {
      RequireLike(step.state, TypesOf(initial), "the new state", "the initial state");
    });
    return Joined(step.state, step.outputs);
  });
}

Variables AddNode(const Variables& initial, const Variables& sequences, RegionId body,
                  const Dim& length, bool reverse, std::source_location location) {
  return ApplyAll(kScan, AsInputs(Joined(initial, sequences), location),
                  {{"states", std::ssize(initial)}, {"length", length}, {"reverse", reverse}},
                  {body});
}

}  // namespace

Variables ScanNode(const Variables& initial, const Variables& sequences, const ScanBody& body,
                   const Dim& length, bool reverse) {
  return AddNode(initial, sequences, AddBody(initial, sequences, body, {}), length, reverse, {});
}

ScanResult Scan(const Variables& initial, const Variables& sequences, const ScanBody& body,
                const ScanOptions& options, std::source_location location) {
  BeforeNode(kScan, location, [&] {
    if (sequences.empty() && (initial.empty() || !options.length)) {
      Fail(ErrorCode::kInvalidArgument, "without sequences, a scan needs a state and a length.");
    }
  });
  Ir& ir = Joined(initial, sequences).front().ir();
  const size_t states = initial.size();
  const Ir::Transaction transaction(ir);
  const RegionId region = AddBody(initial, sequences, body, location);

  if (const std::optional<SDVariable> random = RandomStateIn(ir, {region})) {
    const auto keyed = [&](const Variables& state, const Variables& elements) {
      const Variables results =
          RepeatWithKey(region, Joined(Part(state, 0, states), elements), state.back());
      return ScanResult{Joined(Part(results, 0, states), {DerivedKey(state.back())}),
                        Part(results, states)};
    };
    ScanResult result = Scan(Joined(initial, {*random}), sequences, keyed, options, location);
    result.state.pop_back();
    return result;
  }
  const Dim length = options.length ? *options.length : sequences[0].dim(0);
  const Variables all = AddNode(initial, sequences, region, length, options.reverse, location);
  return {Part(all, 0, states), Part(all, states, all.size() - 2 * states)};
}

}  // namespace cotangent
