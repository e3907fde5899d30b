// The form is close to JSON, but its numbers may be NaN or infinite, and ND4J 0.9 put two of the
// colons inside the quotes. Spacing and line ends do not matter.

#include "cotangent/serialization/arrays/nd4j/text_reader.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/serialization/arrays/text_file.h"
#include "cotangent/serialization/text/encoding.h"
#include "cotangent/serialization/text/numbers.h"

namespace cotangent {
namespace {

class TextReader {
 public:
  explicit TextReader(std::string_view text) : text_(text), rest_(text) {}

  NDArray Read(DataType dtype) && {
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
      const Exact size = ReadNumber(DataType::kInt64);
      if (size < 0 || !Holds(DataType::kInt64, size)) {
        Refuse(ErrorCode::kCorruptData, Text(size, " cannot be a size"));
      }
      shape.push_back(static_cast<int64_t>(size));
    }
    CheckRank(std::ssize(shape));
    return shape;
  }

  Exact ReadNumber(DataType dtype) {
    // What Java's number formats write.
    if (Accept("\uFFFD")) return std::numeric_limits<Exact>::quiet_NaN();
    if (Accept("\u221E")) return std::numeric_limits<Exact>::infinity();
    if (Accept("-\u221E")) return -std::numeric_limits<Exact>::infinity();
    const std::optional<Exact> number = ConsumeNumber(rest_, dtype);
    if (!number) Expected("a number");
    return *number;
  }

  NDArray ReadData(const Shape& shape, DataType dtype) {
    const int64_t count = ElementCount(shape);
    if (count > std::ssize(rest_)) {
      Refuse(ErrorCode::kCorruptData,
             Text("the file is too short for the shape ", Bracketed(shape)));
    }
    ElementList elements(dtype);
    if (count == 0) {
      Expect("[");
      Expect("]");
    }
    for (int64_t i = 0; i < count; ++i) {
      if (i > 0) Expect(",");
      ExpectAtBoundary(shape, i, "[");
      if (const Exact number = ReadNumber(dtype); !elements.Append(number)) {
        Refuse(ErrorCode::kTypeMismatch, Text(number, " cannot be ", dtype));
      }
      ExpectAtBoundary(shape, i + 1, "]");
    }
    return elements.ToArray(shape);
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

NDArray nd4j::ReadText(ByteSource& source, DataType dtype) {
  return TextReader(ReadUtf8(source)).Read(dtype);
}

NDArray LoadText(const std::filesystem::path& path, DataType dtype) {
  return ReadFile(path, [&](FileSource& file) { return nd4j::ReadText(file, dtype); });
}

}  // namespace cotangent
