// ND4J's reader goes by lines, so they are laid out as it expects: one row of the last axis to
// each.

#include <cmath>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/serialization/arrays/text_file.h"
#include "cotangent/serialization/files/atomic_file.h"

namespace cotangent {
namespace {

// One digit, 18 more after the point, and an exponent with no plus sign and no leading zero.
std::string Spelt(double x) {
  if (std::isnan(x)) return "NaN";
  if (std::isinf(x)) return x > 0 ? "Infinity" : "-Infinity";
  if (x == 0) return std::signbit(x) ? "-0" : "0";
  const std::string text = absl::StrFormat("%.18E", x);
  const size_t exponent = text.find('E') + 1;
  return text.substr(0, exponent) + std::to_string(std::stoi(text.substr(exponent)));
}

// The elements of a scalar or a vector.
std::string Elements(const NDArray& row) {
  if (IsUnsigned(row.dtype())) return absl::StrJoin(row.ToVector<uint64_t>(), ", ");
  if (IsInteger(row.dtype())) return absl::StrJoin(row.ToVector<int64_t>(), ", ");
  return absl::StrJoin(row.ToVector<double>(), ",", [&](std::string* out, double x) {
    const std::string word = IsFloat(row.dtype()) ? Spelt(x) : x != 0 ? "true" : "false";
    absl::StrAppendFormat(out, "%*s", row.size() > 1 && IsFloat(row.dtype()) ? 25 : 0, word);
  });
}

void WriteBlock(const NDArray& block, int depth, ByteSink sink) {
  sink("[");
  if (block.rank() == 1) sink(Elements(block));
  for (int64_t i = 0; block.rank() > 1 && i < block.dim(0); ++i) {
    if (i > 0) sink(Text(", ", std::string(block.rank() - 1, '\n'), std::string(depth + 1, ' ')));
    WriteBlock(block.At(i), depth + 1, sink);
  }
  sink("]");
}

}  // namespace

void SaveText(const NDArray& array, const std::filesystem::path& path) {
  if (array.dtype() == DataType::kString) {
    Fail(ErrorCode::kUnsupported, path.string(),
         ": ND4J's text form cannot hold strings. Use SaveNpy.");
  }
  const bool fortran = array.IsContiguous(Order::kF) && !array.IsContiguous();
  WriteAtomically(path, [&](ByteSink sink) {
    CheckRank(array.rank());
    sink(Text("{\n\"filefrom\": \"dl4j\",\n\"ordering\": \"", fortran ? 'f' : 'c',
              "\",\n\"shape\":\t", Bracketed(array.shape()), ",\n\"data\":\n"));
    if (array.rank() == 0 || array.size() == 0) {
      sink(array.rank() == 0 ? Elements(array) : "[]");
    } else {
      WriteBlock(array, 0, sink);
    }
    sink("\n}\n");
  });
}

}  // namespace cotangent
