// Products that read an operand in the narrow type in which it is stored. The compiler puts them in
// the place of a product of widened operands. Internal.

#ifndef COTANGENT_OPS_QUANTIZATION_NARROW_PRODUCTS_H_
#define COTANGENT_OPS_QUANTIZATION_NARROW_PRODUCTS_H_

#include <cstdint>
#include <string_view>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/quantization/quantization.h"

namespace cotangent {

// a b + bias for floats of any types, in the widest of them and at least in float32. The bias need
// not be `valid()`.
SDVariable MixedMatMul(const SDVariable& a, const SDVariable& b, const SDVariable& bias = {});

// The same for a convolution, with the attributes of the op `convolution`. If the attribute "of"
// names one of its two adjoints, the operands and the other attributes are that op's.
SDVariable MixedConvolution(const SDVariable& x, const SDVariable& weights, Attributes attributes);
// The op that a node stands for: that attribute's for a `mixed_convolution`, and otherwise its own.
std::string_view UnmixedOp(const NodeView& op);

// How a matrix of [depth, columns] weights is stored.
struct WeightCodes {
  int64_t depth;
  int64_t columns;
  bool transposed = false;  // Whether the codes, scales and zero points have the columns first.
  int64_t bits = 8;         // With 4, the codes are as `PackBits` leaves them.
  int64_t block_size = 0;   // Along the depth, or 0 for one block.
  bool adjoint = false;  // Whether a product takes the transpose of the matrix, as a gradient does.

  static WeightCodes Of(const NodeView& op);
};

// x times the dequantised weights, in the type of x. The zero point has the type of the codes once
// they are unpacked, and the shapes of it and the scale are those that `Dequantize` takes.
SDVariable QuantizedMatMul(const SDVariable& x, const Quantized& weights, const WeightCodes& form);

}  // namespace cotangent

#endif  // COTANGENT_OPS_QUANTIZATION_NARROW_PRODUCTS_H_
