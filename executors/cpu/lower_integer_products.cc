// Products and convolutions of 8-bit codes.

#include <algorithm>

#include "cotangent/executors/cpu/anchor_step.h"
#include "cotangent/executors/cpu/array_operands.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/cpu/packed_operand.h"
#include "cotangent/kernels/cpu/narrow/integer_product.h"

namespace cotangent {
namespace {

using PackedCodes = PackedOperand<std::byte, uint8_t>;

// The dense codes `x` as a kernel's left operand.
Tensor Padded(PlanBuilder& plan, const cpu::CodePadding& padding, const Tensor& x,
              const Tensor& zero) {
  if (!padding.IsNeeded() && x.offset % cpu::kCodesPerLane == 0) return x;
  const cpu::WindowGeometry g = padding.Padded();
  Tensor padded = plan.New(DataType::kInt32, {g.batch, ElementCount(g.image), g.channels});
  plan.Call({x, zero}, {padded}, [padding](const uint8_t* codes, const uint8_t* fill, uint8_t* to) {
    padding(codes, *fill, to);
  });
  return padded;
}

// Whether the zero points of a right operand are all 0 as signed bytes, as they usually are.
bool AreSymmetric(const uint8_t* zeros, int64_t count, DataType dtype) {
  return std::count(zeros, zeros + count, cpu::ToSigned(dtype)) == count;
}

// One zero point, or a dense one for each element of `shape`.
Tensor ZeroPointsFor(PlanBuilder& plan, const SDVariable& zero, const Shape& shape) {
  const Tensor& x = plan.Of(zero);
  return x.size() == 1 ? x : plan.Dense(x.View(x.layout.BroadcastTo(shape)));
}

int64_t StrideOf(const Tensor& zero_points) { return zero_points.size() == 1 ? 0 : 1; }

// `count` products, whose left operands and results follow each other.
struct Products {
  cpu::ProductShape shape;
  int64_t count;
  Tensor a;  // Dense.
  Tensor b;
  Tensor a_zero;
  Tensor b_zero;
  Tensor result;
};

void AddProducts(PlanBuilder& plan, const Products& p) {
  const auto [rows, columns, depth] = p.shape;
  const cpu::CodePadding padding = {{.batch = p.count * rows, .channels = depth}, 1, p.a.dtype};
  const cpu::IntegerGemm gemm(p.shape, p.a.dtype, p.b.dtype);
  const Strides& strides = p.b.layout.strides;
  const PackedCodes packed(
      plan, p.b, p.count == 1 ? "integer product" : "", gemm.packed_bytes(),
      [gemm, down = strides.end()[-2], across = strides.back()](const uint8_t* b, std::byte* to) {
        gemm.Pack({b, down, across}, to);
      },
      MatrixUnpacking<std::byte, uint8_t>(depth, columns, std::span(strides).last(2), 8,
                                          std::bind_front(&cpu::IntegerGemm::Unpack, gemm)));
  // With enough matrices each thread takes whole ones, and has memory of its own to pack them in.
  const int64_t packers = p.count < ThreadCount() ? 1 : ThreadCount();
  const auto run = [p, gemm, packed, packers, pitch = RoundUp(depth, cpu::kCodesPerLane)](
                       const cpu::Epilogue& epilogue, const uint8_t* a, const uint8_t* b,
                       const uint8_t* a_zero, const uint8_t* b_zero, int32_t* c, int32_t* row_sums,
                       std::byte* scratch, std::byte* panels) {
    const bool is_symmetric = AreSymmetric(b_zero, p.b_zero.size(), p.b.dtype);
    const auto multiply = [&](Share share) {
      for (int64_t i = share.begin; i < share.end; ++i) {
        const int64_t top = i * p.shape.rows;
        const cpu::ZeroPoints zeros = {a_zero + top * StrideOf(p.a_zero), StrideOf(p.a_zero),
                                       b_zero + i * p.shape.columns * StrideOf(p.b_zero),
                                       StrideOf(p.b_zero), is_symmetric ? nullptr : row_sums + top};
        if (!is_symmetric) gemm.SumRows(a + top * pitch, zeros, row_sums + top);
        cpu::Epilogue shifted = epilogue;
        if (shifted) {
          shifted->first_element += top * p.shape.columns;
          shifted->first_thread += share.index;
        }
        const std::byte* const right = packed.Get(cpu::MatrixAt(p.b.layout, b, i).data,
                                                  panels + share.index * packed.scratch_bytes());
        gemm.Run(a + top * pitch, right, zeros, c + top * p.shape.columns,
                 scratch + share.index * gemm.scratch_bytes(), shifted);
      }
    };
    if (packers == 1) return multiply({0, p.count, 0});
    ParallelFor(p.count, (p.shape.rows + pitch) * p.shape.columns, multiply);
  };
  CallAnchor(plan, {Padded(plan, padding, p.a, p.a_zero), packed.operand(), p.a_zero, p.b_zero},
             {p.result, plan.Scratch(p.count * rows * int64_t{sizeof(int32_t)}),
              plan.Scratch(ThreadCount() * gemm.scratch_bytes()),
              plan.Scratch(packers * packed.scratch_bytes())},
             run);
}

void LowerIntegerMatMul(PlanBuilder& plan, const NodeView& op) {
  const auto [a, b] = ProductOperands(plan, op);
  const cpu::BatchedProduct product = {a.layout, b.layout};
  Shape of_rows = ToShape(op.output().shape());
  of_rows.back() = 1;
  Shape of_columns = b.shape();
  of_columns.end()[-2] = 1;
  AddProducts(plan, {product.shape(), product.count(), plan.Dense(a), b,
                     ZeroPointsFor(plan, op.input(2), of_rows),
                     ZeroPointsFor(plan, op.input(3), of_columns), plan.Define(op.output())});
}

PackedCodes PackedFilters(const PlanBuilder& plan, const Tensor& weights,
                          const cpu::IntegerConvolution& kernel, int64_t groups) {
  return {plan, weights, Text("integer convolution in ", groups, " groups"), kernel.packed_bytes(),
          std::bind_front(&cpu::IntegerConvolution::Pack, kernel)};
}

void LowerIntegerConvolution(PlanBuilder& plan, const NodeView& op) {
  const AxisOrder order = AxisLast(op.input().rank(), 1);
  const Tensor x = DenseInput(plan, op, 0, order);
  const Tensor weights = DenseInput(plan, op, 1);
  const Tensor x_zero = plan.Of(op.input(2));
  const Tensor w_zero = DenseInput(plan, op, 3);
  const Tensor y = plan.Define(op.output(), order);
  const int64_t filters = weights.shape()[0];
  const int64_t groups = op.Get<int64_t>("groups");
  const int64_t positions = y.size() / filters;
  const cpu::CodePadding padding = {GeometryOf(op, op.input()), groups, x.dtype};
  const cpu::WindowGeometry& g = padding.geometry;
  if (IsPointwise({g, filters, groups})) {
    const Tensor matrix = weights.View(Layout::Dense({g.channels, filters}, Order::kF));
    return AddProducts(plan, {{positions, filters, g.channels}, 1, x, matrix, x_zero, w_zero, y});
  }

  const cpu::IntegerConvolution kernel(padding, filters, weights.dtype);
  const PackedCodes packed = PackedFilters(plan, weights, kernel, groups);
  // The sums under each window are the convolution with a filter of ones for each group.
  Shape one_for_each = weights.shape();
  one_for_each[0] = groups;
  const Tensor ones = plan.Constant(NDArray::Ones(one_for_each, DataType::kInt8));
  const cpu::IntegerConvolution summing(padding, groups, DataType::kInt8);
  const PackedCodes packed_ones = PackedFilters(plan, ones, summing, groups);
  CallAnchor(plan, {Padded(plan, padding, x, x_zero), weights, x_zero, w_zero, ones},
             {y, plan.Scratch(positions * groups * int64_t{sizeof(int32_t)}),
              plan.Scratch(packed.scratch_bytes())},
             [=](const cpu::Epilogue& epilogue, const uint8_t* image, const uint8_t* w,
                 const uint8_t* image_zero, const uint8_t* w_zeros, const uint8_t* all_ones,
                 int32_t* result, int32_t* sums, std::byte* scratch) {
               cpu::ZeroPoints zeros = {image_zero, 0, w_zeros, StrideOf(w_zero), nullptr};
               if (!AreSymmetric(w_zeros, w_zero.size(), w_zero.dtype)) {
                 summing.Run(image, packed_ones.Get(all_ones, nullptr), zeros, sums, {});
                 zeros.row_sums = sums;
               }
               kernel.Run(image, packed.Get(w, scratch), zeros, result, epilogue);
             });
}

bool HasIntegers(const NodeView& op) { return op.output().dtype() == DataType::kInt32; }

// A depthwise filter would fill a quarter of each lane, and its decomposition is faster.
bool FillsLanes(const NodeView& op) {
  return HasIntegers(op) &&
         (op.Get<int64_t>("groups") == 1 || op.input(1).dim(1).value() >= cpu::kCodesPerLane);
}

}  // namespace

KernelRules IntegerProductRules() {
  return {
      {ops::kIntegerMatmul, HasIntegers, LowerIntegerMatMul, KernelRule::Fusion::kEpilogue},
      {ops::kIntegerConvolution, FillsLanes, LowerIntegerConvolution,
       KernelRule::Fusion::kEpilogue},
  };
}

}  // namespace cotangent
