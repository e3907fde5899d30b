#include <array>
#include <charconv>
#include <string>
#include <type_traits>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/serialization/csv/csv.h"

namespace cotangent::csv {
namespace {

// The shortest text that gives the value back. A float never looks like an integer.
template <Element T>
void Append(T value, std::string& line) {
  std::array<char, 32> buffer;
  const std::string_view text(buffer.data(),
                              std::to_chars(buffer.begin(), buffer.end(), value).ptr);
  line += text;
  if (std::is_floating_point_v<T> && text.find_first_not_of("-0123456789") == text.npos) {
    line += ".0";
  }
}

template <Element T>
void WriteAs(const NDArray& array, char separator, ByteSink sink) {
  const std::vector<T> values = array.ToVector<T>();
  const size_t width = array.rank() == 0 ? 1 : array.size() / array.dim(0);
  std::string line;
  for (size_t first = 0; first < values.size(); first += width) {
    line.clear();
    for (size_t i = 0; i < width; ++i) {
      Append(values[first + i], line);
      line += i + 1 < width ? separator : '\n';
    }
    sink(line);
  }
}

}  // namespace

void Write(const NDArray& array, char separator, ByteSink sink) {
  const DataType dtype = array.dtype();
  if (dtype == DataType::kString || array.size() == 0) {
    Fail(ErrorCode::kUnsupported, "a table of numbers cannot hold ",
         array.size() == 0 ? "an empty array" : "strings", ". Use .npy.");
  }
  if (dtype == DataType::kFloat64) return WriteAs<double>(array, separator, sink);
  if (IsFloat(dtype)) return WriteAs<float>(array, separator, sink);
  if (IsUnsigned(dtype)) return WriteAs<uint64_t>(array, separator, sink);
  WriteAs<int64_t>(array, separator, sink);
}

}  // namespace cotangent::csv
