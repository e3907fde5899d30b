// The factorisations in C, for one dense float64 matrix with finite elements. Internal.
//
// Each is `int f(rows, columns, double* a, double* result..., double* work)`. It may change `a`,
// has a pointer for each output of its op, and returns 0 unless the matrix has no such factors.
// `work` has an element for each position of the shorter side, and for the SVD `rows + columns` for
// each.

#ifndef COTANGENT_CODEGEN_LOWERING_FACTORIZATIONS_H_
#define COTANGENT_CODEGEN_LOWERING_FACTORIZATIONS_H_

#include "cotangent/codegen/printing/source_file.h"

namespace cotangent::codegen {

extern const Helper kCholeskyInC;
extern const Helper kLuInC;
extern const Helper kQrInC;
extern const Helper kReflectionSignsInC;
extern const Helper kSymmetricEigInC;
// The vectors may be null.
extern const Helper kSvdInC;

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_LOWERING_FACTORIZATIONS_H_
