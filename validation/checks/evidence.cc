#include "cotangent/validation/checks/evidence.h"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "cotangent/autodiff/activity.h"
#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/rules/custom_registry.h"
#include "cotangent/validation/checks/cancellation.h"

namespace cotangent {
namespace {

using Kind = Finding::Kind;

bool HasUsersRule(const Node& node) {
  const CustomOpSpec* spec = FindCustomOp(node.op->name);
  return spec && spec->gradient;
}

// Of the nodes between the inputs and the losses, the last whose cotangents are zero throughout.
// Whatever its rule is, it gives zero.
std::optional<NodeId> FindUnreached(Graph& graph, const TestRequest& request,
                                    const Derivative& derivative, bool only_users_rules) {
  const Ir& ir = graph.ir();
  std::vector<NodeId> nodes =
      FindActivity(derivative.outputs, Lookup(graph, request.inputs), Sweep::kReverse).nodes;
  if (only_users_rules) std::erase_if(nodes, [&](NodeId id) { return !HasUsersRule(ir.node(id)); });
  if (nodes.empty()) return std::nullopt;
  std::ranges::reverse(nodes);

  Variables results;
  for (const NodeId id : nodes)
    std::ranges::copy(FloatsAmong(ir.Handles(ir.node(id).outputs)), std::back_inserter(results));
  Variables seeds;
  for (size_t i = 0; i < derivative.outputs.size(); ++i)
    seeds.push_back(HeldLike(graph, derivative.outputs[i], derivative.weights[i]));
  const std::vector<NDArray> cotangents =
      Session(graph, request.On(Device::kCpu))
          .Eval(request.feeds, Vjp(derivative.outputs, seeds, results));
  std::set<NodeId> reached;
  for (size_t i = 0; i < results.size(); ++i) {
    if (Magnitude(cotangents[i]) > 0) reached.insert(ir.value(results[i].id()).producer);
  }
  const auto unreached =
      std::ranges::find_if(nodes, [&](NodeId id) { return !reached.contains(id); });
  return unreached == nodes.end() ? std::nullopt : std::optional(*unreached);
}

// As they are for Sum(Softmax(x)). Finite differences then rightly find no slope.
bool AreZeroButForRounding(const Graph& graph, TestRequest request, const Derivative& derivative) {
  constexpr double kRoundings = 1024;
  request.order = 1;
  const std::vector<double> terms = SizesOfTerms(graph, request);
  const std::vector<NDArray> gradients =
      Session(graph, request.On(Device::kReference)).Eval(request.feeds, derivative.gradients);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (Magnitude(gradients[i]) > kRoundings * request.epsilon * terms[i]) return false;
  }
  return true;
}

}  // namespace

void RequireEvidence(Graph& graph, const TestRequest& request, const Derivative& derivative,
                     Evidence evidence, ValidationReport& report) {
  const auto fail = [&](Kind kind, const std::string& variable, std::string detail) {
    report.findings.push_back({.kind = kind, .variable = variable, .detail = std::move(detail)});
  };
  const std::string& loss = request.losses.front();
  if (report.gradients_checked == 0) {
    return fail(Kind::kNothingChecked, loss,
                "has no input with an element that may move: all are empty, masked or not finite.");
  }
  if (const std::optional<NodeId> node =
          FindUnreached(graph, request, derivative, evidence != Evidence::kOnlyZeros)) {
    const NodeView op(graph.ir(), graph.ir().node(*node));
    return fail(
        Kind::kNothingChecked, op.output().name(),
        Text("gets no cotangent other than zero, so any gradient rule of ", op.descriptor().name,
             " would pass. Is the batch empty, or a ReLU after it dead?"));
  }
  if (evidence == Evidence::kUnconfirmed && !AreZeroButForRounding(graph, request, derivative)) {
    fail(Kind::kInconclusive, loss, "has no slope that stands out from its rounding error.");
  }
}

}  // namespace cotangent
