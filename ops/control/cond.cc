#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/control/region_rules.h"

namespace cotangent {
namespace {

Types CondTypes(const NodeView& op) {
  RequireBoolScalar(op.input());
  for (const int branch : {0, 1})
    RequireLike(Parameters(op, branch), {}, "parameters", "any branch");
  Types types = TypesOf(Results(op, 0));
  if (types.empty()) Fail(ErrorCode::kInvalidArgument, "the branches must return something.");
  RequireLike(Results(op, 1), types, "the false branch's results", "the true branch's");
  return types;
}

// A cond on the same condition, whose branches run the originals again and pull back through them.
Variables CondGradient(const Backward& op) {
  const auto backward = [&](int branch) {
    const Variables cotangents = op.Through(RegionFunction(op, branch));
    Variables wanted;
    for (int i = 0; i < op.input_count(); ++i) {
      if (op.Needs(i)) wanted.push_back(OrZeros(cotangents[i], op.input(i)));
    }
    return wanted;
  };
  const Variables wanted =
      Cond(op.input(), [&] { return backward(0); }, [&] { return backward(1); });
  Variables cotangents(op.input_count());
  for (int i = 0, next = 0; i < op.input_count(); ++i) {
    if (op.Needs(i)) cotangents[i] = wanted[next++];
  }
  return cotangents;
}

Variables CondTangent(const ForwardNode& op) {
  const auto forward = [&](int branch) {
    return FloatTangents(op.Pushforward(RegionFunction(op, branch), {op.inputs(), op.tangents()}));
  };
  return SpreadOverFloats(
      Cond(op.input(), [&] { return forward(0); }, [&] { return forward(1); }), op.outputs());
}

// Examples that may take different branches go one by one, since the other branch must not run.
Variables CondOfEach(const BatchedNode& op) {
  if (op.is_batched(0)) return {};
  Variables current(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) current[i] = op.Current(i);
  const auto each = [&](int branch) {
    Variables results =
        op.Vectorize(RegionFunction(op, branch), current, BatchedInLoop(op, branch));
    for (int i = 0; i < op.output_count(); ++i)
      results[i] = WithExamples(results[i], op.output(i), op.size());
    return results;
  };
  return Cond(op.input(), [&] { return each(0); }, [&] { return each(1); });
}

const OpDescriptor& kCond = RegisterOp({
    .name = "cond",
    .summary = "The results of one of two branches.",
    .regions = 2,
    .infer = CondTypes,
    .gradient = CondGradient,
    .tangent = CondTangent,
    .batch = CondOfEach,
});

// A branch as the user built it.
struct Built {
  RegionId region;
  std::vector<StateUpdate> updates;
};

// A copy of the branch that also returns a value for each of `variables`: its new one, or its old.
RegionId WithNewState(Ir& ir, const Built& branch, const std::set<ValueId>& variables) {
  return ir.AddRegion({}, [&](const Variables&) {
    Cloner cloner(ir, ir);
    cloner.CloneNodes(ir.region(branch.region));
    std::vector<ValueId> results = ir.region(branch.region).results;
    for (const ValueId variable : variables) {
      const auto update = std::ranges::find(branch.updates, variable, &StateUpdate::variable);
      results.push_back(update == branch.updates.end() ? ir.record().PendingValue(variable)
                                                       : update->value);
    }
    return cloner.Lookup(results);
  });
}

}  // namespace

Variables Cond(const Input& condition, const Branch& if_true, const Branch& if_false) {
  Ir& ir = condition.ir();
  const Ir::Transaction transaction(ir);
  std::set<ValueId> updated;
  const auto build = [&](const Branch& branch) {
    Built built;
    built.region =
        ir.AddRegion({}, [&, first = ir.record().state_updates.size()](const Variables&) {
          Variables results = branch();
          built.updates = TakeUpdates(ir, first);
          return results;
        });
    for (const StateUpdate& update : built.updates) updated.insert(update.variable);
    return built;
  };
  const std::array branches = {build(if_true), build(if_false)};
  if (updated.empty())
    return ApplyAll(kCond, {&condition, 1}, {}, {branches[0].region, branches[1].region});

  Variables outputs =
      ApplyAll(kCond, {&condition, 1}, {},
               {WithNewState(ir, branches[0], updated), WithNewState(ir, branches[1], updated)});
  for (const ValueId variable : std::views::reverse(updated)) {
    ir.record().state_updates.push_back({variable, outputs.back().id()});
    outputs.pop_back();
  }
  return outputs;
}

}  // namespace cotangent
