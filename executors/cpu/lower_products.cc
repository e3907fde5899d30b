// Matrix products, with and without a bias.

#include <algorithm>

#include "cotangent/core/message.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/gemm.h"
#include "cotangent/kernels/cpu/onednn.h"

namespace cotangent {
namespace {

void LowerFloat64(PlanBuilder& plan, const NodeView& op) {
  const auto [a, b] = ProductOperands(plan, op);
  const cpu::BatchedProduct product{a.layout, b.layout};
  plan.Call({a, b}, {plan.Define(op.output()), plan.Scratch(product.ScratchBytes<double>())},
            [product](const double* x, const double* y, double* z, double* scratch) {
              cpu::Gemm<double>(product, x, y, nullptr, z, scratch);
            });
}

// Packing does not pay for a large product with a vector.
bool LowerWithVector(PlanBuilder& plan, const NodeView& op, const Tensor& a, const Tensor& b) {
  constexpr int64_t kLarge = 256 * 256;
  const auto dense = [](const Tensor& x) {
    return x.rank() == 2 && (x.layout.IsDense() || x.layout.IsDense(Order::kF));
  };
  const auto [rows, columns, depth] = cpu::BatchedProduct{a.layout, b.layout}.shape();
  if (op.input_count() > 2 || !dense(a) || !dense(b) || std::min(rows, columns) > 1 ||
      rows * columns * depth < kLarge) {
    return false;
  }
  const std::optional<cpu::VendorKernel> kernel = cpu::MakeMatMul(a.layout, b.layout);
  if (!kernel) return false;
  plan.Call({a, b}, {plan.Define(op.output()), plan.Scratch(kernel->scratch_bytes)}, kernel->run);
  return true;
}

cpu::Matrix<float> MatrixOf(const Layout& layout, const float* data) {
  return {data, layout.strides[0], layout.strides[1]};
}

// Null if the right operand has to be packed in each run, or if that is a small part of the work.
std::shared_ptr<PackedCopy> PackedOnce(const PlanBuilder& plan, const Tensor& b,
                                       cpu::ProductShape shape) {
  constexpr int64_t kManyRows = 1024;
  if (b.rank() != 2 || shape.rows > kManyRows || shape.columns < 8) return nullptr;
  return plan.Packed(b, {Text("product in panels of ", cpu::PanelGrid<float>(1).width()),
                         cpu::Panels<float>::Size(shape.depth, shape.columns) * SizeOf(b.dtype),
                         [layout = b.layout](const void* weights, void* packed) {
                           cpu::PackForGemm(MatrixOf(layout, static_cast<const float*>(weights)),
                                            layout.shape[0], layout.shape[1],
                                            static_cast<float*>(packed));
                         }});
}

void LowerProduct(PlanBuilder& plan, const NodeView& op) {
  if (!IsFloat32(op)) return LowerFloat64(plan, op);
  const auto [a, b] = ProductOperands(plan, op);
  const cpu::BatchedProduct product{a.layout, b.layout};
  const cpu::ProductShape shape = product.shape();
  const std::shared_ptr<PackedCopy> packed = PackedOnce(plan, b, shape);
  if (!packed && LowerWithVector(plan, op, a, b)) return;
  const bool has_bias = op.input_count() > 2;
  const bool packs_first = !packed && b.rank() == 2 && cpu::PaysToPackFirst<float>(shape);
  const int64_t panel_floats =
      packs_first ? cpu::Panels<float>::Size(shape.depth, shape.columns) : 0;
  plan.Call({a, b, has_bias ? DenseInput(plan, op, 2) : plan.Scratch(0)},
            {plan.Define(op.output()), plan.Scratch(product.ScratchBytes<float>()),
             plan.Scratch(panel_floats * sizeof(float))},
            [=](const float* x, const float* y, const float* bias, float* z, float* scratch,
                float* panels) {
              if (!has_bias) bias = nullptr;
              if (!packed && !packs_first) return cpu::Gemm(product, x, y, bias, z, scratch);
              if (packs_first)
                cpu::PackForGemm(MatrixOf(product.b, y), shape.depth, shape.columns, panels);
              cpu::PackedGemm(shape, MatrixOf(product.a, x),
                              packed ? static_cast<const float*>(packed->Get(y)) : panels, {bias},
                              z, scratch);
            });
}

}  // namespace

KernelRules ProductRules() {
  return {{ops::kMatmul, IsFloat32Or64, LowerProduct}, {ops::kLinear, IsFloat32, LowerProduct}};
}

}  // namespace cotangent
