#include "cotangent/compiler/plan/lowering.h"

#include "cotangent/compiler/plan/movement.h"

namespace cotangent {
namespace {

// `x` broadcast to the leading axes of the product.
Tensor Batched(const Tensor& x, Shape product) {
  std::copy(x.shape().end() - 2, x.shape().end(), product.end() - 2);
  return x.View(x.layout.BroadcastTo(product));
}

}  // namespace

Tensors BroadcastInputs(const PlanBuilder& plan, const ElementwiseGroup& group) {
  const Shape shape = ToShape(plan.ir().value(group.outputs.front()).type.shape);
  Tensors inputs;
  for (const SDVariable& input : plan.ir().Handles(group.inputs)) {
    const Tensor& x = plan.Of(input);
    inputs.push_back(x.View(x.layout.BroadcastTo(shape)));
  }
  return inputs;
}

AxisOrder OutputOrder(const PlanBuilder& plan, const ElementwiseGroup& group,
                      const Tensors& inputs) {
  const bool gives_result =
      std::ranges::any_of(group.outputs, [&](ValueId id) { return plan.IsResult(id); });
  return gives_result ? AxesInOrder(inputs.front().rank()) : InheritedOrder(inputs);
}

std::pair<Tensor, Tensor> ProductOperands(PlanBuilder& plan, const NodeView& op) {
  Tensor a = plan.Of(op.input(0));
  const Tensor& b = plan.Of(op.input(1));
  if (b.rank() > 2) {
    const Shape shape = ToShape(op.output().shape());
    return {Batched(a, shape), Batched(b, shape)};
  }
  const Shape matrix = {a.size() / a.shape().back(), a.shape().back()};
  if (!a.layout.Reshaped(matrix)) a = plan.Dense(a);
  return {a.View(*a.layout.Reshaped(matrix)), b};
}

}  // namespace cotangent
