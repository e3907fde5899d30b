// Files of arrays. docs/array-files.md is the manual.
//
// One array goes in .npy, ONNX's TensorProto (.pb), ND4J's stream (.bin) or text (.txt), .csv or
// .tsv. Several go by name in .npz or .safetensors, and ND4J's `DataSet.save` streams are read too,
// as are the shards that a .safetensors.index.json lists.
//
// As with `Save`, a failed write leaves the old file intact; and as with `Load`, a file need not be
// trusted.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_ARRAY_FILE_H_
#define COTANGENT_SERIALIZATION_ARRAYS_ARRAY_FILE_H_

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cotangent/core/ndarray.h"
#include "cotangent/executors/session.h"

namespace cotangent {

// The one array of a file in any of the formats, which is told by content. Text stores no type, and
// comes as `DefaultFloatType`. A CSV file comes as a matrix, without its header.
NDArray LoadArray(const std::filesystem::path& path);

// The same, in that type. Floats round to it; a value that would overflow, or that an integer or a
// bool cannot hold exactly, is refused.
NDArray LoadArray(const std::filesystem::path& path, DataType dtype);

struct LoadTableOptions {
  // By their names, as "a,b" or "first..last". By default all but the row labels.
  std::string columns;
  // Whether the first row names the columns. By default the file must show it.
  std::optional<bool> header;
  // `kString` gives the cells as text.
  DataType dtype = DefaultFloatType();
};

// Columns of a CSV file, as a matrix. The others may hold anything. A missing cell is NaN.
NDArray LoadTable(const std::filesystem::path& path, const LoadTableOptions& options = {});

struct LoadArraysOptions {
  // If given, only the arrays whose names it accepts are read. The others may be of any type.
  std::function<bool(std::string_view name)> select;
};

// The arrays of a file in any of the formats. One that has no name goes by the stem of `path`.
NamedArrays LoadArrays(const std::filesystem::path& path, const LoadArraysOptions& options = {});

// The extension of `path` chooses the format. Where that has names, a lone array goes by the stem.
void SaveArray(const NDArray& array, const std::filesystem::path& path);
void SaveArrays(const NamedArrays& arrays, const std::filesystem::path& path);

// NumPy's formats alone, under any name. An array keeps its C or Fortran order. NumPy lacks
// bfloat16, so that is written as float32.
void SaveNpy(const NDArray& array, const std::filesystem::path& path);
NDArray LoadNpy(const std::filesystem::path& path);

struct SaveNpzOptions {
  // As `numpy.savez_compressed` does.
  bool compress = false;
};
void SaveNpz(const NamedArrays& arrays, const std::filesystem::path& path,
             SaveNpzOptions options = {});
NamedArrays LoadNpz(const std::filesystem::path& path, const LoadArraysOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_ARRAYS_ARRAY_FILE_H_
