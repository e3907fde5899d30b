// A convolution and its adjoints by the processor's products of bfloat16 pairs. The two terms of a
// pair are neighbours along an axis that the pass sums over: the channels, the filters or the
// examples. With that axis halved, each pass is the float32 kernel's.

#include <vector>

#include "cotangent/executors/cpu/anchor_step.h"
#include "cotangent/executors/cpu/array_operands.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/cpu/packed_operand.h"
#include "cotangent/kernels/cpu/narrow/bfloat16_gemm.h"
#include "cotangent/kernels/cpu/nn/convolution_weight_gradient.h"
#include "cotangent/ops/quantization/narrow_products.h"

namespace cotangent {
namespace {

constexpr cpu::LaneFormat kPairs = cpu::LaneFormat::kBFloat16Pair;

// The dense tensor `x`, seen as a matrix of so many rows, with each two rows interleaved.
Tensor Paired(PlanBuilder& plan, const Tensor& x, int64_t rows) {
  const int64_t columns = x.size() / rows;
  Tensor pairs = plan.New(DataType::kFloat32, {CeilDiv(rows, 2), columns});
  plan.Call({x}, {pairs}, [=](const uint16_t* from, float* to) {
    cpu::PairRows({from, columns}, rows, columns, to);
  });
  return pairs;
}

void LowerWeightGradient(PlanBuilder& plan, const NodeView& op) {
  cpu::ConvolutionShape shape = ConvolutionShapeOf(op);
  const int64_t batch = shape.geometry.batch;
  shape.geometry.batch = CeilDiv(batch, 2);
  const AxisOrder order = AxisLast(op.input().rank(), 1);
  const cpu::ConvolutionWeightGradient<float> kernel(shape, kPairs);
  plan.Call({Paired(plan, DenseInput(plan, op, 0, order), batch),
             Paired(plan, DenseInput(plan, op, 1, order), batch)},
            {plan.Define(op.output()), plan.Scratch(kernel.scratch_bytes())},
            [kernel](const float* x, const float* dy, float* dw, float* scratch) {
              kernel.Run(x, dy, dw, scratch);
            });
}

void LowerFiltering(PlanBuilder& plan, const NodeView& op) {
  const bool transposed = UnmixedOp(op) == ops::kConvolutionInputGrad;
  cpu::ConvolutionShape shape = ConvolutionShapeOf(op);
  const int64_t rows = shape.filters * (transposed ? 1 : shape.geometry.channels);
  (transposed ? shape.filters : shape.geometry.channels) /= 2;
  const cpu::Convolution<float> kernel(shape, transposed, kPairs);

  Tensor weights = DenseInput(plan, op, 1);
  PackedOperand<float, void>::Pack pack = [packing = kernel.packing()](const void* pairs,
                                                                       float* to) {
    packing(static_cast<const float*>(pairs), to);
  };
  if (plan.Lasts(weights)) {
    pack = [pack, rows, columns = weights.size() / rows](const void* elements, float* to) {
      std::vector<float> pairs(rows / 2 * columns);
      cpu::PairRows({static_cast<const uint16_t*>(elements), columns}, rows, columns, pairs.data());
      pack(pairs.data(), to);
    };
  } else {
    weights = Paired(plan, weights, rows);
  }
  const PackedOperand<float, void> filters(
      plan, weights, transposed ? "transposed convolution in pairs" : "convolution in pairs",
      kernel.packing().size(), pack);
  const AxisOrder order = AxisLast(op.input().rank(), 1);
  CallAnchor(plan, {DenseInput(plan, op, 0, order), weights},
             {plan.Define(op.output(), order), plan.Scratch(filters.scratch_bytes())},
             [kernel, filters](const cpu::Epilogue& epilogue, const float* source, const void* w,
                               float* result, float* scratch) {
               kernel.Run(source, filters.Get(w, scratch), result, epilogue);
             });
}

// A pointwise convolution is a product of matrices, which pairs its operands by itself.
bool TakesPairs(const NodeView& op) {
  return op.input(0).dtype() == DataType::kBFloat16 && op.input(1).dtype() == DataType::kBFloat16 &&
         op.Get<int64_t>("groups") == 1 && cpu::HasFastBFloat16Products() &&
         !IsPointwise(ConvolutionShapeOf(op));
}

bool PairsExamples(const NodeView& op) {
  return UnmixedOp(op) == ops::kConvolutionWeightGrad && op.input().dim(0).value() > 1 &&
         TakesPairs(op);
}

// With few channels in the result, the kernels for float32 have better ways.
bool PairsChannels(const NodeView& op) {
  constexpr int64_t kLeastChannels = 8;
  return UnmixedOp(op) != ops::kConvolutionWeightGrad && op.input().dim(1).value() % 2 == 0 &&
         op.output().dim(1).value() >= kLeastChannels && TakesPairs(op);
}

}  // namespace

KernelRules BFloat16ConvolutionRules() {
  return {
      {ops::kMixedConvolution, PairsExamples, LowerWeightGradient},
      {ops::kMixedConvolution, PairsChannels, LowerFiltering, KernelRule::Fusion::kEpilogue},
  };
}

}  // namespace cotangent
