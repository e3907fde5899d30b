// The one loop nest behind sums, matrix products, convolutions and their gradients. Internal.

#ifndef COTANGENT_CODEGEN_LOWERING_CONTRACTION_H_
#define COTANGENT_CODEGEN_LOWERING_CONTRACTION_H_

#include <vector>

#include "cotangent/codegen/printing/statements.h"

namespace cotangent::codegen {

// Adds the product of one or two `factors` to `sums`. All are views of one shape and type, and
// `sums` repeats its elements along the axes that are summed over.
void PrintContraction(Statements& out, const std::vector<Array>& factors, const Array& sums);

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_LOWERING_CONTRACTION_H_
