#include "cotangent/cli/tables/result_table.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "cotangent/cli/tables/classifier.h"
#include "cotangent/cli/tables/kept_names.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/csv/csv.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/files/atomic_file.h"

namespace cotangent::cli {
namespace {

int64_t HeightOf(const NDArray& value) { return value.rank() == 0 ? 1 : value.dim(0); }

NDArray AsMatrix(const NDArray& value) {
  int64_t width = 1;
  for (int axis = 1; axis < value.rank(); ++axis) width *= value.dim(axis);
  return value.Reshape({HeightOf(value), width});
}

// `y` for a lone column, and otherwise `y[0]`, or `y[setosa]` where the column has a name.
Names HeadingsOf(const std::string& name, int64_t width, const Names& parts) {
  if (width == 1) return {name};
  Names headings;
  for (int64_t i = 0; i < width; ++i) {
    headings.push_back(Text(name, '[', i < std::ssize(parts) ? parts[i] : Text(i), ']'));
  }
  return headings;
}

// A row whose scores hold NaN has no class, and a class that training never met goes by its number.
NDArray ChosenClasses(const SDVariable& x, const NDArray& matrix, const Names& classes) {
  const std::vector<double> scores = matrix.ToVector<double>();
  const int64_t width = matrix.dim(1);
  const double threshold = ThresholdOf(x);
  Names chosen(matrix.dim(0));
  for (int64_t i = 0; i < matrix.dim(0); ++i) {
    const std::span<const double> row = std::span(scores).subspan(i * width, width);
    if (row.empty() || std::ranges::any_of(row, [](double s) { return std::isnan(s); })) continue;
    int64_t best = std::ranges::max_element(row) - row.begin();
    if (width == 1) best = IsFloat(x.dtype()) ? row[0] > threshold : std::llround(row[0]);
    chosen[i] = best >= 0 && best < std::ssize(classes) ? classes[best] : Text(best);
  }
  return NDArray::FromStrings({matrix.dim(0), 1}, chosen);
}

}  // namespace

void WriteResultTable(const std::vector<SDVariable>& variables, const std::vector<NDArray>& values,
                      const std::string& path) {
  std::set<std::string> names;
  for (const SDVariable& x : variables) names.insert(x.name());
  std::set<std::string> written;
  std::set<std::string> labels;
  std::vector<csv::NamedColumns> parts;
  for (size_t i = 0; i < variables.size(); ++i) {
    const SDVariable& x = variables[i];
    if (!written.insert(x.name()).second) continue;
    if (HeightOf(values[i]) != HeightOf(values[0])) {
      Fail(ErrorCode::kShapeMismatch, path,
           ": the results of one table need equally many rows, but ", Quoted(variables[0].name()),
           " has ", HeightOf(values[0]), " and ", Quoted(x.name()), " has ", HeightOf(values[i]),
           ". Ask for fewer, or give --out a name that ends in .npz.");
    }
    const NDArray matrix = AsMatrix(values[i]);
    const auto [label, classes] = PredictionOf(x);
    if (!classes.empty() && labels.insert(label).second) {
      const std::string heading = names.contains(label) ? "predicted " + label : label;
      parts.push_back({{heading}, ChosenClasses(x, matrix, classes)});
    }
    const Names kept = std::ssize(ColumnsOf(x)) == matrix.dim(1) ? ColumnsOf(x) : classes;
    parts.push_back({HeadingsOf(x.name(), matrix.dim(1), kept), matrix});
  }
  const char separator = ExtensionOf(path) == ".tsv" ? '\t' : ',';
  WriteAtomically(path, [&](ByteSink sink) { csv::Write(parts, separator, sink); });
}

}  // namespace cotangent::cli
