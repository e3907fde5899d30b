// A file is the magic number, a version, the length of the header, the header, and the elements.
// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.

#include "cotangent/serialization/arrays/numpy/npy.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/arrays/numpy/npy_strings.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/files/atomic_file.h"
#include "cotangent/serialization/files/byte_order.h"

namespace cotangent {
namespace {

// NumPy's code for a type, without the byte order: "f4".
std::string CodeOf(DataType dtype) {
  const char kind = IsFloat(dtype) ? 'f' : IsUnsigned(dtype) ? 'u' : IsInteger(dtype) ? 'i' : 'b';
  return Text(kind, SizeOf(dtype));
}

std::string_view WithoutByteOrder(std::string_view descr) {
  return descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
}

DataType ParseDescr(std::string_view descr) {
  const std::string_view code = WithoutByteOrder(descr);
  for (const DataType dtype : kArithmeticDataTypes) {
    if (dtype != DataType::kBFloat16 && CodeOf(dtype) == code) return dtype;
  }
  Fail(ErrorCode::kUnsupported, "its elements have the NumPy type ", Quoted(descr),
       ". Only bools, strings, and integers and floats of up to 64 bits can be read: convert it "
       "with astype.");
}

struct Header {
  std::string_view descr;
  Order order;
  Shape shape;
};

class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header Parse() {
    std::optional<std::string_view> descr;
    std::optional<Order> order;
    std::optional<Shape> shape;
    ParseList("{", "}", [&] {
      const std::string_view key = ParseString();
      Expect(":");
      if (key == "descr") {
        if (Accept("[")) Fail(ErrorCode::kUnsupported, "it holds records. Save each field alone.");
        descr = ParseString();
      } else if (key == "fortran_order") {
        order = Accept("True") ? Order::kF : Order::kC;
        if (order == Order::kC) Expect("False");
      } else if (key == "shape") {
        shape.emplace();
        ParseList("(", ")", [&] { shape->push_back(ParseSize()); });
      } else {
        Malformed("the keys descr, fortran_order and shape alone");
      }
    });
    if (!descr || !order || !shape) Malformed("all of descr, fortran_order and shape");
    CheckRank(std::ssize(*shape));
    return {*descr, *order, *std::move(shape)};
  }

 private:
  [[noreturn]] static void Malformed(std::string_view expected) {
    Fail(ErrorCode::kCorruptData, "its header is malformed: expected ", expected, ".");
  }

  bool Accept(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Malformed(Quoted(token));
  }

  void ParseList(std::string_view open, std::string_view close, const auto& parse_item) {
    Expect(open);
    while (!Accept(close)) {
      parse_item();
      if (!Accept(",")) return Expect(close);
    }
  }

  std::string_view ParseString() {
    const char quote = Accept("'") ? '\'' : Accept("\"") ? '"' : '\0';
    const size_t length = quote ? rest_.find(quote) : std::string_view::npos;
    if (length == std::string_view::npos) Malformed("a string");
    return std::exchange(rest_, rest_.substr(length + 1)).substr(0, length);
  }

  int64_t ParseSize() {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error != std::errc() || size < 0) Malformed("a size");
    rest_.remove_prefix(end - rest_.data());
    Accept("L");  // As Python 2 wrote it.
    return size;
  }

  std::string_view rest_;
};

// Strings are "U5" or "S5": that many code points or bytes each.
NDArray ReadElements(ByteSource& source, const Header& header) {
  const auto read = [&](const Shape& shape, DataType dtype, Order order) {
    NDArray array = source.ReadArray(shape, dtype, order);
    if (header.descr.starts_with('>')) ConvertByteOrder(array, std::endian::big);
    return array;
  };
  const std::string_view code = WithoutByteOrder(header.descr);
  int64_t width = 0;
  if ((!code.starts_with('U') && !code.starts_with('S')) ||
      !absl::SimpleAtoi(code.substr(1), &width) || width < 1) {
    return read(header.shape, ParseDescr(header.descr), header.order);
  }
  Shape shape = header.shape;
  if (header.order == Order::kF) std::ranges::reverse(shape);
  shape.push_back(width);
  const NDArray strings =
      FromCharacters(read(shape, code[0] == 'U' ? DataType::kUInt32 : DataType::kUInt8, Order::kC));
  return header.order == Order::kF ? strings.Transpose() : strings;
}

// Version 1 gives the header's length in 2 bytes, and version 2 in 4. The elements start at a
// multiple of 64.
std::string Framed(const std::string& literal) {
  constexpr int64_t kMultiple = 64;
  const bool is_long = literal.size() + kMultiple > std::numeric_limits<uint16_t>::max();
  const int64_t length_size = is_long ? 4 : 2;
  const int64_t start = std::ssize(kNpyMagic) + 2 + length_size;
  const int64_t length = RoundUp(start + std::ssize(literal) + 1, kMultiple) - start;
  return Text(kNpyMagic, is_long ? '\2' : '\1', '\0',
              std::string_view(reinterpret_cast<const char*>(&length), length_size), literal,
              std::string(length - literal.size() - 1, ' '), '\n');
}

std::string ReadHeaderText(ByteSource& source) {
  RequireFormat(source.ReadString(kNpyMagic.size(), "the header"), FileFormat::kNpy);
  const int major = source.ReadInteger<uint8_t>("the header");
  const int minor = source.ReadInteger<uint8_t>("the header");
  if (major < 1 || major > 3 || minor != 0) {
    Fail(ErrorCode::kUnsupported, "it has version ", major, '.', minor,
         " of the .npy format, and only 1.0, 2.0 and 3.0 can be read.");
  }
  const uint32_t length = major == 1 ? source.ReadInteger<uint16_t>("the header")
                                     : source.ReadInteger<uint32_t>("the header");
  return source.ReadString(length, "the header");
}

}  // namespace

NpyParts EncodeNpy(const NDArray& array) {
  CheckRank(array.rank() + (array.dtype() == DataType::kString));  // Characters take an axis.
  const auto header = [&](const std::string& descr, bool fortran) {
    return Framed(Text("{'descr': '", descr, "', 'fortran_order': ", fortran ? "True" : "False",
                       ", 'shape': (", absl::StrJoin(array.shape(), ", "),
                       array.rank() == 1 ? "," : "", "), }"));
  };
  if (array.dtype() == DataType::kString) {
    const NDArray characters = ToCodePoints(array);
    return {header(Text("<U", characters.dim(-1)), false), characters};
  }
  const bool fortran = array.IsContiguous(Order::kF) && !array.IsContiguous();
  const DataType dtype = array.dtype() == DataType::kBFloat16 ? DataType::kFloat32 : array.dtype();
  return {header(Text(SizeOf(dtype) == 1 ? '|' : '<', CodeOf(dtype)), fortran),
          array.To(Device::kCpu).Cast(dtype).Contiguous(fortran ? Order::kF : Order::kC)};
}

NDArray ReadNpy(ByteSource& source) {
  const std::string text = ReadHeaderText(source);
  const Header header = HeaderParser(text).Parse();
  NDArray array = ReadElements(source, header);
  if (source.remaining() > 0) {
    Fail(ErrorCode::kCorruptData, "it has ", source.remaining(), " bytes after the array.");
  }
  return array;
}

NDArray MapNpy(const std::filesystem::path& path) {
  const std::optional<NDArray> mapped =
      ReadFile(path, [&](FileSource& file) -> std::optional<NDArray> {
        RequireFormat(file.head(), FileFormat::kNpy);
        const std::string text = ReadHeaderText(file);
        const Header header = HeaderParser(text).Parse();
        if (header.descr.find_first_of(">US") != std::string_view::npos) return std::nullopt;
        const DataType dtype = ParseDescr(header.descr);
        const uint64_t bytes = ElementCount(header.shape) * SizeOf(dtype);
        if (bytes != file.remaining()) {
          Fail(ErrorCode::kCorruptData,
               bytes > file.remaining() ? "it is cut off" : "it is too long", ": an array of ",
               dtype, Bracketed(header.shape), " takes ", bytes, " bytes, and it has ",
               file.remaining(), ".");
        }
        const std::shared_ptr<void> memory = file.MapRest(path.string());
        if (reinterpret_cast<uintptr_t>(memory.get()) % SizeOf(dtype) != 0) return std::nullopt;
        return NDArray::Wrap(memory.get(), header.shape,
                             dtype == DataType::kBool ? DataType::kUInt8 : dtype, header.order,
                             memory);
      });
  return mapped ? *mapped : LoadNpy(path);
}

void SaveNpy(const NDArray& array, const std::filesystem::path& path) {
  const NpyParts parts = EncodeNpy(array);
  WriteAtomically(path, [&](ByteSink sink) {
    sink(parts.header);
    sink(BytesOf(parts.dense));
  });
}

NDArray LoadNpy(const std::filesystem::path& path) {
  return ReadFile(path, [](FileSource& file) {
    RequireFormat(file.head(), FileFormat::kNpy);
    return ReadNpy(file);
  });
}

}  // namespace cotangent
