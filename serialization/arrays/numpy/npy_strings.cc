#include "cotangent/serialization/arrays/numpy/npy_strings.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/serialization/text/encoding.h"

namespace cotangent {
namespace {

// Both are built into the C library, and need none of its modules.
constexpr const char* kUtf8 = "UTF-8";
constexpr const char* kCodePoints = "UCS-4LE";

}  // namespace

NDArray ToCodePoints(const NDArray& strings) {
  const Transcoder widen(kUtf8, kCodePoints);
  std::vector<std::string> rows = strings.ToStrings();
  size_t row_bytes = sizeof(uint32_t);
  for (size_t i = 0; i < rows.size(); ++i) {
    std::optional<std::string> wide = widen(rows[i]);
    if (!wide || rows[i].ends_with('\0')) {
      Fail(ErrorCode::kUnsupported, "NumPy cannot hold string ", i,
           ", which is not UTF-8 or ends in a zero byte.");
    }
    rows[i] = *std::move(wide);
    row_bytes = std::max(row_bytes, rows[i].size());
  }
  Shape shape = strings.shape();
  shape.push_back(static_cast<int64_t>(row_bytes / sizeof(uint32_t)));
  NDArray characters = NDArray::Zeros(shape, DataType::kUInt32);
  for (size_t i = 0; i < rows.size(); ++i) {
    std::ranges::copy(rows[i], static_cast<char*>(characters.raw_data()) + i * row_bytes);
  }
  return characters;
}

NDArray FromCharacters(const NDArray& characters) {
  const Transcoder narrow(characters.dtype() == DataType::kUInt32 ? kCodePoints : kUtf8, kUtf8);
  const Shape shape(characters.shape().begin(), characters.shape().end() - 1);
  std::vector<std::string> strings(ElementCount(shape));
  for (size_t i = 0; i < strings.size(); ++i) {
    const size_t row_bytes = characters.bytes() / strings.size();
    const std::optional<std::string> text =
        narrow({static_cast<const char*>(characters.raw_data()) + i * row_bytes, row_bytes});
    if (!text) Fail(ErrorCode::kCorruptData, "its string ", i, " is not valid Unicode.");
    strings[i] = text->substr(0, text->find_last_not_of('\0') + 1);
  }
  return NDArray::FromStrings(shape, strings);
}

}  // namespace cotangent
