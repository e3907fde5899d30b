#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/control_flow.h"
#include "cotangent/ops/rules/region_rules.h"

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

}  // namespace

Variables Cond(const Input& condition, const Branch& if_true, const Branch& if_false) {
  const Ir::Transaction transaction(condition.ir());
  std::vector<RegionId> branches;
  for (const Branch* branch : {&if_true, &if_false}) {
    branches.push_back(condition.ir().AddRegion({}, [&](const Variables&) { return (*branch)(); }));
  }
  return ApplyAll(kCond, {&condition, 1}, {}, branches);
}

}  // namespace cotangent
