// The bytes of a .ctg file: the header, the message and the arrays, each followed by its checksum.

#include "cotangent/serialization/ctg/format.h"

#include <algorithm>
#include <limits>
#include <shared_mutex>
#include <span>
#include <string>

#include "absl/crc/crc32c.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/core/storage/string_table.h"
#include "cotangent/core/workspace.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/serialization/ctg/base_model.h"
#include "cotangent/serialization/ctg/contents.h"
#include "cotangent/serialization/file_format.h"
#include "google/protobuf/io/coded_stream.h"

namespace cotangent::ctg {
namespace {

constexpr uint32_t kVersion = 2;
constexpr uint64_t kHeaderSize = 32;
constexpr uint64_t kChecksumSize = 4;
constexpr uint64_t kLargestMessage = std::numeric_limits<int>::max();
constexpr int64_t kArrayAlignment = 64;

uint64_t PaddingAt(uint64_t offset) { return RoundUp(offset, kArrayAlignment) - offset; }

class SectionWriter {
 public:
  explicit SectionWriter(ByteSink sink) : sink_(sink) {}

  void Write(std::string_view bytes) {
    sink_(bytes);
    checksum_ = absl::ExtendCrc32c(checksum_, bytes);
    offset_ += bytes.size();
  }
  void WriteInteger(std::integral auto value) {
    Write({reinterpret_cast<const char*>(&value), sizeof(value)});
  }
  void Align() { Write(std::string(PaddingAt(offset_), '\0')); }
  void EndSection() {
    WriteInteger(static_cast<uint32_t>(checksum_));
    checksum_ = absl::crc32c_t{0};
  }

 private:
  ByteSink sink_;
  absl::crc32c_t checksum_{0};
  uint64_t offset_ = 0;
};

class SectionReader final : public ByteSource {
 public:
  explicit SectionReader(ByteSource& source)
      : ByteSource(source.remaining()), source_(source), size_(source.remaining()) {}

  uint64_t size() const { return size_; }
  void Align() { ReadString(PaddingAt(size_ - remaining()), "padding"); }
  void EndSection(std::string_view section) {
    const auto computed = static_cast<uint32_t>(checksum_);
    if (ReadInteger<uint32_t>("a checksum") != computed) {
      Fail(ErrorCode::kCorruptData, "it is damaged: the checksum of its ", section, " is wrong.");
    }
    checksum_ = absl::crc32c_t{0};
  }

 private:
  void Fetch(void* to, uint64_t count) override {
    source_.Read(to, count, "a section");
    checksum_ = absl::ExtendCrc32c(checksum_, {static_cast<const char*>(to), count});
  }

  ByteSource& source_;
  uint64_t size_;
  absl::crc32c_t checksum_{0};
};

uint64_t FileSize(uint64_t message_size, const std::vector<NDArray>& arrays) {
  uint64_t size = kHeaderSize + message_size + kChecksumSize;
  for (const NDArray& array : arrays) size += PaddingAt(size) + array.bytes();
  return size + kChecksumSize;
}

void CheckMessageSize(uint64_t size) {
  if (size > kLargestMessage) {
    Fail(ErrorCode::kLimitExceeded, "the graph takes over 2 GB, not counting its arrays.");
  }
}

// Returns the size of the message.
uint64_t ReadHeader(SectionReader& in) {
  RequireFormat(in.ReadString(kCtgMagic.size(), "the header"), FileFormat::kCtg);
  const auto version = in.ReadInteger<uint32_t>("the header");
  const auto message_size = in.ReadInteger<uint64_t>("the header");
  const auto file_size = in.ReadInteger<uint64_t>("the header");
  in.EndSection("header");  // First, so that a damaged version is not taken for a newer one.
  if (version == 0 || version > kVersion) {
    Fail(ErrorCode::kUnsupported, "it has version ", version, " of the .ctg format, and this ",
         "release reads versions 1 to ", kVersion, ". Load it with a newer release of Cotangent.");
  }
  if (in.size() != file_size) {
    Fail(ErrorCode::kCorruptData, in.size() < file_size ? "it is cut off" : "it is too long",
         ": it has ", in.size(), " bytes, but was written with ", file_size, ".");
  }
  if (message_size > file_size) {
    Fail(ErrorCode::kCorruptData, "its header gives the graph an impossible size.");
  }
  CheckMessageSize(message_size);
  return message_size;
}

NDArray ReadElements(SectionReader& in, const proto::Array& array) {
  const Shape shape(array.shape().begin(), array.shape().end());
  const DataType dtype = ParseDataType(array.dtype());
  if (dtype != DataType::kString) return in.ReadArray(shape, dtype);

  const NDArray positions = in.ReadArray(shape, DataType::kUInt64);
  const NDArray table = NDArray::FromStrings({array.strings_size()},
                                             {array.strings().begin(), array.strings().end()});
  const std::span listed(static_cast<const StringId*>(table.raw_data()), table.size());
  NDArray strings = NDArray::Empty(shape, dtype);
  auto* next = static_cast<StringId*>(strings.raw_data());
  for (const uint64_t position : std::span(positions.data<uint64_t>(), positions.size())) {
    if (position >= listed.size()) {
      Fail(ErrorCode::kCorruptData, "it is damaged: an array refers to a string that it lacks.");
    }
    *next++ = listed[position];
  }
  KeepStrings(strings);
  return strings;
}

void ReadMessage(SectionReader& in, uint64_t size, proto::Graph& message) {
  const std::string bytes = in.ReadString(size, "the graph");
  in.EndSection("graph");
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(size));
  // A region and a node for each level, and a few more for the leaves.
  stream.SetRecursionLimit(2 * kMostRegionDepth + 16);
  if (!message.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage()) {
    Fail(ErrorCode::kCorruptData, "its graph is malformed, or is nested more than ",
         kMostRegionDepth, " deep.");
  }
}

}  // namespace

void WriteContents(const Contents& contents, ByteSink sink) {
  std::vector<NDArray> held;
  for (int i = 0; i < std::ssize(contents.arrays); ++i) {
    if (i >= contents.message.arrays_size() || !contents.message.arrays(i).has_in_base())
      held.push_back(contents.arrays[i]);
  }
  const uint64_t message_size = contents.message.ByteSizeLong();
  CheckMessageSize(message_size);
  SectionWriter out(sink);
  out.Write(kCtgMagic);
  out.WriteInteger(kVersion);
  out.WriteInteger(message_size);
  out.WriteInteger(FileSize(message_size, held));
  out.EndSection();
  out.Write(contents.message.SerializeAsString());
  out.EndSection();
  for (const NDArray& array : held) {
    out.Align();
    out.Write(BytesOf(Residency::Borrowed(array).Contiguous()));
  }
  out.EndSection();
}

Contents ReadContents(ByteSource& source) {
  SectionReader in(source);
  Contents contents;
  ReadMessage(in, ReadHeader(in), contents.message);
  for (const proto::Array& array : contents.message.arrays()) {
    if (!array.has_in_base()) in.Align();
    contents.arrays.push_back(array.has_in_base() ? NDArray() : ReadElements(in, array));
  }
  if (in.remaining() != kChecksumSize) {
    Fail(ErrorCode::kCorruptData, "the sizes of its arrays do not add up to the size of the file.");
  }
  in.EndSection("arrays");
  return contents;
}

proto::Graph ReadMessage(ByteSource& source) {
  SectionReader in(source);
  proto::Graph message;
  ReadMessage(in, ReadHeader(in), message);
  return message;
}

void Write(const Graph& graph, ByteSink sink) {
  const RecordLock between_steps(graph.ir().weights());
  const std::shared_lock lock(graph.ir().weights().mutex());
  graph.ir().weights().device_copies().BringAllToHost();
  WriteContents(Encode(graph.ir()), sink);
}

Graph Read(ByteSource& source, const std::optional<std::filesystem::path>& file,
           const std::filesystem::path& base) {
  const Workspace::Pause on_the_heap;
  Contents contents = ReadContents(source);
  const bool borrows = std::ranges::any_of(contents.message.arrays(), &proto::Array::has_in_base);
  if (borrows != contents.message.has_base()) {
    Fail(ErrorCode::kCorruptData, "it is damaged: its arrays and its base model do not agree.");
  }
  if (borrows && !file) {
    Fail(ErrorCode::kUnsupported, "it holds only what has changed since its base model, which ",
         "only a file that is loaded from a path can use.");
  }
  const std::filesystem::path used = borrows ? TakeFromBase(contents, *file, base) : "";
  Graph graph = Decode(std::move(contents));
  graph.ir().record().base_file = used;
  return graph;
}

}  // namespace cotangent::ctg
