// The .npy format, as a file and as a member of an .npz. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_NUMPY_NPY_H_
#define COTANGENT_SERIALIZATION_ARRAYS_NUMPY_NPY_H_

#include <string>

#include "cotangent/core/ndarray.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent {

// A file is `header` followed by the memory of `dense`, which is a copy only where it must be.
struct NpyParts {
  std::string header;
  NDArray dense;
};
NpyParts EncodeNpy(const NDArray& array);

// Reads all of `source`.
NDArray ReadNpy(ByteSource& source);

// A view of the file itself, which must not be written to. Strings, and big-endian or unaligned
// numbers, are read into memory. Bools are not checked to be 0 or 1, and so come as uint8.
NDArray MapNpy(const std::filesystem::path& path);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_ARRAYS_NUMPY_NPY_H_
