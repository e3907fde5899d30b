// The form is close to JSON, but its numbers may be NaN or infinite, and ND4J 0.9 put two of the
// colons inside the quotes. Spacing and line ends do not matter.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/byte_source.h"
#include "cotangent/serialization/text_file.h"

namespace cotangent {
namespace {

// Holds any element of any type exactly.
using Exact = long double;

class TextReader {
 public:
  explicit TextReader(std::string_view text)
      : text_(text), rest_(absl::StripPrefix(text, "\xEF\xBB\xBF")) {}

  NDArray Read(DataType dtype) && {
    if (rest_.starts_with("\xFF\xFE") || rest_.starts_with("\xFE\xFF")) {
      Fail(ErrorCode::kUnsupported, "it is in UTF-16. Save it as UTF-8.");
    }
    Expect("{");
    ExpectKey("filefrom");
    Expect("\"dl4j\"");
    Expect(",");
    ExpectKey("ordering");
    const Order order = Accept("\"f\"") ? Order::kF : Order::kC;
    if (order == Order::kC) Expect("\"c\"");
    Expect(",");
    ExpectKey("shape");
    const Shape shape = ReadShape();
    Expect(",");
    ExpectKey("data");
    const NDArray array = ReadData(shape, dtype);
    Expect("}");
    if (!absl::StripAsciiWhitespace(rest_).empty()) Expected("the end of the file");
    return array.Contiguous(order);
  }

 private:
  [[noreturn]] void Refuse(ErrorCode code, const std::string& cause) const {
    const std::string_view read = text_.substr(0, text_.size() - rest_.size());
    Fail(code, "line ", std::ranges::count(read, '\n') + 1, ": ", cause, ".");
  }

  [[noreturn]] void Expected(std::string_view what) const {
    const std::string_view found =
        rest_.substr(0, std::min<size_t>(rest_.find_first_of("\r\n"), 20));
    Refuse(ErrorCode::kCorruptData,
           Text("ND4J's text form has ", what, " here, but ",
                rest_.empty() ? "the file is cut off" : "the file has " + Quoted(found)));
  }

  bool Accept(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Expected(token);
  }

  void ExpectKey(std::string_view key) {
    if (Accept(Text('"', key, ":\""))) return;
    Expect(Quoted(key));
    Expect(":");
  }

  Shape ReadShape() {
    Shape shape;
    Expect("[");
    while (!Accept("]")) {
      if (!shape.empty()) Expect(",");
      shape.push_back(
          static_cast<int64_t>(ReadWhole(0, std::numeric_limits<int64_t>::max(), "a size")));
    }
    return shape;
  }

  template <typename T>
  T ReadNumber() {
    if (Accept("true")) return 1;
    if (Accept("false")) return 0;
    // What Java's number formats write.
    if (Accept("\uFFFD")) return std::numeric_limits<T>::quiet_NaN();
    if (Accept("\u221E")) return std::numeric_limits<T>::infinity();
    if (Accept("-\u221E")) return -std::numeric_limits<T>::infinity();
    T value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) Expected("a number");
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  Exact ReadWhole(Exact least, Exact most, std::string_view what) {
    const auto value = ReadNumber<Exact>();
    if (value != std::floor(value) || value < least || value > most) {
      Refuse(ErrorCode::kTypeMismatch, Text(value, " cannot be ", what));
    }
    return value;
  }

  // Into a float64, an int64 or a uint64.
  void ReadElement(DataType dtype, const NDArray& wide, int64_t position) {
    if (IsFloat(dtype)) {
      wide.data<double>()[position] = ReadNumber<double>();
      return;
    }
    const Exact span =
        dtype == DataType::kBool ? 2 : std::ldexp(Exact{1}, static_cast<int>(8 * SizeOf(dtype)));
    if (wide.dtype() == DataType::kInt64) {
      wide.data<int64_t>()[position] =
          static_cast<int64_t>(ReadWhole(-span / 2, span / 2 - 1, NameOf(dtype)));
    } else {
      wide.data<uint64_t>()[position] =
          static_cast<uint64_t>(ReadWhole(0, span - 1, NameOf(dtype)));
    }
  }

  NDArray ReadData(const Shape& shape, DataType dtype) {
    const int64_t count = ElementCount(shape);
    if (count > std::ssize(rest_)) {
      Refuse(ErrorCode::kCorruptData,
             Text("the file is too short for the shape ", Bracketed(shape)));
    }
    const bool is_signed = IsInteger(dtype) && !IsUnsigned(dtype);
    const NDArray wide = NDArray::Empty(shape, IsFloat(dtype) ? DataType::kFloat64
                                               : is_signed    ? DataType::kInt64
                                                              : DataType::kUInt64);
    if (count == 0) {
      Expect("[");
      Expect("]");
    }
    for (int64_t i = 0; i < count; ++i) {
      if (i > 0) Expect(",");
      ExpectAtBoundary(shape, i, "[");
      ReadElement(dtype, wide, i);
      ExpectAtBoundary(shape, i + 1, "]");
    }
    return wide.Cast(dtype);
  }

  // A bracket for each axis that has a sub-array beginning at that position in C order.
  void ExpectAtBoundary(const Shape& shape, int64_t position, std::string_view bracket) {
    for (auto size = shape.rbegin(); size != shape.rend() && position % *size == 0;
         position /= *size++) {
      Expect(bracket);
    }
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

NDArray LoadText(const std::filesystem::path& path, DataType dtype) {
  return ReadFile(path, [&](FileSource& file) {
    const std::string text = file.ReadString(file.remaining(), "the text");
    return TextReader(text).Read(dtype);
  });
}

}  // namespace cotangent
