// Matrix products, with and without a bias.

#include "cotangent/executors/cpu/lower_products.h"

#include <algorithm>
#include <array>

#include "cotangent/executors/cpu/anchor_step.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/cpu/packed_operand.h"
#include "cotangent/kernels/cpu/gemm.h"
#include "cotangent/kernels/cpu/integer_products.h"
#include "cotangent/kernels/cpu/small_products.h"
#include "cotangent/kernels/cpu/vector_products.h"

namespace cotangent {
namespace {

// The two stacks with as few leading axes as their strides allow.
cpu::BatchedProduct ProductOf(const Tensor& a, const Tensor& b) {
  if (a.rank() <= 3) return {a.layout, b.layout};
  std::array stacks = {a.layout, b.layout};
  for (Layout& stack : stacks) {
    stack.shape.resize(a.rank() - 2);
    stack.strides.resize(a.rank() - 2);
  }
  Coalesce(stacks);
  const auto with_matrices = [](Layout stack, const Layout& whole) {
    stack.shape.insert(stack.shape.end(), whole.shape.end() - 2, whole.shape.end());
    stack.strides.insert(stack.strides.end(), whole.strides.end() - 2, whole.strides.end());
    return stack;
  };
  return {with_matrices(stacks[0], a.layout), with_matrices(stacks[1], b.layout)};
}

template <typename T>
void AddSmallProducts(PlanBuilder& plan, const ProductTensors& t) {
  CallAnchor(plan, ReadsOf(plan, t), {t.result},
             [product = ProductOf(t.a, t.b), has_bias = t.bias.has_value()](
                 const cpu::Epilogue& epilogue, const T* a, const T* b, const T* bias, T* c) {
               cpu::MultiplySmall(product, a, b, has_bias ? bias : nullptr, c, epilogue);
             });
}

// Whether consecutive elements along one of the last two axes, which has several, are adjacent.
bool HasDenseLines(const Tensor& x) {
  const auto is_dense = [&](int axis) {
    return x.shape()[axis] > 1 && x.layout.strides[axis] == 1;
  };
  return is_dense(x.rank() - 1) || is_dense(x.rank() - 2);
}

// The result is small beside the matrix, so its epilogue may as well be a step of its own.
template <typename T>
void AddVectorProducts(PlanBuilder& plan, const ProductTensors& t) {
  const cpu::BatchedProduct product = ProductOf(t.a, t.b);
  plan.Call(ReadsOf(plan, t),
            {t.result, plan.Scratch(cpu::VectorProductScratchSize(product) * sizeof(T))},
            [product, has_bias = t.bias.has_value()](const T* a, const T* b, const T* bias, T* c,
                                                     T* scratch) {
              cpu::MultiplyWithVectors(product, a, b, has_bias ? bias : nullptr, c, scratch);
            });
}

template <typename T>
void AddPackedProduct(PlanBuilder& plan, ProductTensors t, const PackedOperand<T>& packed) {
  t.b = packed.operand();
  const cpu::BatchedProduct product = ProductOf(t.a, t.b);
  CallAnchor(
      plan, ReadsOf(plan, t),
      {t.result, plan.Scratch(product.ScratchBytes<T>()), plan.Scratch(packed.scratch_bytes())},
      [product, packed, has_bias = t.bias.has_value()](const cpu::Epilogue& epilogue, const T* a,
                                                       const T* b, const T* bias, T* c, T* scratch,
                                                       T* panels) {
        cpu::PackedGemm(product.shape(), cpu::MatrixAt(product.a, a, 0), packed.Get(b, panels),
                        {has_bias ? bias : nullptr}, c, scratch, epilogue);
      });
}

template <typename T>
void AddProducts(PlanBuilder& plan, const ProductTensors& t) {
  const cpu::BatchedProduct product = ProductOf(t.a, t.b);
  const cpu::ProductShape shape = product.shape();
  const bool has_vectors =
      std::min(shape.rows, shape.columns) == 1 && HasDenseLines(t.a) && HasDenseLines(t.b);
  const bool is_tiny = shape.rows * shape.columns * shape.depth <= 1024;
  if (cpu::IsSmall(shape) && (is_tiny || product.count() > 1) &&
      !(has_vectors && shape.depth >= 16))
    return AddSmallProducts<T>(plan, t);
  if (cpu::IsThin(shape) && !has_vectors) return AddSmallProducts<T>(plan, t);

  if (t.b.rank() == 2) {
    // With very many rows, packing is too small a part of the work to be worth a copy's memory.
    constexpr int64_t kManyRows = 4096;
    const bool is_worth_a_copy = shape.rows <= kManyRows && shape.columns >= 8;
    const PackedOperand<T> packed(
        plan, t.b, is_worth_a_copy ? "product" : "",
        cpu::Panels<T>::Size(shape.depth, shape.columns),
        [layout = t.b.layout](const T* b, T* panels) {
          cpu::PackForGemm(cpu::MatrixAt(layout, b, 0), layout.shape[0], layout.shape[1], panels);
        },
        MatrixUnpacking<T, T>(shape.depth, shape.columns, t.b.layout.strides, 8 * sizeof(T),
                              std::bind_front(&cpu::PackedLayout<T>::Unpack,
                                              cpu::PackedLayout<T>(shape.depth, shape.columns))));
    if (packed.is_packed_once() || (!has_vectors && cpu::PaysToPackFirst<T>(shape)))
      return AddPackedProduct(plan, t, packed);
  }
  if (has_vectors) return AddVectorProducts<T>(plan, t);
  CallAnchor(plan, ReadsOf(plan, t), {t.result, plan.Scratch(product.ScratchBytes<T>())},
             [product, has_bias = t.bias.has_value()](const cpu::Epilogue& epilogue, const T* a,
                                                      const T* b, const T* bias, T* c, T* scratch) {
               cpu::Gemm(product, a, b, has_bias ? bias : nullptr, c, scratch, epilogue);
             });
}

void LowerProduct(PlanBuilder& plan, const NodeView& op) {
  const auto [a, b] = ProductOperands(plan, op);
  std::optional<Tensor> bias;
  if (op.Is(ops::kLinear)) bias = DenseInput(plan, op, 2);
  AddProductStep(plan, {a, b, bias, plan.Define(op.output())});
}

bool HasIntegers(const NodeView& op) { return IsInteger(op.input().dtype()); }

void LowerIntegerProduct(PlanBuilder& plan, const NodeView& op) {
  auto [a, b] = ProductOperands(plan, op);
  if (b.layout.strides.back() != 1 && b.shape().back() > 1) b = plan.Dense(b);
  plan.Call(
      {a, b}, {plan.Define(op.output())},
      [product = ProductOf(a, b), bytes = SizeOf(a.dtype)](const void* x, const void* y, void* z) {
        cpu::MultiplyIntegers(product, bytes, x, y, z);
      });
}

}  // namespace

Tensors ReadsOf(PlanBuilder& plan, const ProductTensors& t) {
  return {t.a, t.b, t.bias ? *t.bias : plan.Scratch(0)};
}

void AddProductStep(PlanBuilder& plan, const ProductTensors& tensors) {
  if (tensors.a.dtype != tensors.result.dtype || tensors.b.dtype != tensors.result.dtype)
    return AddMixedProductStep(plan, tensors);
  if (tensors.result.dtype == DataType::kFloat32) return AddProducts<float>(plan, tensors);
  AddProducts<double>(plan, tensors);
}

KernelRules ProductRules() {
  return {
      {ops::kMatmul, IsFloat32Or64, LowerProduct, KernelRule::Fusion::kEpilogue},
      {ops::kMatmul, HasIntegers, LowerIntegerProduct},
      {ops::kLinear, IsFloat32Or64, LowerProduct, KernelRule::Fusion::kEpilogue},
  };
}

}  // namespace cotangent
