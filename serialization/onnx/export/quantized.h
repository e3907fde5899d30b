// Writes quantised graphs in the forms for which runtimes have integer kernels. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_EXPORT_QUANTIZED_H_
#define COTANGENT_SERIALIZATION_ONNX_EXPORT_QUANTIZED_H_

#include <optional>

#include "cotangent/serialization/onnx/export/emitters.h"

namespace cotangent::onnx {

// The ops that quantise, dequantise and multiply codes.
Emitters QuantizationEmitters();
// Float ops that read dequantised values. These are tried before the ops' own emitters.
Emitters DequantizedOperandEmitters();

// Helpers that the two share.

// The elements of x, if they are those of a constant or a literal.
std::optional<NDArray> StoredArrayOf(const SDVariable& x);

// The codes and the zero point of a `dequantize` node as tensors of int4 or uint4, if its codes are
// an `unpack_bits` of such a constant. The zero point is "" if it is 0.
struct FourBitOperands {
  Name codes;
  Name zero_point;
};
std::optional<FourBitOperands> FourBitOperandsOf(Builder& out, const NodeView& dequantize);

// Whether all the integers of an array are codes of that many bits.
bool FitsInBits(const NDArray& codes, int64_t bits);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_EXPORT_QUANTIZED_H_
