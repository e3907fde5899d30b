// The instructions of tile programs: one loop for each scalar op and type.

#ifndef COTANGENT_KERNELS_CPU_ELEMENTWISE_ELEMENTWISE_LOOPS_H_
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_ELEMENTWISE_LOOPS_H_

#include <cstdint>

#include "cotangent/core/data_type.h"
#include "cotangent/kernels/scalar_program.h"

namespace cotangent::cpu {

// Computes `count` elements from up to three dense arrays. `out` may be an operand of its own type.
using ElementwiseLoop = void (*)(const void* a, const void* b, const void* c, void* out,
                                 int64_t count);

// The best loop on this processor for any op but a cast, or null if there is none. `dtype` is that
// of the last operand. Every instruction that `Legalize` leaves has a loop.
ElementwiseLoop FindElementwiseLoop(ScalarOp op, DataType dtype);

// A loop that converts as `Convert` does, or null. Every pair of arithmetic types has one, except
// that most casts from and to 16-bit floats have to go through float32 or float64.
ElementwiseLoop FindCastLoop(DataType from, DataType to);

// The instruction set that those loops use.
enum class InstructionSet : uint8_t { kBaseline, kAvx2, kAvx512 };
InstructionSet LoopInstructionSet();

// The parts of `FindElementwiseLoop`, each of which has a file of its own.
ElementwiseLoop FindFloatLoop(ScalarOp op, DataType dtype);     // Exactly rounded arithmetic.
ElementwiseLoop FindFunctionLoop(ScalarOp op, DataType dtype);  // exp, sin, pow and the like.
ElementwiseLoop FindIntegerLoop(ScalarOp op, DataType dtype);   // And all that only moves bits.

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_ELEMENTWISE_LOOPS_H_
