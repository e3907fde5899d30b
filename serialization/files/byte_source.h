// Where readers get their bytes. Internal.

#ifndef COTANGENT_SERIALIZATION_FILES_BYTE_SOURCE_H_
#define COTANGENT_SERIALIZATION_FILES_BYTE_SOURCE_H_

#include <bit>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <new>
#include <string>
#include <string_view>

#include "cotangent/core/error.h"
#include "cotangent/core/ndarray.h"

namespace cotangent {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they lie");

// Untrusted bytes of a known length, read in order. Every size is checked against what remains
// before memory is allocated for it. `what` names the thing being read, for the error.
class ByteSource {
 public:
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  uint64_t remaining() const { return remaining_; }

  void Read(void* to, uint64_t count, std::string_view what);
  std::string ReadString(uint64_t count, std::string_view what);
  void Skip(uint64_t count, std::string_view what);
  // Little-endian.
  template <std::integral T>
  T ReadInteger(std::string_view what) {
    T value{};
    Read(&value, sizeof(value), what);
    return value;
  }
  // Dense elements. Refuses a bool that is neither 0 nor 1.
  NDArray ReadArray(Shape shape, DataType dtype, Order order = Order::kC);

 protected:
  explicit ByteSource(uint64_t size) : remaining_(size) {}

 private:
  // Reads exactly `count` bytes, or throws.
  virtual void Fetch(void* to, uint64_t count) = 0;
  void Require(uint64_t count, std::string_view what) const;

  uint64_t remaining_;
};

class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::string_view bytes) : ByteSource(bytes.size()), next_(bytes.data()) {}

 private:
  void Fetch(void* to, uint64_t count) override;

  const char* next_;
};

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

class FileSource final : public ByteSource {
 public:
  // Throws unless `path` is a regular file that may be read.
  explicit FileSource(const std::filesystem::path& path);

  // The first bytes, enough to tell the format, whatever has been read.
  std::string head() const;
  int descriptor() const { return fileno(file_.get()); }
  // All that remains, as read-only memory that is paged in when it is touched. See `MapFile`.
  std::shared_ptr<void> MapRest(std::string name) const;

 private:
  explicit FileSource(File file);
  void Fetch(void* to, uint64_t count) override;

  File file_;
};

// Throws for `errno`, reading "action: reason".
[[noreturn]] void FailWithErrno(std::string_view action);

// Returns `read(the open file)`. Errors start with the file's name.
template <typename Reader>
auto ReadFile(const std::filesystem::path& path, const Reader& read) {
  try {
    FileSource file(path);
    return read(file);
  } catch (const Error& error) {
    throw error.In(path.string());
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::kOutOfMemory, "there is too little memory to read it.")
        .In(path.string());
  }
}

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_FILES_BYTE_SOURCE_H_
