// C has no heap, so every array needs a size that is a number. Internal.

#ifndef COTANGENT_CODEGEN_SIZES_FIX_SIZES_H_
#define COTANGENT_CODEGEN_SIZES_FIX_SIZES_H_

#include <cstdint>

#include "cotangent/codegen/obstacles.h"
#include "cotangent/compiler/function.h"
#include "cotangent/graph/dim_expression.h"

namespace cotangent::codegen {

struct SizeOptions {
  Binding sizes;  // Of the placeholders.
  int64_t max_iterations;
  bool training;
};

// A copy of the function without any symbol, in which the weights that are not inputs are literals.
// A size that follows from constants becomes a number. One that only a run settles, as the length
// of a `While`'s residuals, is given room for `max_iterations`.
Function FixSizes(const Function& function, const SizeOptions& options, Obstacles& obstacles,
                  bool& bounds_loops);

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_SIZES_FIX_SIZES_H_
