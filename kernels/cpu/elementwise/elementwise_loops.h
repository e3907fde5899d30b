// The instructions of tile programs: one loop for each elementwise primitive and float type.

#ifndef COTANGENT_KERNELS_CPU_ELEMENTWISE_ELEMENTWISE_LOOPS_H_
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_ELEMENTWISE_LOOPS_H_

#include <cstdint>
#include <string_view>

#include "cotangent/core/data_type.h"

namespace cotangent::cpu {

// Computes `count` elements from up to three dense arrays; `out` may be one of them. Bools are held
// as 0 and 1 of the float type.
using ElementwiseLoop = void (*)(const void* a, const void* b, const void* c, void* out,
                                 int64_t count);

// The best loop for this processor, or null if there is none. Besides the primitives' names there
// are "copy" and "nonzero", for casts from and to bool; "fill", which repeats a[0]; and
// "from_bytes" and "to_bytes", for bools as arrays hold them.
ElementwiseLoop FindElementwiseLoop(std::string_view op, DataType dtype);

// Whether those loops are the ones for AVX2 or something later.
bool LoopsUseAvx2();

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_ELEMENTWISE_LOOPS_H_
