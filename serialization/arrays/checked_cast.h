// Changing the type of values from outside, with no loss but the rounding of floats. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_CHECKED_CAST_H_
#define COTANGENT_SERIALIZATION_ARRAYS_CHECKED_CAST_H_

#include <limits>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// Holds any element of any type exactly.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

// A float type holds what does not overflow it, and any other type only its own values.
bool Holds(DataType dtype, Exact value);

// `array.Cast(dtype)`, but throws for an element that the type does not hold.
NDArray CheckedCast(const NDArray& array, DataType dtype);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_ARRAYS_CHECKED_CAST_H_
