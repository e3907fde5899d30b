// A file is the 64-bit length of a header, the header, and the arrays' elements, little-endian, in
// C order and with no gaps. The header is JSON:
//
//   {"w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {...}}

#include "cotangent/serialization/arrays/safetensors/safetensors.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/core/storage/layout.h"

namespace cotangent::safetensors {
namespace {

using nlohmann::json;

constexpr std::string_view kMetadata = "__metadata__";
constexpr uint64_t kLongestHeader = 100'000'000;  // The format's own limit.

std::string CodeOf(DataType dtype) {
  if (dtype == DataType::kBool) return "BOOL";
  if (dtype == DataType::kBFloat16) return "BF16";
  return Text(IsFloat(dtype) ? 'F' : IsUnsigned(dtype) ? 'U' : 'I', 8 * SizeOf(dtype));
}

struct Entry {
  std::string name;
  std::string code;
  Shape shape;
  int64_t begin;
  int64_t end;
};

template <typename... Parts>
[[noreturn]] void Malformed(const Parts&... cause) {
  Fail(ErrorCode::kCorruptData, "its header is malformed: ", cause..., ".");
}

Entry ParseEntry(const std::string& name, const json& fields) {
  const auto counts = [&](const char* key) {
    const auto is_count = [](const json& x) {
      return x.is_number_unsigned() && std::in_range<int64_t>(x.get<uint64_t>());
    };
    const auto list = fields.find(key);
    if (list == fields.end() || !list->is_array() || !std::ranges::all_of(*list, is_count)) {
      Malformed(Quoted(name), " needs a list of whole numbers as its ", key);
    }
    return list->get<std::vector<int64_t>>();
  };
  const auto code = fields.find("dtype");
  if (code == fields.end() || !code->is_string()) Malformed(Quoted(name), " has no dtype");
  const std::vector<int64_t> offsets = counts("data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    Malformed(Quoted(name), " has the data_offsets ", Bracketed(offsets));
  }
  return {name, code->get<std::string>(), counts("shape"), offsets[0], offsets[1]};
}

// In the order of their elements.
std::vector<Entry> ReadHeader(ByteSource& source) {
  const auto length = source.ReadInteger<uint64_t>("the header");
  if (length > kLongestHeader) Malformed("it claims ", length, " bytes");
  const json header = json::parse(source.ReadString(length, "the header"), /*cb=*/nullptr,
                                  /*allow_exceptions=*/false);
  if (!header.is_object()) Malformed("it is not a JSON object");
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.items()) {
    if (name != kMetadata) entries.push_back(ParseEntry(name, fields));
  }
  std::ranges::sort(entries, {}, [](const Entry& x) { return std::pair(x.begin, x.end); });
  int64_t next = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != next) {
      Malformed(Quoted(entry.name), " starts at byte ", entry.begin, " of the data and not at ",
                next, ", so that arrays overlap or leave a gap");
    }
    next = entry.end;
  }
  return entries;
}

NDArray ReadEntry(ByteSource& source, const Entry& entry) {
  const auto dtype = std::ranges::find(kArithmeticDataTypes, entry.code, CodeOf);
  if (dtype == kArithmeticDataTypes.end()) {
    Fail(ErrorCode::kUnsupported, "its elements have the type ", Quoted(entry.code),
         ". Only bools, integers, and floats of 16 to 64 bits can be read.");
  }
  if (ElementCount(entry.shape) * SizeOf(*dtype) != entry.end - entry.begin) {
    Fail(ErrorCode::kCorruptData, "an array of ", *dtype, Bracketed(entry.shape), " cannot have ",
         entry.end - entry.begin, " bytes.");
  }
  return source.ReadArray(entry.shape, *dtype);
}

}  // namespace

NamedArrays Read(ByteSource& source, const LoadArraysOptions& options) {
  NamedArrays arrays;
  for (const Entry& entry : ReadHeader(source)) {
    try {
      if (options.select && !options.select(entry.name)) {
        source.Skip(entry.end - entry.begin, "an array");
      } else {
        arrays.emplace(entry.name, ReadEntry(source, entry));
      }
    } catch (const Error& error) {
      throw error.In(Quoted(entry.name));
    }
  }
  if (source.remaining() > 0) {
    Fail(ErrorCode::kCorruptData, "it has ", source.remaining(), " bytes after the arrays.");
  }
  return arrays;
}

void Write(const NamedArrays& arrays, ByteSink sink) {
  // With the widest types first, every array is aligned for a reader that maps the file.
  std::vector<std::pair<std::string, NDArray>> ordered(arrays.begin(), arrays.end());
  std::ranges::stable_sort(ordered, {}, [](const auto& x) { return -SizeOf(x.second.dtype()); });

  json header = json::object();
  int64_t offset = 0;
  for (const auto& [name, array] : ordered) {
    if (array.dtype() == DataType::kString || name == kMetadata) {
      Fail(ErrorCode::kUnsupported, "safetensors cannot hold ",
           name == kMetadata ? "an array named " : "the strings of ", Quoted(name), ". Use .npz.");
    }
    CheckRank(array.rank());
    header[name] = {{"dtype", CodeOf(array.dtype())},
                    {"shape", array.shape()},
                    {"data_offsets", {offset, offset + array.bytes()}}};
    offset += array.bytes();
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const json::type_error&) {
    Fail(ErrorCode::kUnsupported, "safetensors cannot hold a name that is not UTF-8. Use .npz.");
  }
  text.resize(RoundUp(std::ssize(text), 8), ' ');

  sink(BytesOf(NDArray::Scalar<uint64_t>(text.size())));
  sink(text);
  for (const auto& [name, array] : ordered) {
    if (array.size() > 0) sink(BytesOf(array.To(Device::kCpu).Contiguous()));
  }
}

}  // namespace cotangent::safetensors
