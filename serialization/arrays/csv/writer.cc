#include <array>
#include <charconv>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/csv/cells.h"
#include "cotangent/serialization/arrays/csv/csv.h"
#include "cotangent/serialization/arrays/csv/header.h"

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

void Append(const std::string& text, std::string& line) { line += CellFor(text); }

// Appends the cells of one row, each with a separator after it.
using RowWriter = std::function<void(int64_t row, std::string& line)>;

template <typename T>
RowWriter RowWriterOver(std::vector<T> values, int64_t width, char separator) {
  return [values = std::move(values), width, separator](int64_t row, std::string& line) {
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      Append(values[i], line);
      line += separator;
    }
  };
}

RowWriter RowWriterFor(const NDArray& matrix, char separator) {
  const DataType dtype = matrix.dtype();
  const int64_t width = matrix.dim(1);
  if (dtype == DataType::kString) return RowWriterOver(matrix.ToStrings(), width, separator);
  if (dtype == DataType::kFloat64)
    return RowWriterOver(matrix.ToVector<double>(), width, separator);
  if (IsFloat(dtype)) return RowWriterOver(matrix.ToVector<float>(), width, separator);
  if (IsUnsigned(dtype)) return RowWriterOver(matrix.ToVector<uint64_t>(), width, separator);
  return RowWriterOver(matrix.ToVector<int64_t>(), width, separator);
}

void WriteRows(const std::vector<RowWriter>& parts, int64_t height, ByteSink sink) {
  std::string line;
  for (int64_t row = 0; row < height; ++row) {
    line.clear();
    for (const RowWriter& part : parts) part(row, line);
    line.back() = '\n';
    sink(line);
  }
}

}  // namespace

void Write(const NDArray& array, char separator, ByteSink sink) {
  if (array.dtype() == DataType::kString || array.size() == 0) {
    Fail(ErrorCode::kUnsupported, "a table of numbers cannot hold ",
         array.size() == 0 ? "an empty array" : "strings", ". Use .npy.");
  }
  const int64_t height = array.rank() == 0 ? 1 : array.dim(0);
  const NDArray matrix = array.Reshape({height, array.size() / height});
  // No heading has a sign, so one keeps a first row such as 0,1,2 from being doubtful.
  if (!IsFloat(array.dtype()) && height > 1 && matrix.dim(1) > 1 &&
      AreLikeHeadings(matrix.At(0).ToVector<int64_t>())) {
    sink("+");
  }
  std::vector<RowWriter> writers;
  writers.push_back(RowWriterFor(matrix, separator));
  WriteRows(writers, height, sink);
}

void Write(const std::vector<NamedColumns>& parts, char separator, ByteSink sink) {
  std::vector<std::string> names;
  std::vector<RowWriter> writers;
  for (const NamedColumns& part : parts) {
    names.insert(names.end(), part.names.begin(), part.names.end());
    writers.push_back(RowWriterFor(part.values, separator));
  }
  if (names.empty()) Fail(ErrorCode::kUnsupported, "a table needs a column. Use .npz.");
  WriteRows({RowWriterOver(names, std::ssize(names), separator)}, 1, sink);
  WriteRows(writers, parts.front().values.dim(0), sink);
}

}  // namespace cotangent::csv
