// Conversion between data types. Internal.

#ifndef COTANGENT_CORE_STORAGE_CONVERT_H_
#define COTANGENT_CORE_STORAGE_CONVERT_H_

#include <cstdint>

#include "cotangent/core/data_type.h"

namespace cotangent {

// Whether the type is float16 or bfloat16.
inline bool IsShortFloat(DataType dtype) { return IsFloat(dtype) && SizeOf(dtype) == 2; }

// Converts `count` consecutive elements by the rules of `NDArray::Cast`.
void Convert(const void* from, DataType from_type, void* to, DataType to_type, int64_t count);

// Throws unless `Convert` takes these two different types.
void CheckConvertible(DataType from_type, DataType to_type);

}  // namespace cotangent

#endif  // COTANGENT_CORE_STORAGE_CONVERT_H_
