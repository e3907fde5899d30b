#include "cotangent/serialization/files/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/serialization/files/file_mapping.h"

namespace cotangent {
namespace {

File OpenForReading(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) FailWithErrno("cannot open it");
  File file(fdopen(descriptor, "rb"));
  if (!file) {
    close(descriptor);
    throw std::bad_alloc();
  }
  return file;
}

uint64_t SizeOfRegular(const File& file) {
  struct stat status{};
  if (fstat(fileno(file.get()), &status) != 0) FailWithErrno("cannot read it");
  if (!S_ISREG(status.st_mode)) {
    Fail(ErrorCode::kIo, "it is ", S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device",
         ", not a file.");
  }
  return status.st_size;
}

}  // namespace

void FailWithErrno(std::string_view action) {
  const int number = errno;
  Fail(number == ENOENT ? ErrorCode::kNotFound : ErrorCode::kIo, action, ": ",
       std::generic_category().message(number), ".");
}

void ByteSource::Require(uint64_t count, std::string_view what) const {
  if (count > remaining_) {
    Fail(ErrorCode::kCorruptData, "it is cut off: ", what, " takes ", count, " bytes, but only ",
         remaining_, " remain.");
  }
}

void ByteSource::Read(void* to, uint64_t count, std::string_view what) {
  Require(count, what);
  if (count > 0) Fetch(to, count);
  remaining_ -= count;
}

std::string ByteSource::ReadString(uint64_t count, std::string_view what) {
  Require(count, what);
  std::string bytes(count, '\0');
  Read(bytes.data(), count, what);
  return bytes;
}

void ByteSource::Skip(uint64_t count, std::string_view what) {
  Require(count, what);
  std::string block(std::min<uint64_t>(count, 1 << 16), '\0');
  for (uint64_t done = 0; done < count; done += block.size()) {
    Read(block.data(), std::min(count - done, block.size()), what);
  }
}

NDArray ByteSource::ReadArray(Shape shape, DataType dtype, Order order) {
  CheckRank(std::ssize(shape));
  const uint64_t bytes = ElementCount(shape) * SizeOf(dtype);
  if (bytes > remaining_) Require(bytes, Text("an array of ", dtype, Bracketed(shape)));
  NDArray array = NDArray::Empty(std::move(shape), dtype, order);
  Read(array.raw_data(), bytes, "an array");
  if (dtype == DataType::kBool &&
      std::ranges::any_of(BytesOf(array), [](uint8_t byte) { return byte > 1; })) {
    Fail(ErrorCode::kCorruptData, "it is damaged: a bool is neither 0 nor 1.");
  }
  return array;
}

void MemorySource::Fetch(void* to, uint64_t count) {
  std::memcpy(to, next_, count);
  next_ += count;
}

FileSource::FileSource(const std::filesystem::path& path) : FileSource(OpenForReading(path)) {}
FileSource::FileSource(File file) : ByteSource(SizeOfRegular(file)), file_(std::move(file)) {}

std::string FileSource::head() const {
  std::string bytes(1024, '\0');  // A TensorProto's 64 sizes may take 10 bytes each.
  const ssize_t count = pread(descriptor(), bytes.data(), bytes.size(), 0);
  if (count < 0) FailWithErrno("cannot read it");
  bytes.resize(count);
  return bytes;
}

std::shared_ptr<void> FileSource::MapRest(std::string name) const {
  const uint64_t offset = ftello(file_.get());
  std::shared_ptr<void> whole = MapFile(descriptor(), offset + remaining(), std::move(name));
  std::byte* const rest = static_cast<std::byte*>(whole.get()) + offset;
  return {std::move(whole), rest};
}

void FileSource::Fetch(void* to, uint64_t count) {
  if (std::fread(to, 1, count, file_.get()) == count) return;
  if (std::ferror(file_.get())) FailWithErrno("cannot read it");
  Fail(ErrorCode::kIo, "it shrank while it was being read.");
}

}  // namespace cotangent
