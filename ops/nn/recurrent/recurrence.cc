#include "cotangent/ops/nn/recurrent/recurrence.h"

#include <array>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

// `steps` is the share's sizes before the batch.
void CheckShareAndStates(const Recurrence& recurrence, const Variables& in, const Dims& steps) {
  RequireFloats(in);
  RequireRank(in[1], 2, 2, "[batch, units]");
  RequireShape(in[0], Joined(steps, {in[1].dim(0), recurrence.shares * in[1].dim(1)}),
               "to match the state, the product of x and the input weights");
  for (const SDVariable& state : Part(in, 1, recurrence.states)) {
    RequireShape(state, in[1].shape(), "every state");
  }
}

Variables OneStep(const Recurrence& recurrence, const NodeView& op, const Variables& narrow) {
  CheckShareAndStates(recurrence, narrow, {});
  return InWideFloat(narrow, [&](const Variables& in) {
    return recurrence.step(op, in[0], Part(in, 1, recurrence.states),
                           Part(in, 1 + recurrence.states));
  });
}

// Takes the bools off the end of the inputs, if they are there. They become [steps, batch, 1].
Variables TakeRunning(const Recurrence& recurrence, Variables& in) {
  Variables running;
  if (in.back().dtype() == DataType::kBool) {
    RequireShape(in.back(), Part(in[0].shape(), 0, 2), "the steps that count");
    running.push_back(ExpandDims(in.back(), {2}));
    in.pop_back();
  }
  const int64_t weights = std::ssize(in) - 1 - recurrence.states;
  if (weights < recurrence.weights.least || weights > recurrence.weights.most) {
    Fail(ErrorCode::kInvalidArgument, "a step takes from ", recurrence.weights.least, " to ",
         recurrence.weights.most, " weights, not ", weights, ".");
  }
  return running;
}

Variables AllSteps(const Recurrence& recurrence, const NodeView& op, Variables narrow) {
  RequireRank(narrow[0], 3, 3, "[steps, batch, gates * units]");
  const Variables running = TakeRunning(recurrence, narrow);
  CheckShareAndStates(recurrence, narrow, {narrow[0].dim(0)});
  return InWideFloat(narrow, [&](const Variables& in) {
    const auto step = [&](const Variables& states, const Variables& now) {
      const Variables next = recurrence.step(op, now[0], states, Part(in, 1 + recurrence.states));
      ScanResult result = {Part(next, 0, states.size()), {next[recurrence.output]}};
      if (running.empty()) return result;
      for (size_t i = 0; i < states.size(); ++i)
        result.state[i] = Select(now[1], next[i], states[i]);
      result.outputs[0] = Select(now[1], result.outputs[0], 0);
      return result;
    };
    const ScanResult all = Scan(Part(in, 1, recurrence.states), Joined({in[0]}, running), step);
    return Joined(all.outputs, all.state);
  });
}

// For each `SequenceLayout`: its axes in words, and which of them are the steps, batch and
// features.
struct LayoutAxes {
  std::string_view names;
  std::array<int, 3> order;
};

constexpr std::array<LayoutAxes, 3> kLayouts = {{{"[steps, batch, features]", {0, 1, 2}},
                                                 {"[batch, steps, features]", {1, 0, 2}},
                                                 {"[batch, features, steps]", {2, 0, 1}}}};

SDVariable Reordered(const SDVariable& x, const Dims& order) {
  return order == Dims{0, 1, 2} ? x : Transpose(x, order);
}

// Zeroes x beyond the lengths, so that whatever it holds there stays out of the weights' gradients.
void ApplyLengths(Pass& pass, const SDVariable& given) {
  const Dim steps = pass.x.dim(0);
  const SDVariable lengths = CheckedLengths(given, pass.x.dim(1), steps, "the lengths");
  pass.running = ExpandDims(Arange(pass.x.ir(), steps, DataType::kInt64), {1}) < lengths;
  pass.x = Select(ExpandDims(pass.running, {2}), pass.x, 0);
}

// One pass for each direction, from one whose weights and states have both.
std::array<Pass, 2> SplitDirections(const Pass& both) {
  std::array passes = {both, both};
  for (Variables Pass::* const list : {&Pass::weights, &Pass::states}) {
    for (size_t i = 0; i < (both.*list).size(); ++i) {
      const SDVariable& pair = (both.*list)[i];
      if (!pair.valid()) continue;
      if (pair.rank() == 0 || !MayBeEqual(pair.dim(0), 2)) {
        Fail(ErrorCode::kShapeMismatch,
             "with both directions, each weight and state needs a first axis of 2, but ", pair,
             ".\nJoin the forward and the backward one with Stack.");
      }
      const Variables halves = SplitSizes(pair, {1, 1}, 0);
      for (const int side : {0, 1}) (passes[side].*list)[i] = Squeeze(halves[side], {0});
    }
  }
  return passes;
}

Variables Backwards(Pass pass, const PassBuilder& build) {
  pass.x = Reverse(pass.x, 0);
  if (pass.running.valid()) pass.running = Reverse(pass.running, 0);
  Variables results = build(pass);
  results[0] = Reverse(results[0], 0);
  return results;
}

SDVariable JoinOutputs(const Variables& both, Direction direction, const LayoutAxes& layout) {
  if (direction == Direction::kBothSummed) return both[0] + both[1];
  if (direction == Direction::kBothConcatenated) return Concat(both, layout.order[2]);
  return Stack(both, layout.order[0] + 1);
}

}  // namespace

RecurrentOps RegisterRecurrence(const Recurrence& recurrence) {
  const Arity floats = {1 + recurrence.states + recurrence.weights.least,
                        1 + recurrence.states + recurrence.weights.most};
  return {
      RegisterOp({
          .name = recurrence.name + "_cell",
          .summary = "One step of " + recurrence.title + ", from the input's share of its gates.",
          .operands = floats,
          .attributes = recurrence.attributes,
          .decompose = std::bind_front(OneStep, recurrence),
      }),
      RegisterOp({
          .name = recurrence.name + "_layer",
          .summary = "The recurrence of " + recurrence.title + ", over the steps that count.",
          .operands = {floats.least, floats.most + 1},
          .attributes = recurrence.attributes,
          .decompose = std::bind_front(AllSteps, recurrence),
      })};
}

SDVariable Pass::Matrix(int index, std::string_view layout) const {
  return BeforeNode(*op, location, [&] {
    if (!weights[index].valid())
      Fail(ErrorCode::kInvalidArgument, "give the weights ", layout, ".");
    RequireRank(weights[index], 2, 2, layout);
    return weights[index];
  });
}

Variables Pass::StatesOf(const Dim& units) const {
  Variables given = states;
  for (SDVariable& state : given) {
    if (!state.valid()) state = Full(x.ir(), {x.dtype(), {x.dim(-2), units}}, 0);
  }
  return given;
}

Variables Pass::Apply(const SDVariable& share, const Dim& units, const Variables& step_weights,
                      Attributes attributes) const {
  Variables inputs = Joined(Joined({share}, StatesOf(units)), Joined(step_weights, {running}));
  std::erase_if(inputs, std::not_fn(&SDVariable::valid));
  return ApplyAll(*op, AsInputs(inputs, location), std::move(attributes));
}

Variables BuildCell(const RecurrentOps& ops, const Input& x, const Variables& weights,
                    const Variables& states, const PassBuilder& build) {
  BeforeNode(ops.cell, x.location(), [&] { RequireRank(x, 2, 2, "[batch, features]"); });
  const Ir::Transaction transaction(x.ir());
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  return build({&ops.cell, x.location(), x, weights, states});
}

Variables BuildLayer(const RecurrentOps& ops, const Input& x, const Variables& weights,
                     const Variables& states, const SequenceOptions& options,
                     const PassBuilder& build) {
  const auto checked = [&](const auto& prepare) {
    return BeforeNode(ops.layer, x.location(), prepare);
  };
  const auto number = static_cast<size_t>(options.layout);
  checked([&] {
    if (number >= kLayouts.size())
      Fail(ErrorCode::kInvalidArgument, "there is no layout ", number, ".");
  });
  const LayoutAxes& layout = kLayouts[number];
  checked([&] { RequireRank(x, 3, 3, layout.names); });
  const Ir::Transaction transaction(x.ir());
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  const Dims order(layout.order.begin(), layout.order.end());
  const auto in_layout = [&](Variables results) {
    results[0] = Reordered(results[0], InverseOrder(order));
    return results;
  };

  Pass pass = {&ops.layer, x.location(), Reordered(x, order), weights, states};
  if (options.lengths.valid()) checked([&] { ApplyLengths(pass, options.lengths); });
  if (options.direction == Direction::kForward) return in_layout(build(pass));
  if (options.direction == Direction::kBackward) return in_layout(Backwards(pass, build));

  const std::array passes = checked([&] { return SplitDirections(pass); });
  const Variables forward = in_layout(build(passes[0]));
  const Variables backward = in_layout(Backwards(passes[1], build));
  Variables results = {JoinOutputs({forward[0], backward[0]}, options.direction, layout)};
  for (size_t i = 1; i < forward.size(); ++i) results.push_back(Stack({forward[i], backward[i]}));
  return results;
}

}  // namespace cotangent
