// Matrix products, with and without a bias.

#include <algorithm>

#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/gemm.h"
#include "cotangent/kernels/cpu/onednn.h"

namespace cotangent {
namespace {

void LowerFloat64(PlanBuilder& plan, const NodeView& op) {
  auto [a, b] = ProductOperands(plan, op);
  for (Tensor* operand : {&a, &b}) {
    if (!cpu::FitsBlas(operand->layout)) *operand = plan.Dense(*operand);
  }
  plan.Call({a, b}, {plan.Define(op.output())},
            [product = cpu::BatchedProduct{a.layout, b.layout}](
                const double* x, const double* y, double* z) { cpu::Gemm(product, x, y, z); });
}

// oneDNN is the faster for large products of two kinds: those with a vector, where packing does not
// pay, and deep ones whose left operand is transposed, as in the gradient of a weight matrix.
bool SuitsOneDnn(const Layout& a, const Layout& b) {
  constexpr int64_t kLarge = 256;
  const auto dense = [](const Layout& x) { return x.IsDense() || x.IsDense(Order::kF); };
  if (a.rank() != 2 || !dense(a) || !dense(b)) return false;
  const auto [rows, columns, depth] = cpu::BatchedProduct{a, b}.shape();
  if (rows == 1 || columns == 1) return rows * columns * depth >= kLarge * kLarge;
  return !a.IsDense() && std::min({rows, columns, depth}) >= kLarge;
}

void LowerProduct(PlanBuilder& plan, const NodeView& op) {
  if (!IsFloat32(op)) return LowerFloat64(plan, op);
  const auto [a, b] = ProductOperands(plan, op);
  const bool has_bias = op.input_count() > 2;
  if (!has_bias && SuitsOneDnn(a.layout, b.layout)) {
    if (const std::optional<cpu::VendorKernel> kernel = cpu::MakeMatMul(a.layout, b.layout)) {
      return plan.Call({a, b}, {plan.Define(op.output()), plan.Scratch(kernel->scratch_bytes)},
                       kernel->run);
    }
  }
  const cpu::BatchedProduct product{a.layout, b.layout};
  plan.Call({a, b, has_bias ? DenseInput(plan, op, 2) : plan.Scratch(0)},
            {plan.Define(op.output()), plan.Scratch(product.scratch_bytes())},
            [product, has_bias](const float* x, const float* y, const float* bias, float* z,
                                float* scratch) {
              cpu::Gemm(product, x, y, has_bias ? bias : nullptr, z, scratch);
            });
}

}  // namespace

Lowerings ProductLowerings() {
  return {{"matmul", {IsFloat32Or64, LowerProduct}}, {"linear", {IsFloat32, LowerProduct}}};
}

}  // namespace cotangent
