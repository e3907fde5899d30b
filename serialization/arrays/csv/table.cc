// A table's rows, and its columns by name. values.cc turns cells into arrays.

#include "cotangent/serialization/arrays/csv/table.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/csv/cells.h"
#include "cotangent/serialization/arrays/csv/separator.h"
#include "cotangent/serialization/text/encoding.h"

namespace cotangent::csv {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

Columns Range(size_t first, size_t end) {
  Columns columns(end - first);
  std::iota(columns.begin(), columns.end(), first);
  return columns;
}

// pandas gives that name to row labels that it has read as a column.
bool IsUnnamed(std::string_view name) { return name.empty() || name.starts_with("Unnamed: 0"); }

}  // namespace

Table::Table(ByteSource& source, std::optional<bool> header)
    : text_(ReadUtf8(source)),
      separator_(FindSeparator(text_)),
      header_(FindHeader(text_, separator_, header)) {
  const std::vector<std::string>& names = header_.names;
  for (size_t column = 0; column < names.size(); ++column) {
    if (names[column].empty()) continue;
    by_lower_case_name_.emplace(absl::AsciiStrToLower(names[column]), column);
    width_ = column + 1;
  }
  const auto named = std::ranges::find_if_not(names, IsUnnamed);
  if (named != names.end()) label_columns_ = named - names.begin();
  MeasureRows();
}

// Spreadsheets leave bare separators after the last column and below the last row. Neither count.
void Table::MeasureRows() {
  size_t most_cells = header_.names.size();
  Row shortest;
  const auto refuse_length = [&](int64_t line, size_t cells, size_t expected) {
    Refuse(line,
           Text("this row has ", cells, cells == 1 ? " column" : " columns", ", but ",
                has_header() ? "the header" : Text("line ", first_line_), " has ", expected,
                cells < expected ? "." : ". Put quotes around a cell that holds the separator."));
  };
  RowReader reader(text_, separator_);
  for (Row row; reader.Next(row);) {
    if (row.line <= header_.last_line) continue;
    const bool is_bare = row.is_bare();
    if (first_line_ == 0 && (!is_bare || row.cells.size() > 1)) first_line_ = row.line;
    if (is_bare) continue;
    last_line_ = row.line;
    if (most_cells == 0) most_cells = row.cells.size();
    if (row.filled() > most_cells) refuse_length(row.line, row.filled(), most_cells);
    width_ = std::max(width_, row.filled());
    if (shortest.line == 0 || row.cells.size() < shortest.cells.size()) shortest = row;
    ++height_;
  }
  if (height_ == 0) Refuse(header_.last_line, "no rows follow this header.");
  width_ = std::max<size_t>(width_, 1);
  if (shortest.cells.size() < width_) refuse_length(shortest.line, shortest.cells.size(), width_);
  if (height_ == last_line_ - first_line_ + 1) return;
  height_ = 0;
  ForEachRow([this](const Row&) { ++height_; });
}

void Table::ForEachRow(absl::FunctionRef<void(const Row&)> visit) const {
  // Spreadsheets save an empty cell of a lone column as a blank line.
  const bool skips_blank_lines = width_ > 1 || !has_header();
  RowReader reader(text_, separator_);
  for (Row row; reader.Next(row) && row.line <= last_line_;) {
    if (row.line < first_line_) continue;
    const bool is_blank = row.cells.size() == 1 && row.is_bare();
    if (row.cells.size() >= width_ && !(is_blank && skips_blank_lines)) visit(row);
  }
}

std::string_view Table::NameOf(size_t column) const {
  return column < header_.names.size() ? header_.names[column] : std::string_view();
}

Columns Table::All() const {
  if (header_.is_doubtful) {
    Refuse(header_.last_line, Text("the row that starts with ", Shown(NameOf(0)), " may be the ",
                                   "header, or data. Say which with --header or --no-header."));
  }
  return Range(label_columns_, width_);
}

std::optional<size_t> Table::Find(std::string_view name) const {
  Columns alike;
  Columns same;
  const auto [first, end] = by_lower_case_name_.equal_range(absl::AsciiStrToLower(name));
  for (auto entry = first; entry != end; ++entry) {
    (NameOf(entry->second) == name ? same : alike).push_back(entry->second);
  }
  const Columns& found = same.empty() ? alike : same;
  if (found.size() > 1) {
    Fail(ErrorCode::kInvalidArgument, "columns ", found[0] + 1, " and ", found[1] + 1,
         " are both named ", Quoted(name), ". Rename one, or choose columns by their numbers.");
  }
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::optional<size_t> Table::FindOrCount(std::string_view name) const {
  name = absl::StripAsciiWhitespace(name);
  if (const std::optional<size_t> column = Find(name)) return column;
  size_t number = 0;
  if (!IsDigits(name) || !absl::SimpleAtoi(name, &number)) return std::nullopt;
  if (header_.is_doubtful) All();
  const bool counts =
      number >= 1 && number <= width_ && std::ranges::none_of(header_.names, IsDigits);
  return counts ? std::optional(number - 1) : std::nullopt;
}

// A name may itself hold two dots.
std::optional<Columns> Table::FindItem(std::string_view item) const {
  if (const std::optional<size_t> column = FindOrCount(item)) return Columns{*column};
  for (size_t dots = item.find(".."); dots != kNowhere; dots = item.find("..", dots + 1)) {
    const std::optional<size_t> first = FindOrCount(item.substr(0, dots));
    const std::optional<size_t> last = FindOrCount(item.substr(dots + 2));
    if (!first || !last) continue;
    if (*first <= *last) return Range(*first, *last + 1);
    Fail(ErrorCode::kInvalidArgument, "the range ", Quoted(item), " runs backwards. ",
         ListColumns());
  }
  return std::nullopt;
}

Columns Table::Select(std::string_view list) const {
  if (std::optional<Columns> whole = FindItem(list)) return *whole;
  Columns columns;
  for (size_t start = 0; start <= list.size();) {
    // A name may itself hold commas, so an item runs on until it names something.
    std::optional<Columns> item;
    size_t end = start;
    for (size_t from = start; !item && from <= list.size(); from = end + 1) {
      end = std::min(list.find(',', from), list.size());
      item = FindItem(list.substr(start, end - start));
    }
    if (!item) {
      std::string_view name = list.substr(start, list.find(',', start) - start);
      if (const size_t dots = name.find(".."); dots != kNowhere) {
        name = FindOrCount(name.substr(0, dots)) ? name.substr(dots + 2) : name.substr(0, dots);
      }
      Fail(ErrorCode::kNotFound, "it has no column named ", Quoted(name), ".",
           DidYouMean(name, {header_.names.begin(), header_.names.end()}), ' ', ListColumns());
    }
    columns.insert(columns.end(), item->begin(), item->end());
    start = end + 1;
  }
  return columns;
}

std::string Table::ListColumns() const {
  if (!has_header()) {
    return Text("It has no header, so its columns go by the numbers 1 to ", width_,
                ". If its first row is one, give --header.");
  }
  constexpr size_t kMostListed = 20;
  std::vector<std::string> names;
  for (size_t column = label_columns_; column < width_; ++column) {
    if (names.size() < kMostListed || column + 1 == width_) names.push_back(Shown(NameOf(column)));
    if (names.size() == kMostListed && column + 2 < width_) names.emplace_back("...");
  }
  return Text("Its columns are ", Bracketed(names), ".");
}

void Table::RefuseCell(const Row& row, size_t column, std::string_view cause,
                       ErrorCode code) const {
  const std::string_view cell = row.cells[column].text;
  Fail(code, "line ", row.line, ": column ", column + 1,
       NameOf(column).empty() ? "" : Text(" (", Shown(NameOf(column)), ")"),
       cell.empty() ? " is empty" : " has " + Shown(cell), cause);
}

}  // namespace cotangent::csv
