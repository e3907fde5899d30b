// NumPy holds strings as rows of a fixed number of characters, padded with zeros. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_NUMPY_NPY_STRINGS_H_
#define COTANGENT_SERIALIZATION_ARRAYS_NUMPY_NPY_STRINGS_H_

#include "cotangent/core/ndarray.h"

namespace cotangent {

// A uint32 array with a further last axis. Throws for a string that is not UTF-8, or that ends in a
// zero byte, which would be taken for padding.
NDArray ToCodePoints(const NDArray& strings);

// The way back, from code points or from uint8 bytes.
NDArray FromCharacters(const NDArray& characters);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_ARRAYS_NUMPY_NPY_STRINGS_H_
