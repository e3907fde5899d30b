#include "cotangent/serialization/onnx/external_data.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/files/byte_source.h"
#include "cotangent/serialization/files/companion_file.h"

namespace cotangent::onnx {
namespace {

namespace fs = std::filesystem;

// A stretch of an open file.
class FilePart final : public ByteSource {
 public:
  FilePart(const FileSource& file, uint64_t offset, uint64_t length)
      : ByteSource(length), descriptor_(file.descriptor()), offset_(static_cast<off_t>(offset)) {}

 private:
  void Fetch(void* to, uint64_t count) override {
    for (auto* next = static_cast<char*>(to); count > 0;) {
      const ssize_t got = pread(descriptor_, next, count, offset_);
      if (got < 0) FailWithErrno("cannot read it");
      if (got == 0) Fail(ErrorCode::kCorruptData, "it became shorter while it was read.");
      next += got;
      offset_ += got;
      count -= got;
    }
  }

  int descriptor_;
  off_t offset_;
};

std::optional<uint64_t> Number(const ExternalEntries& entries, const std::string& key) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return std::nullopt;
  uint64_t number = 0;
  if (!absl::SimpleAtoi(entry->second, &number)) {
    Fail(ErrorCode::kCorruptData, "its data has the ", key, ' ', Quoted(entry->second), '.');
  }
  return number;
}

}  // namespace

NDArray ReadExternalData(const ExternalEntries& entries, const std::optional<fs::path>& model,
                         const Shape& shape, DataType dtype) {
  const auto location = entries.find("location");
  if (location == entries.end()) Fail(ErrorCode::kCorruptData, "its data has no location.");
  if (!model) {
    Fail(ErrorCode::kUnsupported, "its data is in the file ", Quoted(location->second),
         ", which only a model that is loaded from a path can use.");
  }
  const uint64_t offset = Number(entries, "offset").value_or(0);
  const std::optional<uint64_t> length = Number(entries, "length");
  return ReadFile(CompanionFile(*model, location->second), [&](const FileSource& file) {
    const uint64_t rest = file.remaining() - std::min(offset, file.remaining());
    NDArray array = FilePart(file, offset, rest).ReadArray(shape, dtype);
    if (length && std::cmp_not_equal(*length, array.bytes())) {
      Fail(ErrorCode::kCorruptData, "the model gives a length of ", *length, " for ", array.bytes(),
           " bytes of data.");
    }
    return array;
  });
}

}  // namespace cotangent::onnx
