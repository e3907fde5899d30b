// Float32 products whose operands are stored in 16, 8 or 4 bits.

#include <algorithm>
#include <utility>

#include "cotangent/executors/cpu/anchor_step.h"
#include "cotangent/executors/cpu/array_operands.h"
#include "cotangent/executors/cpu/lower_products.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/cpu/packed_operand.h"
#include "cotangent/kernels/cpu/narrow/bfloat16_gemm.h"
#include "cotangent/kernels/cpu/narrow/narrow_weights.h"
#include "cotangent/ops/quantization/narrow_products.h"

namespace cotangent {
namespace {

// With fewer columns or less depth, a product has kernels of its own in float32.
constexpr int64_t kLeastSide = 16;

Tensor GemmScratch(PlanBuilder& plan, cpu::ProductShape shape) {
  return plan.Scratch(ThreadCount() * cpu::GemmScratchSize<float>(shape) * int64_t{sizeof(float)});
}

Tensor DenseFloats(PlanBuilder& plan, const Tensor& x) {
  return plan.Dense(Converted(plan, x, DataType::kFloat32));
}

PackedOperand<std::byte, void> PackedElements(const PlanBuilder& plan, const Tensor& stored,
                                              const cpu::NarrowLayout& layout,
                                              const Strides& strides) {
  const std::string name = Text(layout.bits, "-bit ", layout.dtype, " rows of ", layout.columns,
                                " by ", Bracketed(strides));
  return {plan,
          stored,
          name,
          layout.bytes(),
          [=](const void* elements, std::byte* packed) {
            layout.PackElements(elements, strides, packed);
          },
          MatrixUnpacking<std::byte, void>(
              layout.depth, layout.columns, strides, layout.bits,
              std::bind_front(&cpu::NarrowLayout::UnpackElements, layout))};
}

bool HasPairs(const Tensor& x, int depth_axis) {
  const Strides& strides = x.layout.strides;
  return x.offset % 2 == 0 &&
         cpu::HasPairs(x.shape()[depth_axis], strides[depth_axis], strides[1 - depth_axis]);
}

// A bfloat16 matrix as one of pairs along its rows, and the strides of that one.
std::pair<Tensor, cpu::Matrix<float>> LeftPairs(PlanBuilder& plan, Tensor a) {
  if (HasPairs(a, 1)) return {a, {nullptr, a.layout.strides[0] / 2, 1}};
  if (a.layout.strides[0] != 1) a = plan.Dense(a, AxisOrder{1, 0});
  const int64_t rows = a.shape()[0];
  const int64_t depth = a.shape()[1];
  const Tensor pairs = plan.New(DataType::kFloat32, {CeilDiv(depth, 2), rows});
  plan.Call({a}, {pairs}, [=, stride = a.layout.strides[1]](const uint16_t* from, float* to) {
    cpu::PairRows({from, stride}, depth, rows, to);
  });
  return {pairs, {nullptr, 1, rows}};
}

void AddBFloat16Product(PlanBuilder& plan, const ProductTensors& t, cpu::ProductShape shape) {
  const auto [a, left] = LeftPairs(plan, t.a);
  const Tensor b = HasPairs(t.b, 0) || t.b.layout.strides[1] == 1 ? t.b : plan.Dense(t.b);
  CallAnchor(plan, ReadsOf(plan, {a, b, t.bias}),
             {t.result, GemmScratch(plan, cpu::InPairs(shape))},
             [shape, left, strides = b.layout.strides, has_bias = t.bias.has_value()](
                 const cpu::Epilogue& epilogue, const float* pairs, const uint16_t* right,
                 const float* bias, float* c, float* scratch) {
               cpu::BFloat16Gemm(shape, {pairs, left.row_stride, left.column_stride},
                                 {right, strides[0], strides[1]}, has_bias ? bias : nullptr, c,
                                 scratch, epilogue);
             });
}

// For 16-bit weights that are packed only once.
void AddProductWithWeights(PlanBuilder& plan, const ProductTensors& t, cpu::ProductShape shape,
                           bool in_pairs) {
  const cpu::NarrowLayout layout = {t.b.dtype, 16, shape.depth, shape.columns};
  const auto elements = PackedElements(plan, t.b, layout, t.b.layout.strides);
  const auto [a, left] =
      in_pairs ? LeftPairs(plan, t.a)
               : std::pair(DenseFloats(plan, t.a), cpu::Matrix<float>{nullptr, shape.depth});
  const auto multiply = in_pairs ? cpu::MultiplyPairsByWeights : cpu::MultiplyByNarrowWeights;
  CallAnchor(plan, ReadsOf(plan, {a, elements.operand(), t.bias}),
             {t.result, GemmScratch(plan, in_pairs ? cpu::InPairs(shape) : shape)},
             [=, has_bias = t.bias.has_value()](const cpu::Epilogue& epilogue, const float* x,
                                                const void* b, const float* bias, float* c,
                                                float* scratch) {
               multiply(shape.rows, {x, left.row_stride, left.column_stride},
                        {layout, elements.Get(b, nullptr)}, has_bias ? bias : nullptr, c, scratch,
                        epilogue);
             });
}

// For 16-bit floats that may change in each run, such as the weights of a training step.
void AddProductWithShortFloats(PlanBuilder& plan, ProductTensors t, cpu::ProductShape shape) {
  t.a = DenseFloats(plan, t.a);
  if (std::ranges::count(t.b.layout.strides, 1) == 0) t.b = plan.Dense(t.b);
  CallAnchor(plan, ReadsOf(plan, t), {t.result, GemmScratch(plan, shape)},
             [shape, right = t.b, has_bias = t.bias.has_value()](
                 const cpu::Epilogue& epilogue, const float* a, const uint16_t* b,
                 const float* bias, float* c, float* scratch) {
               cpu::MultiplyByShortFloats(shape, {a, shape.depth},
                                          cpu::MatrixAt(right.layout, b, 0), right.dtype,
                                          has_bias ? bias : nullptr, c, scratch, epilogue);
             });
}

void LowerMixedProduct(PlanBuilder& plan, const NodeView& op) {
  const auto [a, b] = ProductOperands(plan, op);
  std::optional<Tensor> bias;
  if (op.input_count() > 2) bias = DenseFloats(plan, plan.Of(op.input(2)));
  AddMixedProductStep(plan, {a, b, bias, plan.Define(op.output())});
}

// The strides of a scale or a zero point, as a matrix of [blocks, columns].
Strides ParameterStrides(const Tensor& x, const WeightCodes& form) {
  const Strides& strides = x.layout.strides;
  if (x.rank() < 2) return {0, x.rank() == 0 ? 0 : strides[0]};
  return form.transposed ? Strides{strides[1], strides[0]} : strides;
}

void LowerQuantizedProduct(PlanBuilder& plan, const NodeView& op) {
  const WeightCodes form = WeightCodes::Of(op);
  const Tensor x = DenseFloats(plan, plan.Of(op.input(0)));
  const Tensor codes = DenseInput(plan, op, 1);
  const Tensor scale = plan.Of(op.input(2));
  const Tensor zero = plan.Of(op.input(3));
  const cpu::NarrowLayout layout = {zero.dtype, form.bits, form.depth, form.columns,
                                    form.block_size > 0 ? form.block_size : form.depth};
  const int64_t depth = x.shape().back();
  const cpu::ProductShape shape = {x.size() / depth, form.adjoint ? form.depth : form.columns,
                                   depth};

  const auto elements = PackedElements(
      plan, codes, layout, form.transposed ? Strides{1, form.depth} : Strides{form.columns, 1});
  const std::string parameters = Text(" for ", layout.blocks(), " blocks of ", form.bits,
                                      "-bit rows of ", form.columns, form.transposed ? "'" : "");
  const Strides scale_strides = ParameterStrides(scale, form);
  const PackedOperand<float, void> scales(
      plan, scale, "scales" + parameters, layout.parameter_count(),
      [=](const void* from, float* to) { layout.PackScales(from, scale.dtype, scale_strides, to); },
      scale.dtype == DataType::kFloat32
          ? MatrixUnpacking<float, float>(layout.blocks(), layout.columns, scale_strides, 32,
                                          std::bind_front(&cpu::NarrowLayout::UnpackScales, layout))
          : Unpacking());
  const PackedOperand<uint8_t> zeros(
      plan, zero, "zero points" + parameters, layout.parameter_count(),
      [=, strides = ParameterStrides(zero, form)](const uint8_t* from, uint8_t* to) {
        layout.PackZeroPoints(from, strides, to);
      });
  CallAnchor(
      plan, {x, elements.operand(), scales.operand(), zero},
      {plan.Define(op.output()), GemmScratch(plan, shape), plan.Scratch(elements.scratch_bytes()),
       plan.Scratch(scales.scratch_bytes()), plan.Scratch(zeros.scratch_bytes())},
      [=, has_one_zero = zero.size() == 1](
          const cpu::Epilogue& epilogue, const float* a, const void* b, const void* b_scale,
          const uint8_t* b_zero, float* c, float* scratch, std::byte* for_elements,
          float* for_scales, uint8_t* for_zeros) {
        const bool is_symmetric = has_one_zero && *b_zero == layout.offset();
        const cpu::NarrowWeights weights = {layout, elements.Get(b, for_elements),
                                            scales.Get(b_scale, for_scales),
                                            is_symmetric ? nullptr : zeros.Get(b_zero, for_zeros)};
        const auto multiply =
            form.adjoint ? cpu::MultiplyByTranspose : cpu::MultiplyByNarrowWeights;
        multiply(shape.rows, {a, shape.depth}, weights, nullptr, c, scratch, epilogue);
      });
}

// Codes of 2 bits are left to the decomposition.
bool TakesCodes(const NodeView& op) { return IsFloat32(op) && op.Get<int64_t>("bits") >= 4; }

}  // namespace

void AddMixedProductStep(PlanBuilder& plan, ProductTensors t) {
  if (t.b.rank() == 2 && SizeOf(t.b.dtype) == 2 &&
      std::min(t.b.shape()[0], t.b.shape()[1]) >= kLeastSide) {
    const cpu::ProductShape shape = {t.a.shape()[0], t.b.shape()[1], t.b.shape()[0]};
    const bool in_pairs = t.a.dtype == DataType::kBFloat16 && t.b.dtype == t.a.dtype &&
                          cpu::HasFastBFloat16Products();
    if (plan.Lasts(t.b))
      return AddProductWithWeights(plan, t, shape, in_pairs && shape.rows > cpu::kFewRows);
    if (in_pairs) return AddBFloat16Product(plan, t, shape);
    return AddProductWithShortFloats(plan, t, shape);
  }
  t.a = Converted(plan, t.a, DataType::kFloat32);
  t.b = Converted(plan, t.b, DataType::kFloat32);
  AddProductStep(plan, t);
}

KernelRules NarrowProductRules() {
  return {
      {ops::kMixedMatmul, GivesFloat32, LowerMixedProduct, KernelRule::Fusion::kEpilogue},
      {ops::kQuantizedMatmul, TakesCodes, LowerQuantizedProduct, KernelRule::Fusion::kEpilogue},
  };
}

}  // namespace cotangent
