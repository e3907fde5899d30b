#include "cotangent/cli/tables/table_feeds.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "cotangent/cli/array_source.h"
#include "cotangent/cli/tables/kept_names.h"
#include "cotangent/cli/tables/text_labels.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/csv/csv.h"

namespace cotangent::cli {
namespace {

// The columns of those names, as far as the table has them.
csv::Columns FindAll(const csv::Table& table, const Names& names, Names* absent = nullptr) {
  csv::Columns columns;
  for (const std::string& name : names) {
    const std::optional<size_t> column = table.Find(name);
    if (column) columns.push_back(*column);
    if (!column && absent) absent->push_back(name);
  }
  return columns;
}

csv::Columns KeptColumns(const csv::Table& table, const Names& kept) {
  Names absent;
  csv::Columns columns = FindAll(table, kept, &absent);
  if (absent.empty()) return columns;
  csv::Columns all = table.All();
  if (kept.size() == 1 && all.size() == 1) return all;  // A lone column cannot be out of place.
  Fail(ErrorCode::kNotFound, "it lacks the columns ", ListNames(absent),
       ", which the model was trained on. ", table.ListColumns(),
       " Name those that are to be used, with FILE:a,b or FILE:first..last.");
}

// Returns no names unless they tell the columns apart.
Names DistinctNames(const csv::Table& table, const csv::Columns& columns) {
  Names names;
  for (const size_t column : columns) names.emplace_back(table.NameOf(column));
  const std::set<std::string> distinct(names.begin(), names.end());
  return distinct.size() == names.size() && !distinct.contains("") ? names : Names();
}

void RefuseMissing(const csv::Table& table, const csv::Columns& columns, const NDArray& matrix) {
  constexpr int64_t kBlock = 1 << 14;  // Bounds the memory that widening takes.
  const NDArray flat = matrix.Reshape({matrix.size()});
  int64_t first = -1;
  int64_t count = 0;
  for (int64_t start = 0; start < flat.size(); start += kBlock) {
    const std::vector<double> block = flat.Slice(0, {start, start + kBlock}).ToVector<double>();
    for (int64_t i = 0; i < std::ssize(block); ++i) {
      if (std::isnan(block[i]) && count++ == 0) first = start + i;
    }
  }
  if (count == 0) return;
  int64_t rows_above = first / matrix.dim(1);
  table.ForEachRow([&](const csv::Row& row) {
    if (rows_above-- > 0) return;
    table.RefuseCell(row, columns[first % matrix.dim(1)],
                     Text(", and training cannot use a missing value. ",
                          count > 1 ? Text("There are ", count, " in all. ") : "",
                          "Fill in the value, remove the row, or leave the column out."),
                     ErrorCode::kNumerical);
  });
}

}  // namespace

csv::Columns ChooseColumns(const csv::Table& table, const std::optional<std::string>& list,
                           const SDVariable& input) {
  const Names kept = table.has_header() ? ColumnsOf(input) : Names();
  if (!list) return kept.empty() ? table.All() : KeptColumns(table, kept);
  csv::Columns chosen = table.Select(*list);
  if (kept.size() != chosen.size()) return chosen;
  // Columns with other names stand in, in their order, for those of the model that are not chosen.
  const std::set<size_t> wanted(chosen.begin(), chosen.end());
  if (DistinctNames(table, chosen).empty()) return chosen;
  std::vector<std::optional<size_t>> places;
  std::set<size_t> placed;
  for (const std::string& name : kept) {
    const std::optional<size_t> column = table.Find(name);
    const bool is_chosen = column && wanted.contains(*column) && placed.insert(*column).second;
    places.push_back(is_chosen ? column : std::nullopt);
  }
  csv::Columns columns;
  auto other = chosen.begin();
  for (const std::optional<size_t>& place : places) {
    while (!place && placed.contains(*other)) ++other;
    columns.push_back(place ? *place : *other++);
  }
  return columns;
}

std::vector<std::pair<SDVariable, csv::Columns>> ShareColumns(
    const csv::Table& table, const std::vector<SDVariable>& inputs) {
  std::vector<std::pair<SDVariable, csv::Columns>> shares;
  std::vector<SDVariable> others;
  std::set<size_t> taken;
  for (const SDVariable& input : inputs) {
    const Names kept = ColumnsOf(input);
    csv::Columns columns = FindAll(table, kept);
    if (!columns.empty()) columns = KeptColumns(table, kept);
    // A table of x, y and z does not give its x alone to an input "x" that takes three columns.
    const bool is_wide = input.rank() > 1 && input.shape().back() != Dim(1);
    if (columns.empty() && kept.empty()) columns = FindAll(table, {input.name()});
    if (kept.empty() && is_wide && !columns.empty() && !table.IsText(columns[0])) columns.clear();
    if (columns.empty()) {
      others.push_back(input);
      continue;
    }
    taken.insert(columns.begin(), columns.end());
    shares.emplace_back(input, columns);
  }
  const bool keeps_names =
      std::ranges::any_of(inputs, [](const SDVariable& x) { return !ColumnsOf(x).empty(); });
  if (others.size() != 1 || keeps_names) return shares;
  csv::Columns rest = table.All();
  std::erase_if(rest, [&](size_t column) { return taken.contains(column); });
  if (!rest.empty()) shares.emplace_back(others[0], rest);
  return shares;
}

NDArray ReadColumns(const csv::Table& table, const csv::Columns& columns, const SDVariable& input,
                    TableUse use) {
  std::optional<NDArray> matrix;
  if (columns.size() == 1) matrix = ReadTextLabels(table, columns[0], input, use.learns_names);
  if (!matrix) matrix = table.Read(columns, input.dtype());
  if (use.refuses_missing && IsFloat(input.dtype())) RefuseMissing(table, columns, *matrix);
  NDArray fitted = csv::Fit(*matrix, input.shape());
  if (fitted.rank() != input.rank()) {
    Fail(ErrorCode::kShapeMismatch, "there is no one way to read its ", matrix->dim(0), " by ",
         matrix->dim(1), " table as ", input.type(), ". Choose columns with FILE:a,b, or give an ",
         ".npy, which has a shape.");
  }
  const bool is_matrix = input.rank() == 2 && input.dim(1).is_constant();
  if (is_matrix && fitted.dim(1) != input.dim(1).value()) {
    Fail(ErrorCode::kShapeMismatch, "the input has the shape ", Bracketed(input.shape()), ", but ",
         columns.size(), columns.size() == 1 ? " column is" : " columns are",
         " given. Choose them with FILE:a,b or FILE:first..last. ", table.ListColumns());
  }
  if (use.learns_names && table.has_header()) KeepColumns(input, DistinctNames(table, columns));
  return fitted;
}

}  // namespace cotangent::cli
