#include "cotangent/compiler/passes/lower.h"

#include "cotangent/compiler/passes/lower_row_chain.h"
#include "cotangent/compiler/passes/lower_unrolled_group.h"
#include "cotangent/compiler/plan/movement.h"

namespace cotangent {
namespace {

// A tile leaves this to the plan around it, whose error can count the elements from the first.
void LowerChecks(PlanBuilder& plan, NodeId id, const Target& target) {
  const NodeView op(plan.ir(), plan.ir().node(id));
  const KernelRule* rule = target.FindRule(op);
  if (!rule || !rule->check_integers) return;
  plan.BeginSteps({id}, "check");
  rule->check_integers(plan, op);
}

void LowerAnchor(PlanBuilder& plan, NodeId id, const Target& target) {
  const NodeView op(plan.ir(), plan.ir().node(id));
  if (!plan.is_nested()) LowerChecks(plan, id, target);
  plan.BeginSteps({id});
  if (!op.node().regions.empty()) return target.lower_control_flow(plan, op);
  if (const KernelRule* rule = target.FindRule(op)) return rule->lower(plan, op);
  if (LowerMovement(plan, op)) return;
  plan.BeginSteps({id}, op.descriptor().name + " (reference)");
  target.lower_fallback(plan, op);
}

}  // namespace

void Lower(PlanBuilder& plan, const Cluster& cluster, const Target& target) {
  plan.BeginCluster(cluster);
  if (cluster.unrolled) return LowerUnrolledGroup(plan, cluster, target);
  if (cluster.chain) {
    for (const NodeId id : cluster.Nodes()) LowerChecks(plan, id, target);
    return LowerRowChain(plan, *cluster.chain, target);
  }
  if (cluster.anchor) LowerAnchor(plan, *cluster.anchor, target);
  if (!cluster.epilogue || plan.IsBound(cluster.epilogue->outputs.front())) return;
  if (cluster.reshape) LowerAnchor(plan, *cluster.reshape, target);
  plan.BeginSteps(cluster.epilogue->nodes);
  target.lower_elementwise(plan, *cluster.epilogue);
}

}  // namespace cotangent
