#include "cotangent/validation/checks/gradient_checker.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/quantization/codes.h"
#include "cotangent/ops/rules/custom_registry.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/validation/checks/derivative_checker.h"
#include "cotangent/validation/checks/evidence.h"
#include "cotangent/validation/checks/forward_checker.h"
#include "cotangent/validation/checks/frozen_stops.h"

namespace cotangent {
namespace {

// A custom kernel without float64 rounds as its own type does, even in the float64 copy.
void AllowForNarrowKernels(const std::set<std::string>& ops, TestRequest& request) {
  for (const std::string& op : ops) {
    const CustomOpSpec* spec = FindCustomOp(op);
    if (!spec || !spec->kernel || std::ranges::count(spec->kernel_types, DataType::kFloat64) > 0)
      continue;
    const double epsilon = spec->kernel_types.back() == DataType::kFloat32 ? 0x1p-23 : 0x1p-7;
    // One kernel rounds a few times, where the usual allowance is for a whole graph.
    request.epsilon = std::max(request.epsilon, epsilon / 8);
  }
}

// The ops of a gradient are held to finite differences, but those of its function to nothing.
void NoteCoverage(const Graph& graph, const TestRequest& request, const Derivative& derivative,
                  ValidationReport& report) {
  CollectOps(derivative.outputs, Lookup(graph, request.inputs), report.ops_with_gradients_checked);
  std::set<std::string> of_function;
  std::set<std::string> of_gradient;
  CollectOps(Lookup(graph, request.losses), std::nullopt, of_function);
  CollectOps(derivative.gradients, std::nullopt, of_gradient);
  for (const std::string& op : of_gradient) {
    if (!of_function.contains(op)) report.ops_with_values_checked.insert(op);
  }
}

// The copy that is checked has the decompositions of these ops, which define their gradients.
void NoteStraightThrough(const Graph& graph, const TestRequest& request, ValidationReport& report) {
  std::set<std::string> ops;
  CollectOps(Lookup(graph, request.losses), Lookup(graph, request.inputs), ops);
  for (const OpDescriptor* op : AllOps()) {
    if (!PassesStraightThrough(*op) || !ops.contains(op->name)) continue;
    report.straight_through_ops.insert(op->name);
    if (report.gradients_checked > 0) report.ops_with_gradients_checked.insert(op->name);
  }
}

}  // namespace

void CheckGradients(const Graph& graph, TestRequest request, ValidationReport& report) {
  using enum TestCase::Stage;
  if (request.order == 0 || (!request.Runs(kFiniteDifferences) && !request.Runs(kForwardMode)))
    return;
  for (auto& [name, feed] : request.feeds) {
    if (IsFloat(feed.dtype())) feed = feed.Cast(DataType::kFloat64).Dup();
  }
  Graph wide =
      WithStopsFrozen(Graph(CloneGraph(graph.ir(), {.float_type = DataType::kFloat64})), request);
  std::vector<NDArray> inputs;
  for (const SDVariable& x : Lookup(wide, request.inputs)) {
    const std::optional<NDArray>& held = wide.ir().value(x.id()).array;
    if (!held && !request.feeds.contains(x.name())) {
      Fail(ErrorCode::kInvalidArgument, "feed ", Quoted(x.name()), " to check its gradient.");
    }
    inputs.push_back(request.feeds.contains(x.name()) ? request.feeds.at(x.name()) : *held);
  }

  const std::vector<Derivative> derivatives = AddDerivatives(wide, request);
  std::set<std::string> ops;
  CollectOps(Joined(Lookup(wide, request.losses), derivatives.back().gradients), std::nullopt, ops);
  AllowForNarrowKernels(ops, request);
  request.values_steer_work = ops.contains("while") || ops.contains("as_dims");
  const Session session(wide,
                        request.On(request.directions > 0 ? Device::kCpu : Device::kReference));
  ValidationReport own;
  std::vector<Evidence> evidence_by_order;
  for (int order = 1; order <= request.order && own.ok(); ++order) {
    const Derivative& derivative = derivatives[order - 1];
    if (request.Runs(kFiniteDifferences)) {
      const Evidence evidence =
          CheckByDifferences(session, request, inputs, derivative, order, own);
      evidence_by_order.push_back(evidence);
    }
    if (request.Runs(kForwardMode) && own.ok())
      CheckForwardMode(wide, request, inputs, derivative, order, own);
    if (own.gradients_checked > 0) NoteCoverage(wide, request, derivative, report);
  }
  // Where every gradient is zero, as at a minimum, a higher order may still have tried the rules.
  const bool is_made_good = !evidence_by_order.empty() &&
                            evidence_by_order.front() == Evidence::kOnlyZeros &&
                            std::ranges::count(evidence_by_order, Evidence::kSome) > 0;
  if (!evidence_by_order.empty() && !is_made_good && own.ok())
    RequireEvidence(wide, request, derivatives.front(), evidence_by_order.front(), own);
  report.findings.insert(report.findings.end(), own.findings.begin(), own.findings.end());
  report.gradients_checked += own.gradients_checked;
  report.projections_checked += own.projections_checked;
  std::set<std::string> of_losses;
  CollectOps(Lookup(graph, request.losses), std::nullopt, of_losses);
  report.holds_stopped_values = of_losses.contains("stop_gradient");
  NoteStraightThrough(graph, request, report);
}

}  // namespace cotangent
