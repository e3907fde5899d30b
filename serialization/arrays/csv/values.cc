// From a table's cells to the elements of an array.

#include <algorithm>
#include <limits>

#include "absl/strings/str_replace.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/csv/cells.h"
#include "cotangent/serialization/arrays/csv/table.h"
#include "cotangent/serialization/text/numbers.h"

namespace cotangent::csv {
namespace {

char OtherMark(char mark) { return mark == '.' ? ',' : '.'; }

// The decimal mark that a number must have: '.' for "0.5" and "1,250,000". It is '?' for "1.250",
// which is a number with either mark, and 0 for a cell that says nothing about it.
char MarkShownBy(std::string_view cell) {
  if (std::ranges::none_of(cell, [](char c) { return c == '.' || c == ','; })) return 0;
  const bool with_point = ParseNumber(cell, '.').has_value();
  if (ParseNumber(cell, ',')) return with_point ? '?' : ',';
  return with_point ? '.' : '\0';
}

}  // namespace

// The first number that has only one reading settles it, and those of `columns` come first.
char Table::FindDecimalMark(const Columns& columns) const {
  Row doubtful;
  size_t doubtful_column = 0;
  bool any_whole = false;
  for (const bool in_all_columns : {false, true}) {
    RowReader reader(text_, separator_);
    for (Row row; reader.Next(row);) {
      const size_t count = in_all_columns ? row.cells.size() : columns.size();
      for (size_t i = 0; i < count && row.line >= first_line_ && row.cells.size() >= width_; ++i) {
        const size_t column = in_all_columns ? i : columns[i];
        const char mark = MarkShownBy(row.cells[column].text);
        if (mark == '.' || mark == ',') return mark;
        any_whole = any_whole || (column >= label_columns_ && IsDigits(row.cells[column].text));
        if (mark != '?' || doubtful.line != 0) continue;
        doubtful = row;
        doubtful_column = column;
      }
    }
    if (doubtful.line == 0) return '.';
  }
  // Spreadsheets separate by semicolons where the decimal mark is a comma, and by commas where it
  // is a point. Thousands are grouped only in whole numbers, and those seldom all lie above 999.
  const bool has_comma = std::ranges::count(doubtful.cells[doubtful_column].text, ',') > 0;
  if (has_comma && separator_ == ';') return ',';
  const bool is_english = width_ > 1 && (separator_ == ',' || separator_ == ' ');
  if (!has_comma && (is_english || !any_whole)) return '.';
  RefuseCell(doubtful, doubtful_column,
             ", whose mark may start decimals or group thousands. Save numbers without thousands "
             "separators, or with a fourth decimal.");
}

void Table::RefuseNumber(const Row& row, size_t column, char mark) const {
  const std::string_view cell = row.cells[column].text;
  if (ParseNumber(cell, OtherMark(mark))) {
    RefuseCell(row, column,
               Text(", but other numbers have a decimal ", mark == '.' ? "point" : "comma",
                    ". Save all with one mark."));
  }
  const std::string digits = absl::StrReplaceAll(cell, {{",", ""}, {".", ""}, {" ", ""}});
  std::string remedy = "Correct it, or write NA if the value is missing.";
  if (IsText(column) && height_ > 1) {
    remedy = "Choose the columns of numbers with FILE:a,b or FILE:first..last. " + ListColumns();
  } else if (ParseNumber(digits, '.')) {
    remedy = "Save numbers without thousands separators.";
  } else if (row.line == first_line_) {
    remedy += has_header() ? " If the line is a second heading, start it with \"# \"."
                           : " If the line is the header, give --header.";
  }
  RefuseCell(row, column, ", which is not a number. " + remedy);
}

bool Table::IsText(size_t column) const {
  int64_t surplus = 0;
  ForEachRow([&](const Row& row) {
    const CellKind kind = KindOf(row.cells[column].text);
    if (kind != CellKind::kMissing) surplus += kind == CellKind::kText ? 1 : -1;
  });
  return surplus > 0;
}

NDArray Table::Read(const Columns& columns, DataType dtype) const {
  const auto width = std::ssize(columns);
  if (dtype == DataType::kString) {
    std::vector<std::string> texts;
    ForEachRow([&](const Row& row) {
      for (const size_t column : columns) texts.push_back(TextOf(row.cells[column]));
    });
    return NDArray::FromStrings({height_, width}, texts);
  }

  const char mark = FindDecimalMark(columns);
  NDArray matrix = NDArray::Empty({height_, width}, dtype);
  // The elements wait as 64 bits each, so they go to the matrix a block of rows at a time.
  const int64_t block_rows = (1 << 16) / width + 1;
  ElementList block(dtype);
  int64_t start = 0;
  int64_t stop = 0;
  ForEachRow([&](const Row& row) {
    for (const size_t column : columns) {
      const std::string_view cell = row.cells[column].text;
      const std::optional<Exact> number = ParseNumber(cell, mark, dtype);
      if (!number && KindOf(cell) != CellKind::kMissing) RefuseNumber(row, column, mark);
      if (block.Append(number.value_or(std::numeric_limits<Exact>::quiet_NaN()))) continue;
      RefuseCell(row, column,
                 number ? Text(", which ", dtype, " cannot hold.")
                        : Text(", and ", dtype, " has no NaN. Fill it in, or remove the row."),
                 ErrorCode::kTypeMismatch);
    }
    ++stop;
    if (stop < height_ && stop - start < block_rows) return;
    matrix.Slice(0, {start, stop}).Assign(block.ToArray({stop - start, width}));
    block = ElementList(dtype);
    start = stop;
  });
  return matrix;
}

}  // namespace cotangent::csv
