#include "cotangent/validation/checks/derivatives.h"

#include <algorithm>
#include <cmath>

#include "cotangent/autodiff/activity.h"
#include "cotangent/autodiff/gradients.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

void CollectOpsOf(const Ir& ir, std::span<const NodeId> nodes, std::set<std::string>& ops) {
  for (const NodeId id : nodes) {
    ops.insert(ir.node(id).op->name);
    for (const RegionId inner : ir.node(id).regions) CollectOpsOf(ir, ir.region(inner).nodes, ops);
  }
}

Shape ShapeInRun(const Graph& graph, const SDVariable& x, const TestRequest& request) {
  if (AllConstant(x.shape())) return ToShape(x.shape());
  return Session(graph, request.On(Device::kReference))
      .Eval(request.feeds, ShapeOf(x))
      .ToVector<int64_t>();
}

// A weight of 1 keeps the findings in the user's terms. The cotangent is another number, divided
// out again exactly, so that a rule which ignores its cotangent is still caught.
Derivative OfScalar(const SDVariable& loss, const Variables& inputs) {
  constexpr double kCotangent = -2;
  Variables gradients = Vjp({loss}, {Full(loss.ir(), loss.type(), kCotangent)}, inputs);
  for (SDVariable& gradient : gradients) gradient /= kCotangent;
  return {{loss}, {NDArray::Ones({}, loss.dtype())}, gradients};
}

Derivative OfWeightedSum(Graph& graph, const Variables& outputs, const Variables& inputs,
                         const TestRequest& request, uint64_t& seed) {
  Derivative derivative{outputs};
  Variables cotangents;
  for (const SDVariable& y : outputs) {
    const NDArray weights =
        NDArray::RandomNormal(ShapeInRun(graph, y, request), ++seed, {0, 1}, DataType::kFloat32);
    derivative.weights.push_back(weights.Cast(y.dtype()));
    cotangents.push_back(HeldLike(graph, y, derivative.weights.back()));
  }
  derivative.gradients = Vjp(outputs, cotangents, inputs);
  return derivative;
}

}  // namespace

std::vector<Derivative> AddDerivatives(Graph& graph, const TestRequest& request) {
  const Variables inputs = Lookup(graph, request.inputs);
  Variables outputs = Lookup(graph, request.losses);
  // Far from the small seeds that users give their own arrays.
  uint64_t seed = (request.seed + 1) << 32;
  std::vector<Derivative> derivatives;
  for (int order = 1; order <= request.order; ++order) {
    derivatives.push_back(outputs.size() == 1 && outputs[0].rank() == 0
                              ? OfScalar(outputs[0], inputs)
                              : OfWeightedSum(graph, outputs, inputs, request, seed));
    outputs = derivatives.back().gradients;
  }
  return derivatives;
}

SDVariable HeldLike(Graph& graph, const SDVariable& like, const NDArray& value) {
  const SDVariable held =
      graph.Variable(graph.ir().names().Fresh("seed"), value, {.trainable = false});
  return AllConstant(like.shape()) ? held : BroadcastTo(held, like.shape());
}

void CollectOps(const Variables& values, const std::optional<Variables>& wrt,
                std::set<std::string>& ops) {
  if (values.empty()) return;
  const Ir& ir = values.front().ir();
  CollectOpsOf(ir,
               wrt ? FindActivity(values, *wrt, Sweep::kReverse).nodes
                   : NodesInUse(ir, ir.region(kRootRegion).nodes, IdsOf(values)),
               ops);
}

Variables FloatsAmong(Variables variables) {
  std::erase_if(variables, [](const SDVariable& x) { return !IsFloat(x.dtype()); });
  return variables;
}

double Magnitude(const NDArray& array) {
  if (array.dtype() == DataType::kString) return 0;
  double largest = 0;
  for (const double x : array.ToVector<double>()) {
    if (std::isfinite(x)) largest = std::max(largest, std::abs(x));
  }
  return largest;
}

}  // namespace cotangent
