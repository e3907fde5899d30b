// Matrix products. A bias is left to the elementwise kernel that follows.

#include "cotangent/executors/cuda/lowering.h"
#include "cotangent/kernels/cuda/gemm.h"

namespace cotangent::cuda {
namespace {

void LowerProduct(Builder& plan, const NodeView& op) {
  const Tensor result = plan.Define(op.output());
  if (HasEmptyArray(op)) return plan.Fill(result, 0);
  const auto [a, b] = ProductOperands(plan, op);
  Shape shape = a.shape();
  shape.back() = b.shape().back();
  if (IsFloat(a.dtype)) return AddProduct(plan, a, b, result.View(Layout::Dense(shape)));
  plan.AddKernel({plan.Dense(a), plan.Dense(b)}, {result},
                 Instance("products.cuh", "IntegerProduct", a.dtype),
                 plan.grids().Over(result.size()),
                 LinesOf(shape, shape.size() - 2, shape.size() - 1), a.shape().back());
}

}  // namespace

void AddProduct(Builder& plan, Tensor a, Tensor b, const Tensor& c) {
  for (Tensor* operand : {&a, &b}) {
    if (!Gemm::CanRead(operand->layout)) *operand = plan.Dense(*operand);
  }
  const Gemm gemm(c.dtype, a.layout, b.layout, c.layout, {plan.settings().allow_tf32});
  constexpr int64_t kMostCalls = 16;
  if (gemm.calls() <= kMostCalls) {
    return plan.Call({a, b}, {c, plan.Scratch(gemm.workspace_bytes())}, gemm);
  }
  const Tensor dense = c.layout.IsDense() ? c : plan.New(c.dtype, c.shape());
  AddProduct(plan, plan.Dense(a), plan.Dense(b), dense);
  if (dense != c) plan.Copy(dense, c);
}

KernelRules ProductRules() { return {Rule(ops::kMatmul, Always, LowerProduct)}; }

}  // namespace cotangent::cuda
