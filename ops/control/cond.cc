#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/control/residuals.h"

namespace cotangent {
namespace {

Types CondTypes(const NodeView& op) {
  RequireBoolScalar(op.input());
  for (const int branch : {0, 1})
    RequireLike(Parameters(op, branch), {}, "parameters", "any branch");
  const std::array results = {Results(op, 0), Results(op, 1)};
  if (results[0].empty()) Fail(ErrorCode::kInvalidArgument, "the branches must return something.");
  CheckResidualCount(op, results[0].size());
  const bool may_differ = op.Get<bool>("sizes_may_differ");
  (may_differ ? RequireRanksLike : RequireLike)(results[1], TypesOf(results[0]),
                                                "the false branch's results", "the true branch's");
  Types types;
  for (size_t i = 0; i < results[0].size(); ++i) {
    Dims& shape = types.emplace_back(TypeOutside(op, 0, results[0][i])).shape;
    const Dims other = TypeOutside(op, 1, results[1][i]).shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (other[axis] == kOwnSize || (may_differ && other[axis] != shape[axis]))
        shape[axis] = kOwnSize;
    }
  }
  return types;
}

// A cond on the same condition, for a rule. Its branches differ in size only if those of `op` do.
Variables CondLike(const NodeView& op, const std::function<Variables(int)>& branch) {
  const auto region = [&](int index) {
    return op.ir().AddRegion({}, [&](const Variables&) { return branch(index); });
  };
  return ApplyAll(op.descriptor(), AsInputs({op.input()}),
                  {{"sizes_may_differ", !op.node().own_sizes.empty()}}, {region(0), region(1)});
}

Variables CondGradient(const Backward& op) {
  return BranchGradient(op, [&](const auto& backward) { return CondLike(op, backward); });
}

Variables CondTangent(const ForwardNode& op) {
  const auto forward = [&](int branch) {
    auto [values, tangents] =
        op.Pushforward(RegionFunction(op, branch), {op.inputs(), op.tangents()});
    for (size_t i = 0; i < values.size(); ++i) {
      if (tangents[i].valid()) tangents[i] = EnsureShape(tangents[i], values[i].shape());
    }
    return FloatTangents({values, tangents});
  };
  return SpreadOverFloats(CondLike(op, forward), op.outputs());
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
  return CondLike(op, each);
}

const OpDescriptor& kCond = RegisterOp({
    .name = "cond",
    .summary = "The results of one of two branches.",
    .attributes = {{"sizes_may_differ", AttributeType::kBool, false}, ResidualsAttribute()},
    .regions = 2,
    .infer = CondTypes,
    .gradient = CondGradient,
    .tangent = CondTangent,
    .batch = CondOfEach,
    .saved_outputs = ResidualCount,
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
  // The outputs of a composite have the sizes that its decomposition shows.
  const Attributes attributes = {{"sizes_may_differ", ir.purpose() != Ir::Purpose::kExpansion}};
  if (updated.empty())
    return ApplyAll(kCond, {&condition, 1}, attributes, {branches[0].region, branches[1].region});

  Variables outputs =
      ApplyAll(kCond, {&condition, 1}, attributes,
               {WithNewState(ir, branches[0], updated), WithNewState(ir, branches[1], updated)});
  for (const ValueId variable : std::views::reverse(updated)) {
    ir.record().state_updates.push_back({variable, outputs.back().id()});
    outputs.pop_back();
  }
  return outputs;
}

}  // namespace cotangent
