// Affine quantisation, as in ONNX: the whole number `code` stands for (code - zero_point) scale.
//
// Gradients pass straight through. Rounding counts as the identity, so an element inside the range
// of the codes gets its whole gradient, and one that was clamped gets none. That is a convention
// and not a derivative, and the gradient checker says so.

#ifndef COTANGENT_OPS_QUANTIZATION_QUANTIZATION_H_
#define COTANGENT_OPS_QUANTIZATION_QUANTIZATION_H_

#include <cstdint>

#include "cotangent/ops/nn/convolution.h"

namespace cotangent {

// A scale or a zero point is a scalar, or has an element for each position along `axis`. With
// blocks it has the rank of the array instead, and an element for each block along `axis`.
struct QuantizeOptions {
  int64_t axis = -1;
  int64_t block_size = 0;  // The last block may be shorter.
  // How many of the bits of the zero point's type the codes use, or 0 for all of them.
  int64_t bits = 0;
};

// round(x / scale) + zero_point, with ties to even, clamped to the range of the codes. They have
// the type of the zero point, which is an integer of 8 or 16 bits.
SDVariable Quantize(const Input& x, const Input& scale, const Input& zero_point,
                    const QuantizeOptions& options = {});

// (codes - zero_point) scale, in the type of the scale. If the codes come from `Quantize` or from a
// product below, directly or through ops that only move elements, the gradient goes on to there.
SDVariable Dequantize(const Input& codes, const Input& scale, const Input& zero_point,
                      const QuantizeOptions& options = {});

// `Dequantize` of `Quantize`: x with the error that quantisation gives it.
SDVariable FakeQuantize(const Input& x, const Input& scale, const Input& zero_point,
                        const QuantizeOptions& options = {});

struct Quantized {
  SDVariable codes;
  SDVariable scale;
  SDVariable zero_point;
};

// Quantises to uint8, with the one scale and zero point whose range just holds 0 and all of x.
Quantized QuantizeDynamically(const Input& x);

// (a - a_zero)(b - b_zero) for matrices, or stacks of them, of int8 or uint8. The sums are exact,
// and are int32. A zero point has the type of its operand, and broadcasts to it with size 1 along
// the axis that is summed.
SDVariable IntegerMatMul(const Input& a, const Input& b, const Input& a_zero, const Input& b_zero);

// The same for a convolution over one to three spatial axes, whose padding is `x_zero`. That is a
// scalar, and `weights_zero` is a scalar or has an element for each filter.
SDVariable IntegerConv(const Input& x, const Input& weights, const Input& x_zero,
                       const Input& weights_zero, const ConvOptions& options = {});

// Codes of 2 or 4 bits are stored several to a byte, in C order, with the first in the lowest bits.
// This makes a uint8 vector of an int8 or uint8 array, whose elements must fit.
NDArray PackBits(const NDArray& codes, int64_t bits);
// The inverse, from a uint8 array of any shape. `dtype` is int8 or uint8.
SDVariable UnpackBits(const Input& packed, int64_t bits, const Shape& shape, DataType dtype);

// `value`, with the derivatives of `surrogate`, which has the same type.
SDVariable StraightThrough(const Input& value, const Input& surrogate);

}  // namespace cotangent

#endif  // COTANGENT_OPS_QUANTIZATION_QUANTIZATION_H_
