// Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_NUMPY_NPZ_H_
#define COTANGENT_SERIALIZATION_ARRAYS_NUMPY_NPZ_H_

#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent {

// `LoadNpz` of a file from which nothing has been read.
NamedArrays ReadNpz(const FileSource& file, const LoadArraysOptions& options);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_ARRAYS_NUMPY_NPZ_H_
