#include "cotangent/compiler/unrolling/survey.h"

#include <algorithm>

#include "cotangent/autodiff/reverse.h"
#include "cotangent/compiler/unrolling/needed_nodes.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/loops.h"

namespace cotangent {
namespace {

// These keep the code, and so the time to compile it, in proportion to the graph.
constexpr int64_t kMostElements = 512;
constexpr double kMostInstructions = 4096;

using Cost = std::optional<UnrollingCost>;

bool IsKnown(const Dims& dims) { return std::ranges::all_of(dims, &Dim::is_constant); }

bool IsReadable(const SDVariable& x) {
  return IsScalarCodeType(x.dtype()) && IsKnown(x.shape()) && ElementsOf(x) > 0;
}

bool IsSmall(const SDVariable& x) { return IsReadable(x) && ElementsOf(x) <= kMostElements; }

bool AreSmall(const Ir& ir, std::span<const ValueId> values) {
  return std::ranges::all_of(values, [&](ValueId id) { return IsSmall(ir.Handle(id)); });
}

// The time of a node if its region is left to a plan of its own. There too it may be scalar code,
// or part of a batch; and as a kernel it would cut the scalar code around it in two.
double TimeInOwnPlan(const NodeView& op, const UnrollingCost& cost, const ScalarCodeSpeed& speed) {
  const double scalar_ns = cost.ScalarNs(speed);
  const auto is_long = [](const Dim& size) { return size.value() >= kLeastBatchRows; };
  const bool may_be_batch = op.node().regions.empty() && speed.lanes > 1 &&
                            std::ranges::any_of(op.output().shape(), is_long);
  return std::min(may_be_batch ? 2 * scalar_ns / speed.lanes : scalar_ns,
                  cost.KernelNs() + 2 * kStepNs);
}

Cost SurveyNodes(const Ir& ir, std::span<const NodeId> nodes, std::span<const ValueId> results,
                 const Target& target, bool are_region) {
  if (!AreSmall(ir, results)) return std::nullopt;
  UnrollingCost total;
  for (const auto& [id, wanted] : NeededNodes(ir, nodes, results)) {
    const NodeView op(ir, ir.node(id));
    Cost cost = SurveyNode(op, wanted, target);
    if (!cost) return std::nullopt;
    if (are_region) {
      cost->element_ns = TimeInOwnPlan(op, *cost, target.scalar_code);
      cost->step_ns = 0;
    }
    total += *cost;
  }
  return total;
}

// A `while` cannot stack its results here, since their number is not known.
bool CanGive(const NodeView& op, int output) {
  const SDVariable y = op.output(output);
  if (!IsReadable(y)) return false;
  return !op.Is(ops::kWhile) || output < CarriedCount(op) || y.rank() == 0;
}

// A kernel that checks its integers words its errors in its own way. An error in a decomposition is
// left for the pass that expands composites, which reports it only if the node has to run.
Cost SurveyComposite(const NodeView& op, const std::vector<bool>& wanted,
                     const Target& target) try {
  const KernelRule* kernel = target.FindRule(op);
  const bool has_small_inputs = AreSmall(op.ir(), op.node().inputs);
  if (kernel && (kernel->check_integers || !has_small_inputs)) return std::nullopt;
  const Expansion expansion = Expand(op, Decompose);
  if (TypesOf(expansion.outputs) != TypesOf(op.outputs())) return std::nullopt;
  std::vector<ValueId> results;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i]) results.push_back(expansion.outputs[i].id());
  }
  Cost cost = SurveyNodes(*expansion.ir, NodesBehind(*expansion.ir, results), results, target,
                          /*are_region=*/false);
  if (cost && kernel) cost->step_ns = std::min(cost->step_ns, 3 * kStepNs);
  return cost;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

Cost SurveyRegions(const NodeView& op, const std::vector<bool>& wanted, const Target& target) {
  const Ir& ir = op.ir();
  if (!op.IsOneOf({ops::kCond, ops::kWhile, ops::kScan, ops::kCall, ops::kRecompute}) ||
      !std::ranges::all_of(ir.Handles(op.node().operands()), IsReadable)) {
    return std::nullopt;
  }
  UnrollingCost total;
  for (int i = 0; i < std::ssize(op.node().regions); ++i) {
    const Region& region = op.region(i);
    if (!AreSmall(ir, region.parameters)) return std::nullopt;
    const std::vector<ValueId> results = NeededResults(op, i, wanted);
    const Cost cost = SurveyNodes(ir, region.nodes, results, target, /*are_region=*/true);
    if (!cost) return std::nullopt;
    total += *cost;
    total.step_ns += 4 * kStepNs;
  }
  return total;
}

Cost SurveyNode(const NodeView& op, const std::vector<bool>& wanted, const Target& target) {
  const Node& node = op.node();
  if (!IsKnown(AttributeDims(node))) return std::nullopt;
  if (!node.regions.empty()) {
    for (int i = 0; i < op.output_count(); ++i) {
      if (wanted[i] && !CanGive(op, i)) return std::nullopt;
    }
    return SurveyRegions(op, wanted, target);
  }
  // A constant is read where it lies, and only as far as it is needed.
  if (op.Is(ops::kLiteral)) return IsReadable(op.output()) ? Cost(UnrollingCost()) : std::nullopt;
  if (!AreSmall(op.ir(), node.outputs) || !std::ranges::all_of(op.inputs(), IsReadable))
    return std::nullopt;
  const UnrollingRule* rule = FindUnrollingRule(op);
  if (!rule)
    return op.descriptor().is_composite() ? SurveyComposite(op, wanted, target) : std::nullopt;
  if (!AreSmall(op.ir(), std::span(node.inputs).subspan(rule->picks ? 1 : 0))) return std::nullopt;
  const UnrollingCost cost = rule->cost(op);
  return cost.instructions <= kMostInstructions ? Cost(cost) : std::nullopt;
}

}  // namespace cotangent
