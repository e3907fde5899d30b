// Products of two bfloat16 matrices by the processor's own instruction, with float32 sums. They
// need `HasFastBFloat16Products()`. The instruction takes the terms of a sum in pairs, so each
// operand is read as a matrix of `LaneFormat::kBFloat16Pair`, of half the depth.

#ifndef COTANGENT_KERNELS_CPU_NARROW_BFLOAT16_GEMM_H_
#define COTANGENT_KERNELS_CPU_NARROW_BFLOAT16_GEMM_H_

#include <cstdint>

#include "cotangent/kernels/cpu/gemm.h"
#include "cotangent/kernels/cpu/narrow/narrow_weights.h"

namespace cotangent::cpu {

// The shape of the product of the pairs.
inline ProductShape InPairs(ProductShape shape) {
  return {shape.rows, shape.columns, CeilDiv(shape.depth, 2)};
}

// Whether a matrix with those strides along its depth and across it can be read as pairs in place.
inline bool HasPairs(int64_t depth, int64_t depth_stride, int64_t other_stride) {
  return depth_stride == 1 && depth % 2 == 0 && other_stride % 2 == 0;
}

// Makes a dense matrix of pairs of one with dense rows, by interleaving each two rows.
void PairRows(Matrix<uint16_t> from, int64_t rows, int64_t columns, float* pairs);

// c = a b + bias, where `a` is pairs and the bias may be null. `b` has dense rows, or `HasPairs`.
// The scratch memory is that of `Gemm` for the shape `InPairs`.
void BFloat16Gemm(ProductShape shape, Matrix<float> a, Matrix<uint16_t> b, const float* bias,
                  float* c, float* scratch, Epilogue epilogue);
void MultiplyPairsByWeights(int64_t rows, Matrix<float> a, const NarrowWeights& b,
                            const float* bias, float* c, float* scratch, Epilogue epilogue);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_NARROW_BFLOAT16_GEMM_H_
