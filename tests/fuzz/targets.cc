#include "cotangent/tests/fuzz/targets.h"

#include <fstream>

#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/examples/dataset.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/ctg/contents.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/training/data/data_source.h"
#include "cotangent/training/fit/run_record.h"
#include "cotangent/training/trainer.h"

namespace cotangent::fuzz {
namespace {

namespace fs = std::filesystem;

fs::path Written(const fs::path& file, std::string_view bytes) {
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

void Use(Graph graph) {
  graph.Summary();
  Serialize(graph);
  if (!graph.ir().record().training) return;
  RunRecord(graph).Epochs();
  const Trainer trainer(graph);
}

// Checksums would stop every mutation, so anything but a whole file is taken for the message inside
// one. Its scalars and vectors are filled with ones, and its other arrays with zeros.
Graph ReadNative(std::string_view bytes) {
  constexpr int64_t kMostElements = 1 << 16;
  if (bytes.starts_with(kCtgMagic)) return Deserialize(bytes);
  ctg::Contents contents;
  if (!contents.message.ParseFromString(bytes)) Fail(ErrorCode::kCorruptData, "it is no message.");
  for (const auto& array : contents.message.arrays()) {
    const Shape shape(array.shape().begin(), array.shape().end());
    const DataType dtype = ParseDataType(array.dtype());
    if (ElementCount(shape) > kMostElements) Fail(ErrorCode::kCorruptData, "it lacks an array.");
    contents.arrays.push_back(
        NDArray::Full(shape, dtype != DataType::kString && shape.size() < 2, dtype));
  }
  return ctg::Decode(std::move(contents));
}

// The first byte is the length of the labels' file, and the images' follows that.
void ReadIdx(std::string_view bytes, const fs::path& folder) {
  const size_t split =
      bytes.empty() ? 0 : std::min<size_t>(1 + static_cast<uint8_t>(bytes[0]), bytes.size());
  for (const std::string part : {"train", "t10k"}) {
    Written(folder / (part + "-labels-idx1-ubyte"), bytes.substr(0, split).substr(split > 0));
    Written(folder / (part + "-images-idx3-ubyte"), bytes.substr(split));
  }
  examples::ReadIdx(folder);
}

void ReadArrays(const fs::path& file) {
  for (const auto& [name, array] : LoadArrays(file)) {
    Text(array);
    // Text has a path of its own to integers.
    if (FormatOf(file) == FileFormat::kText &&
        Identical(array.Cast(DataType::kInt8).Cast(array.dtype()), array))
      LoadArray(file, DataType::kInt8);
  }
}

}  // namespace

std::string Feed(std::string_view target, std::string_view bytes, const fs::path& folder) try {
  if (target == "native") {
    Use(ReadNative(bytes));
  } else if (target == "idx") {
    ReadIdx(bytes, folder);
  } else if (target == "samediff" ||
             (target == "onnx" && DetectFormat(bytes) != FileFormat::kOnnxTensor)) {
    Use(Deserialize(bytes));
  } else {
    const fs::path file = Written(folder / "input", bytes);
    ReadArrays(file);
    if (target == "npy") Text(ArrayData::Map({{"x", file}}).arrays().at("x"));
  }
  return "";
} catch (const Error& error) {
  if (error.code() == ErrorCode::kInternal) throw;
  return error.what();
}

}  // namespace cotangent::fuzz
