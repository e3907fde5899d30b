#include "cotangent/compiler/lowering.h"

namespace cotangent {
namespace {

// `x` broadcast to the leading axes of the product.
Tensor Batched(const Tensor& x, Shape product) {
  std::copy(x.shape().end() - 2, x.shape().end(), product.end() - 2);
  return x.View(x.layout.BroadcastTo(product));
}

}  // namespace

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
