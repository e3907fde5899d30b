// A table starts at the first row that has only numbers. What is above it is dropped, so each row
// there must be shown to be a heading, and not a row of numbers with a fault in it.

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/csv/cells.h"
#include "cotangent/serialization/csv/csv.h"
#include "cotangent/serialization/csv/rows.h"
#include "cotangent/serialization/text/encoding.h"
#include "cotangent/serialization/text/numbers.h"

namespace cotangent::csv {
namespace {

using Cells = std::span<const std::string_view>;

bool IsNumber(std::string_view cell) { return ParseNumber(cell).has_value(); }

// 0, 1, 2: how pandas labels columns that have no names.
bool AreDefaultLabels(Cells cells) {
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(i)) return false;
  }
  return !cells.empty();
}

bool IsHeading(Cells cells, size_t table_width) {
  if (cells[0].empty() && AreDefaultLabels(cells.subspan(1))) return true;
  if (std::ranges::none_of(cells, IsNumber)) return std::ranges::any_of(cells, IsName);
  return cells.size() != table_width && IsName(cells[0]);
}

[[noreturn]] void RefuseRow(const Row& row) {
  RefuseCell(row, std::ranges::find_if_not(row.cells, IsNumber) - row.cells.begin());
}

std::string Columns(size_t count) { return Text(count, count == 1 ? " column" : " columns"); }

class TableReader {
 public:
  TableReader(std::string_view text, DataType dtype)
      : rows_(text), dtype_(dtype), elements_(dtype) {}

  NDArray Read() && {
    FindFirstRow();
    CheckHeadings();
    Row row = first_;
    do {
      Add(row);
    } while (rows_.Next(row));
    marks_.Finish(rows_.separator());
    CheckFirstRowIsData();
    CheckCommasSeparate();
    return elements_.ToArray({height_, std::ssize(first_.cells) - has_row_labels_});
  }

 private:
  size_t width() const { return first_.cells.size(); }

  void FindFirstRow() {
    while (rows_.Next(first_)) {
      if (std::ranges::all_of(first_.cells, IsNumber)) return;
      headings_.push_back(first_);
    }
    if (headings_.empty()) Fail(ErrorCode::kCorruptData, "it has no row of numbers.");
    const size_t width = headings_.back().cells.size();
    for (const Row& row : headings_) {
      if (!IsHeading(row.cells, width)) RefuseRow(row);
    }
    Refuse(headings_.back().line,
           Text("no row of numbers follows the text ", Shown(headings_.back().cells.back()), "."));
  }

  void CheckHeadings() {
    // Below the name of a lone column, "about 5" is a faulty number and not a second heading.
    const Row* above = RowAbove();
    if (width() == 1 && above && headings_.size() > 1 &&
        IsNumber(above->cells[0].substr(above->cells[0].rfind(' ') + 1))) {
      RefuseRow(*above);
    }
    std::vector<const Row*> headers;
    for (const Row& row : headings_) {
      if (!IsHeading(row.cells, width())) RefuseRow(row);
      if (row.cells.size() == width()) headers.push_back(&row);
    }
    if (!headers.empty()) {
      // pandas and R write the labels of the rows in a first column that has no name.
      has_row_labels_ = std::ranges::all_of(headers, [](auto* x) { return x->cells[0].empty(); });
      first_label_ = *ParseNumber(first_.cells[0]) == 1;
    } else if (above && above->cells.size() > 1) {
      if (rows_.separator() == ' ') return;  // The words of a title.
      Refuse(first_.line,
             Text("this row has ", Columns(width()), ", but the header above it has ",
                  above->cells.size(), ". If that is a title, put a blank line below it."));
    }
  }

  // The heading on the line before the table, if there is one.
  const Row* RowAbove() const {
    return !headings_.empty() && headings_.back().line + 1 == first_.line ? &headings_.back()
                                                                          : nullptr;
  }

  void Add(const Row& row) {
    for (size_t column = 0; column < row.cells.size(); ++column) {
      const std::string_view cell = row.cells[column];
      const std::optional<Exact> number = ParseNumber(cell, dtype_);
      if (!number) RefuseCell(row, column);
      if (column == 0 && has_row_labels_) {
        if (*number == first_label_ + height_) continue;
        Refuse(row.line,
               "the first column has no name, as if it held the labels of the rows, but "
               "it does not count them. Name it, or remove it.");
      }
      marks_.Note(cell, row.line);
      if (!elements_.Append(*number)) {
        Fail(ErrorCode::kTypeMismatch, "line ", row.line, ": column ", column + 1, " has ",
             Shown(cell), ", which ", dtype_, " cannot hold.");
      }
      if (height_ > 0) whole_below_first_ |= std::ranges::all_of(cell, absl::ascii_isdigit);
    }
    if (row.cells.size() != width()) {
      Refuse(row.line, Text("this row has ", Columns(row.cells.size()), ", but line ", first_.line,
                            " has ", width(), "."));
    }
    if (width() == 2) {
      const std::string_view second = row.cells[1];
      all_like_decimals_ &= std::ranges::all_of(second, absl::ascii_isdigit);
      any_unlike_integers_ |= row.cells[0] == "-0" || (second.size() > 1 && second[0] == '0');
    }
    ++height_;
  }

  void CheckFirstRowIsData() const {
    if (headings_.empty() && width() > 1 && AreDefaultLabels(first_.cells) && marks_.any() &&
        !whole_below_first_) {
      Refuse(first_.line,
             "0, 1, ... may be numbers, or the header that pandas writes. Remove the "
             "line if it is a header, and otherwise write its 0 as 0.0.");
    }
  }

  // A spreadsheet saves a lone column with no separator, so 1,5 may be one number.
  void CheckCommasSeparate() const {
    if (width() != 2 || rows_.separator() != ',' || rows_.separator_is_declared() || marks_.any()) {
      return;
    }
    const bool names_two = !headings_.empty() && headings_.back().cells.size() == 2;
    if (all_like_decimals_ && !names_two && (RowAbove() || any_unlike_integers_)) {
      Refuse(first_.line,
             "this may be two columns, or one with decimal commas. Start the file "
             "with the line \"sep=,\" for two, or with \"sep=;\" for one.");
    }
  }

  RowReader rows_;
  DataType dtype_;
  ElementList elements_;
  DecimalMarks marks_;
  std::vector<Row> headings_;
  Row first_;
  int64_t height_ = 0;
  bool has_row_labels_ = false;
  int64_t first_label_ = 0;

  // What tells two readings of a file apart.
  bool whole_below_first_ = false;    // A number after the first row has only digits.
  bool all_like_decimals_ = true;     // Each second cell has only digits.
  bool any_unlike_integers_ = false;  // A row is like -0,5 or 1,05.
};

}  // namespace

NDArray Read(ByteSource& source, DataType dtype) {
  if (dtype == DataType::kString) {
    Fail(ErrorCode::kUnsupported, "only numbers are read from CSV. Give strings in an .npy.");
  }
  return TableReader(ReadUtf8(source), dtype).Read();
}

}  // namespace cotangent::csv
