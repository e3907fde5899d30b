// What the ops of scalar code compute. Constant folding and the interpreter both use this, and so
// does assembled code for the ops that have no instruction.

#ifndef COTANGENT_KERNELS_SCALAR_CODE_ARITHMETIC_H_
#define COTANGENT_KERNELS_SCALAR_CODE_ARITHMETIC_H_

#include <cstdint>

#include "cotangent/core/data_type.h"
#include "cotangent/kernels/scalar_program.h"

namespace cotangent {

// A value of scalar code. A signed integer is extended with its sign, and any other type with
// zeros.
using ScalarBits = uint64_t;

ScalarBits LoadScalar(const void* from, DataType dtype);
void StoreScalar(void* to, DataType dtype, ScalarBits value);

// `number`, cast to that type.
ScalarBits BitsOf(double number, DataType dtype);
// The number that a float holds.
double FloatOf(ScalarBits bits, DataType dtype);

// Any op of scalar code but `kSelect`, on operands of the type `from`. Only a cast reads `to`, and
// an op of one operand ignores `b`.
ScalarBits Evaluate(ScalarOp op, DataType from, DataType to, ScalarBits a, ScalarBits b) noexcept;

// The function of an op such as `kExp` or `kPow`, which the C library computes; otherwise null.
using LibraryFunction = double (*)(double, double);
LibraryFunction LibraryFunctionOf(ScalarOp op);

}  // namespace cotangent

#endif  // COTANGENT_KERNELS_SCALAR_CODE_ARITHMETIC_H_
