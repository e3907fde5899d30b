#ifndef COTANGENT_OPS_LINALG_EINSUM_H_
#define COTANGENT_OPS_LINALG_EINSUM_H_

#include <source_location>
#include <string>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

// Einstein summation, as in NumPy. Letters label the axes of each operand, and the product of the
// operands is summed over the letters that the output lacks.
//
//   Einsum("bij,bjk->bik", {a, b});  Einsum("ii", {a});  Einsum("...i,ij,...j", {x, w, y});
//
// A letter that an operand repeats takes its diagonal. "..." stands for the axes that the letters
// leave. Across operands, axes of size 1 broadcast. Without "->", the output is "..." and then the
// letters that occur once, in ASCII order.
//
// Operands are multiplied in pairs, as matrices, in an order that keeps what lies between small.
SDVariable Einsum(std::string equation, const std::vector<SDVariable>& operands,
                  std::source_location location = std::source_location::current());

}  // namespace cotangent

#endif  // COTANGENT_OPS_LINALG_EINSUM_H_
