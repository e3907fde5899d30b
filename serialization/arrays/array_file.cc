// Choosing the reader or the writer of an array file.

#include "cotangent/serialization/arrays/array_file.h"

#include <string>

#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/checked_cast.h"
#include "cotangent/serialization/arrays/csv/csv.h"
#include "cotangent/serialization/arrays/csv/table.h"
#include "cotangent/serialization/arrays/nd4j/stream.h"
#include "cotangent/serialization/arrays/nd4j/text_reader.h"
#include "cotangent/serialization/arrays/numpy/npy.h"
#include "cotangent/serialization/arrays/numpy/npz.h"
#include "cotangent/serialization/arrays/safetensors/safetensors.h"
#include "cotangent/serialization/arrays/safetensors/shards.h"
#include "cotangent/serialization/arrays/text_file.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/files/atomic_file.h"
#include "cotangent/serialization/files/byte_source.h"
#include "cotangent/serialization/onnx/tensor.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

NDArray ReadTable(FileSource& file, const LoadTableOptions& options) {
  const csv::Table table(file, options.header);
  return table.Read(options.columns.empty() ? table.All() : table.Select(options.columns),
                    options.dtype);
}

// Text is read as `text_type`.
NamedArrays ReadArrays(FileSource& file, const fs::path& path, DataType text_type,
                       const LoadArraysOptions& options = {}) {
  const std::string stem = path.stem();
  // For the formats that must be read whole.
  const auto selected = [&](NamedArrays arrays) {
    std::erase_if(arrays,
                  [&](const auto& x) { return options.select && !options.select(x.first); });
    return arrays;
  };
  switch (const FileFormat format = DetectFormat(file.head())) {
    case FileFormat::kZip:
      return ReadNpz(file, options);
    case FileFormat::kSafetensors:
      return safetensors::Read(file, options);
    case FileFormat::kSafetensorsIndex:
      return safetensors::ReadShards(safetensors::ReadIndex(file, path), options);
    case FileFormat::kNd4jDataSet:
      return selected(nd4j::ReadDataSet(file));
    case FileFormat::kOnnxTensor: {
      const auto [name, array] = onnx::ReadTensor(file);
      return selected({{name.empty() ? stem : name, array}});
    }
    case FileFormat::kNpy:
      return selected({{stem, ReadNpy(file)}});
    case FileFormat::kNd4jStream:
      return selected({{stem, nd4j::ReadStream(file)}});
    case FileFormat::kNd4jText:
      return selected({{stem, nd4j::ReadText(file, text_type)}});
    case FileFormat::kText:
      return selected({{stem, ReadTable(file, {.dtype = text_type})}});
    default:
      RefuseFormat(format, "an array file");
  }
}

NDArray ReadOnlyArray(FileSource& file, const fs::path& path, DataType text_type) {
  const NamedArrays arrays = ReadArrays(file, path, text_type);
  if (arrays.size() != 1) {
    Fail(ErrorCode::kInvalidArgument, "it holds ", arrays.size(),
         " arrays, but one is needed here. Use LoadArrays.");
  }
  return arrays.begin()->second;
}

// Returns false if the extension is not that of a format for one array.
bool SaveAlone(std::string_view name, const NDArray& array, const fs::path& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".npy") {
    SaveNpy(array, path);
  } else if (extension == ".txt") {
    SaveText(array, path);
  } else if (extension == ".bin") {
    WriteAtomically(path, [&](ByteSink sink) { nd4j::WriteStream(array, sink); });
  } else if (extension == ".pb") {
    WriteAtomically(path, [&](ByteSink sink) { onnx::WriteTensor(array, name, sink); });
  } else if (extension == ".csv" || extension == ".tsv") {
    const char separator = extension == ".csv" ? ',' : '\t';
    WriteAtomically(path, [&](ByteSink sink) { csv::Write(array, separator, sink); });
  } else {
    return false;
  }
  return true;
}

}  // namespace

NDArray LoadArray(const fs::path& path) {
  return ReadFile(path,
                  [&](FileSource& file) { return ReadOnlyArray(file, path, DefaultFloatType()); });
}

NDArray LoadArray(const fs::path& path, DataType dtype) {
  return ReadFile(
      path, [&](FileSource& file) { return CheckedCast(ReadOnlyArray(file, path, dtype), dtype); });
}

NDArray LoadTable(const fs::path& path, const LoadTableOptions& options) {
  return ReadFile(path, [&](FileSource& file) {
    RequireFormat(file.head(), FileFormat::kText);
    return ReadTable(file, options);
  });
}

NamedArrays LoadArrays(const fs::path& path, const LoadArraysOptions& options) {
  return ReadFile(
      path, [&](FileSource& file) { return ReadArrays(file, path, DefaultFloatType(), options); });
}

void SaveArray(const NDArray& array, const fs::path& path) {
  SaveArrays({{path.stem(), array}}, path);
}

void SaveArrays(const NamedArrays& arrays, const fs::path& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".npz") return SaveNpz(arrays, path);
  if (extension == ".safetensors") {
    return WriteAtomically(path, [&](ByteSink sink) { safetensors::Write(arrays, sink); });
  }
  if (arrays.size() != 1) {
    Fail(ErrorCode::kInvalidArgument, path.string(), ": a file for ", arrays.size(),
         " arrays must end in .npz or .safetensors.");
  }
  if (!SaveAlone(arrays.begin()->first, arrays.begin()->second, path)) {
    Fail(ErrorCode::kInvalidArgument, path.string(), ": its extension must name a format: .npy, ",
         ".npz, .safetensors, .pb, .csv, .tsv, or ND4J's .bin or .txt.");
  }
}

}  // namespace cotangent
