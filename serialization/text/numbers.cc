#include "cotangent/serialization/text/numbers.h"

#include <bit>
#include <charconv>
#include <cmath>

#include "absl/strings/match.h"

namespace cotangent {

std::optional<Exact> ConsumeNumber(std::string_view& text, DataType dtype) {
  const char* const last = text.data() + text.size();
  const char* const first = text.data() + (text.starts_with('+') && !text.starts_with("+-"));
  double narrow = 0;
  std::from_chars_result result = std::from_chars(first, last, narrow);
  Exact number = narrow;
  // Reading a long double is many times slower, and seldom needed.
  if (result.ec == std::errc::result_out_of_range ||
      (IsInteger(dtype) && std::abs(narrow) >= 0x1p52)) {
    result = std::from_chars(first, last, number);
  }
  if (result.ec == std::errc()) {
    text = {result.ptr, last};
    return number;
  }
  for (const std::string_view word : {"false", "true"}) {
    if (!absl::StartsWithIgnoreCase(text, word)) continue;
    text.remove_prefix(word.size());
    return word == "true";
  }
  return std::nullopt;
}

bool ElementList::Append(Exact number) {
  if (!Holds(dtype_, number)) return false;
  if (IsFloat(dtype_)) {
    words_.push_back(std::bit_cast<uint64_t>(static_cast<double>(number)));
  } else {
    words_.push_back(number < 0 ? static_cast<int64_t>(number) : static_cast<uint64_t>(number));
  }
  return true;
}

NDArray ElementList::ToArray(const Shape& shape) {
  if (words_.empty()) return NDArray::Zeros(shape, dtype_);
  // Integers wrap when they are cast, so int64 serves for uint64 too.
  const DataType wide = IsFloat(dtype_) ? DataType::kFloat64 : DataType::kInt64;
  const NDArray view = NDArray::Wrap(words_.data(), shape, wide);
  return wide == dtype_ ? view.Dup() : view.Cast(dtype_);
}

}  // namespace cotangent
