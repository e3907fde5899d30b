// One array as text, in the form of ND4J's `writeTxt` and `readTxt`.
//
//   {
//   "filefrom": "dl4j",
//   "ordering": "c",
//   "shape":    [2],
//   "data":
//   [   1.000112340000000040E4,   1.000000000000000000E5]
//   }

#ifndef COTANGENT_SERIALIZATION_ARRAYS_TEXT_FILE_H_
#define COTANGENT_SERIALIZATION_ARRAYS_TEXT_FILE_H_

#include <filesystem>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// Every element keeps its exact value. Strings cannot be written. As with `Save`, a failed write
// leaves the old file intact.
void SaveText(const NDArray& array, const std::filesystem::path& path);

// The form has no place for a type, so the caller names it. Floats round to it; a value that an
// integer or a bool cannot hold exactly is refused.
NDArray LoadText(const std::filesystem::path& path, DataType dtype = DefaultFloatType());

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_ARRAYS_TEXT_FILE_H_
