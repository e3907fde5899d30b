// Integers carry no gradient, so the quantising ops give their codes as floats, and the ops that
// read codes take floats as well as integers. The public functions cast to the integer type, and
// look through that cast again. The compiler cancels the casts that remain. Internal.

#ifndef COTANGENT_OPS_QUANTIZATION_CODES_H_
#define COTANGENT_OPS_QUANTIZATION_CODES_H_

#include <utility>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/quantization/quantization.h"

namespace cotangent {

// The same numbers as floats that a gradient passes through, if `codes` are integers that come from
// a quantising op or a product of its codes, perhaps through ops that only move elements.
// Otherwise `codes` itself.
SDVariable DifferentiableCodes(const SDVariable& codes);

// The least and the greatest code. `bits` may be 0, for all those of the type.
std::pair<int64_t, int64_t> CodeRange(DataType dtype, int64_t bits);

// From the attributes of a `quantize` or a `dequantize` node, with the axis counted from the start.
QuantizeOptions QuantizeOptionsOf(const NodeView& op);

// Whether the op's decomposition, or the op itself, is a `straight_through`.
bool PassesStraightThrough(const OpDescriptor& op);

}  // namespace cotangent

#endif  // COTANGENT_OPS_QUANTIZATION_CODES_H_
