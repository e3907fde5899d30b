// Everything below the header is data, so that a faulty row is reported and never dropped. A first
// row that could be either header or data is marked as doubtful, and is left for the user to
// settle.

#include "cotangent/serialization/arrays/csv/header.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/csv/cells.h"
#include "cotangent/serialization/arrays/csv/separator.h"

namespace cotangent::csv {
namespace {

enum class Verdict : uint8_t { kData, kDoubtful, kHeader };

struct SampledRow : Row {
  explicit SampledRow(const Row& row) : Row(row) {
    for (const Cell& cell : cells) kinds.push_back(KindOf(cell.text));
  }

  std::string_view at(size_t column) const {
    return column < cells.size() ? cells[column].text : "";
  }
  CellKind kind(size_t column) const {
    return column < kinds.size() ? kinds[column] : CellKind::kMissing;
  }
  bool Has(CellKind wanted) const { return std::ranges::count(kinds, wanted) > 0; }
  // Beside a word, "true" is the name of a column and not a number.
  bool HasNumber() const {
    return Has(CellKind::kNumber) || (Has(CellKind::kConstant) && !Has(CellKind::kText));
  }
  size_t CountDistinctNames() const {
    std::set<std::string_view> names;
    for (const Cell& cell : cells) {
      if (!IsMissingText(cell.text)) names.insert(cell.text);
    }
    return names.size();
  }

  std::vector<CellKind> kinds;
  bool above_gap = false;  // A bare line follows it.
};

// The row in question comes first, and then those below it.
using Rows = std::span<const SampledRow>;

std::vector<SampledRow> Sample(std::string_view text, char separator) {
  std::vector<SampledRow> rows;
  // Of a very wide table a few rows are enough, and all would take more memory than its numbers.
  constexpr size_t kLeastRows = 8;
  constexpr size_t kMostCells = 1 << 20;
  size_t cells = 0;
  RowReader reader(text, separator);
  for (Row row;
       rows.size() < (cells < kMostCells ? kSampledRows : kLeastRows) && reader.Next(row);) {
    if (!row.is_bare()) {
      cells += row.cells.size();
      rows.emplace_back(row);
    } else if (!rows.empty()) {
      rows.back().above_gap = true;
    }
  }
  return rows;
}

// Whether `test(row, column)` holds for some cell that is below a cell of that kind.
template <typename Test>
bool AnyBelow(Rows rows, CellKind kind, const Test& test) {
  for (size_t column = 0; column < rows[0].cells.size(); ++column) {
    if (rows[0].kind(column) != kind) continue;
    for (const SampledRow& row : rows.subspan(1)) {
      if (test(row, column)) return true;
    }
  }
  return false;
}

bool HasTextAboveNumbers(Rows rows) {
  return AnyBelow(rows, CellKind::kText, [](const SampledRow& row, size_t column) {
    return row.kind(column) == CellKind::kNumber || row.kind(column) == CellKind::kConstant;
  });
}

bool HasTextThatRecurs(Rows rows) {
  return AnyBelow(rows, CellKind::kText, [&](const SampledRow& row, size_t column) {
    return row.at(column) == rows[0].at(column);
  });
}

// pandas and R leave the first cell of a header empty, above labels that are words or integers.
bool IsAboveRowLabels(Rows rows) {
  return rows[0].at(0).empty() && std::ranges::all_of(rows.subspan(1), [](const SampledRow& row) {
           return row.kind(0) == CellKind::kText || IsDigits(row.at(0));
         });
}

bool IsUnit(std::string_view cell) {
  constexpr std::array<std::string_view, 28> kSymbols = {
      "%", "mg", "g", "kg", "t",   "mm",  "cm",  "m",   "km", "ms", "s", "min", "h",   "ml",
      "l", "k",  "n", "pa", "kpa", "bar", "mol", "ppm", "hz", "v",  "a", "w",   "deg", "\u00B0c"};
  if (cell.starts_with('[') && cell.ends_with(']')) return true;
  if (cell.starts_with('(') && cell.ends_with(')')) return IsName(cell);
  const std::vector<std::string> parts = absl::StrSplit(absl::AsciiStrToLower(cell), '/');
  return std::ranges::all_of(parts, [&](const auto& x) { return std::ranges::count(kSymbols, x); });
}

bool AreUnits(Rows rows) {
  const auto is_blank = [](const Cell& cell) { return cell.text.empty() || cell.text == "-"; };
  const auto fits = [&](const Cell& cell) { return is_blank(cell) || IsUnit(cell.text); };
  return std::ranges::all_of(rows[0].cells, fits) &&
         !std::ranges::all_of(rows[0].cells, is_blank) && HasTextAboveNumbers(rows);
}

Verdict JudgeWords(Rows rows) {
  const bool has_name = std::ranges::any_of(rows[0].cells, IsName, &Cell::text);
  if (HasTextAboveNumbers(rows)) return has_name ? Verdict::kHeader : Verdict::kDoubtful;
  if (!has_name || HasTextThatRecurs(rows)) return Verdict::kData;
  // A word that stands once above labels that repeat is their heading.
  bool labels_repeat = false;
  for (size_t i = 1; i < rows.size() && !labels_repeat; ++i) {
    labels_repeat = HasTextThatRecurs(rows.subspan(i));
  }
  return labels_repeat || IsAboveRowLabels(rows) ? Verdict::kHeader : Verdict::kDoubtful;
}

// The numbers of a row, or none unless all are written as whole ones.
std::vector<int64_t> WholeNumbersOf(const SampledRow& row) {
  std::vector<int64_t> numbers;
  for (size_t column = 0; column < row.cells.size(); ++column) {
    if (row.kind(column) != CellKind::kNumber) continue;
    const std::string_view cell = row.at(column);
    if (!IsDigits(cell) || !absl::SimpleAtoi(cell, &numbers.emplace_back())) return {};
  }
  return numbers;
}

bool IsYear(int64_t number) { return number >= 1900 && number <= 2100; }

bool Increases(std::span<const int64_t> numbers) {
  return std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end();
}

// Whether a row of whole numbers differs from those below it as headings would.
bool StandsOut(Rows rows) {
  const std::vector<int64_t> numbers = WholeNumbersOf(rows[0]);
  if (numbers.empty()) return false;
  int64_t whole = 0;
  int64_t fractions = 0;
  bool only_bits = true;
  AnyBelow(rows, CellKind::kNumber, [&](const SampledRow& row, size_t column) {
    const std::string_view cell = row.at(column);
    if (row.kind(column) != CellKind::kNumber) return false;
    ++(cell.find_first_of(".,") == cell.npos ? whole : fractions);
    only_bits = only_bits && (cell == "0" || cell == "1");
    return false;
  });
  if (!AreLikeHeadings(numbers)) {
    // Such as wavelengths above measurements, but not 1,2,3 above 4.5,5.5,6.5.
    const Exact step = ParseNumber(rows[1].at(0), '.').value_or(0) - numbers.back();
    return numbers.size() > 2 && Increases(numbers) && fractions > whole && (step <= 0 || step > 2);
  }
  if (rows[0].at(0).empty() || (whole == 0 && fractions > 0)) return true;
  const std::vector<int64_t> next = WholeNumbersOf(rows[1]);
  if (IsYear(numbers[0])) {
    return rows[0].cells.size() > 1 && (next.empty() || !std::ranges::all_of(next, IsYear));
  }
  const bool counts_on = !next.empty() && next[0] == numbers.back() + 1 && Increases(next) &&
                         next.back() == 2 * numbers.back() + 1;
  return numbers.size() > 1 && !counts_on && !(numbers.size() == 2 && only_bits);
}

Verdict JudgeNumbers(Rows rows, char separator) {
  if (rows.size() == 1) return Verdict::kData;
  const auto is_quoted_by_choice = [&](const Cell& cell) {
    return cell.text.empty() || (cell.quoted && cell.text.find(separator) == cell.text.npos);
  };
  const auto is_bare_number = [](const SampledRow& row, size_t column) {
    return row.kind(column) == CellKind::kNumber && !row.cells[column].quoted;
  };
  if (std::ranges::all_of(rows[0].cells, is_quoted_by_choice) &&
      AnyBelow(rows, CellKind::kNumber, is_bare_number)) {
    return Verdict::kHeader;
  }
  if (!StandsOut(rows)) return Verdict::kData;
  return IsAboveRowLabels(rows) ? Verdict::kHeader : Verdict::kDoubtful;
}

std::vector<std::string> NamesIn(const Row& row) {
  std::vector<std::string> names(row.cells.size());
  std::ranges::transform(row.cells, names.begin(), TextOf);
  return names;
}

class HeaderFinder {
 public:
  HeaderFinder(Rows rows, char separator, std::optional<bool> present)
      : rows_(rows),
        separator_(separator),
        present_(present),
        has_numbers_(std::ranges::any_of(rows, &SampledRow::HasNumber)) {
    std::map<size_t, int> votes;
    for (const SampledRow& row : rows) {
      if (has_numbers_ && !row.HasNumber()) continue;
      const int count = ++votes[row.cells.size()];
      if (count >= votes[cells_]) cells_ = row.cells.size();
    }
    for (const SampledRow& row : rows) {
      if (row.cells.size() == cells_ && row.HasNumber() == has_numbers_) {
        width_ = std::max(width_, row.filled());
      }
    }
  }

  Header Find() const {
    const Rows words = present_ == false ? Rows() : BestRowOfWords();
    if (!words.empty() && !Fits(words[0])) {
      if (std::optional<Header> header = OfAnotherWidth(words)) return *header;
    } else if (!words.empty() && (NamesAllColumns(words[0]) || NamesSomeColumns(words))) {
      const Verdict verdict = present_ ? Verdict::kHeader : JudgeWords(words);
      if (verdict != Verdict::kData) return HeaderFrom(words, verdict);
    }

    Rows rows = rows_;
    while (rows.size() > 1 && IsTitle(rows)) rows = rows.subspan(1);
    Header none = {.last_line = rows[0].line - 1};
    if (present_ == false) return none;
    if (present_ && !words.empty() && !words[0].above_gap && words[0].filled() == 1) {
      Refuse(rows[0].line,
             Text("this row has ", cells_, " columns, but the header above it has 1. ",
                  "If that is a title, put a blank line below it."));
    }
    const Verdict verdict = JudgeNumbers(rows, separator_);
    if (verdict == Verdict::kData) {
      std::vector<std::string> names = NamesInComment(rows[0]);
      if (!names.empty() || !present_) return {std::move(names), none.last_line};
    }
    const std::optional<Header> labelled = Fits(rows[0]) ? std::nullopt : OfAnotherWidth(rows);
    return labelled.value_or(HeaderFrom(rows, present_ ? Verdict::kHeader : verdict));
  }

 private:
  bool Fits(const Row& row) const { return row.filled() <= cells_ && row.cells.size() >= width_; }

  bool NamesAllColumns(const SampledRow& row) const {
    return Fits(row) && row.Has(CellKind::kText) &&
           row.CountDistinctNames() + (row.at(0).empty() ? 1 : 0) >= std::max(width_, row.filled());
  }

  static bool NamesSomeColumns(Rows rows) {
    const auto named = std::ranges::count(rows[0].kinds, CellKind::kText);
    return named > 1 && HasTextAboveNumbers(rows);
  }

  // Above the data, the first row of words that names every column, or else the one that names
  // most.
  Rows BestRowOfWords() const {
    Rows best;
    for (Rows rows = rows_; !rows.empty(); rows = rows.subspan(1)) {
      const SampledRow& row = rows[0];
      if (row.HasNumber()) {
        const bool is_note = !Fits(row) || row.filled() < width_ || row.above_gap;
        if (is_note && IsName(row.at(0))) continue;
        break;
      }
      const bool is_title = row.above_gap && has_numbers_ && rows.size() > 1 &&
                            !rows[1].HasNumber() && NamesAllColumns(rows[1]);
      if (is_title) continue;
      if (NamesAllColumns(row)) return rows;
      if (best.empty() || row.CountDistinctNames() > best[0].CountDistinctNames()) best = rows;
      if (!has_numbers_ && row.filled() >= width_) break;
    }
    return best;
  }

  // Whether a row above a table is too unlike its rows to be one of them.
  bool IsTitle(Rows rows) const {
    const SampledRow& row = rows[0];
    if (!row.HasNumber() && !Fits(row)) return std::ranges::any_of(row.cells, IsName, &Cell::text);
    if (!IsName(row.at(0)) || rows.back().kind(0) == CellKind::kText) return false;
    return !Fits(row) || (row.filled() < width_ && (row.filled() == 1 || row.above_gap));
  }

  // R leaves the column of row labels out of the header. Returns nothing for a title.
  std::optional<Header> OfAnotherWidth(Rows rows) const {
    if (rows.size() == 1) return std::nullopt;
    const size_t named = rows[0].filled();
    bool are_labels = named + 1 == cells_;
    bool may_be_labels = are_labels;  // Integers in any order, beside fractions.
    for (size_t i = 1; i < rows.size() && named + 1 == cells_; ++i) {
      const SampledRow& row = rows[i];
      const bool quotes_numbers = row.kind(1) == CellKind::kNumber && row.cells[1].quoted;
      const bool quoted = rows[0].cells[0].quoted && row.cells[0].quoted && !quotes_numbers;
      const bool plain = row.kind(0) == CellKind::kText || row.at(0) == std::to_string(i);
      are_labels &= quoted || (named > 1 && (present_ || (plain && separator_ != ',')));
      may_be_labels &= IsDigits(row.at(0)) && (i > 1 || !IsDigits(row.at(1)));
    }
    if (are_labels) {
      Header header = HeaderFrom(rows, Verdict::kHeader);
      header.names.insert(header.names.begin(), "");
      return header;
    }
    if (rows[0].above_gap || (separator_ == ' ' && !may_be_labels) || named == 1)
      return std::nullopt;
    Refuse(
        rows[1].line,
        Text("this row has ", cells_, cells_ == 1 ? " column" : " columns",
             ", but the header above it has ", named, ". If that is a title, put a blank line ",
             "below it.", named + 1 == cells_ ? " If the rows have labels, give --header." : ""));
  }

  // NumPy writes the header as a comment.
  std::vector<std::string> NamesInComment(const Row& first) const {
    Row row;
    if (width_ < 2 || std::ranges::count(first.comment, '"') > 0 ||
        !RowReader(first.comment, separator_).Next(row)) {
      return {};
    }
    const SampledRow comment(row);
    if (comment.HasNumber() || comment.at(0).empty() || !NamesAllColumns(comment)) return {};
    return NamesIn(comment);
  }

  static Header HeaderFrom(Rows rows, Verdict verdict) {
    const bool has_units = rows.size() > 1 && AreUnits(rows.subspan(1));
    return {NamesIn(rows[0]), rows[has_units ? 1 : 0].line, verdict == Verdict::kDoubtful};
  }

  Rows rows_;
  char separator_;
  std::optional<bool> present_;
  bool has_numbers_;
  size_t cells_ = 0;  // Of most rows of data.
  size_t width_ = 0;  // The same, less the cells at the end that are always empty.
};

// A spreadsheet saves a lone column with no separator, so 1,5 may be one number.
void CheckCommasSeparate(Rows rows, int64_t last_line) {
  const auto first = std::ranges::upper_bound(rows, last_line, {}, &Row::line);
  if (first == rows.end()) return;
  bool is_suspect = first != rows.begin() && !(first - 1)->above_gap;  // Below a lone heading.
  for (const SampledRow& row : Rows(first, rows.end())) {
    std::string joined(row.at(0));
    for (size_t i = 1; i < row.cells.size(); ++i) joined += Text(',', row.at(i));
    const bool is_decimal = ParseNumber(joined, ',').has_value();
    if (joined.find('.') != joined.npos || (!is_decimal && !ParseNumber(joined, '.'))) return;
    const bool has_leading_zero = row.at(1).size() > 1 && row.at(1)[0] == '0';
    is_suspect = is_suspect || (is_decimal && (row.at(0) == "-0" || has_leading_zero));
  }
  if (!is_suspect || first->cells.size() == 1) return;
  Refuse(first->line,
         "this may be several columns, or one whose numbers have commas. Start the file with the "
         "line \"sep=,\" for several, or with \"sep=;\" for one.");
}

}  // namespace

Header FindHeader(std::string_view text, char separator, std::optional<bool> present) {
  const std::vector<SampledRow> rows = Sample(text, separator);
  if (rows.empty()) Fail(ErrorCode::kCorruptData, "it has no rows.");
  Header header = HeaderFinder(rows, separator, present).Find();
  if (separator == ',' && DeclaredSeparator(text) == 0 && header.names.empty()) {
    CheckCommasSeparate(rows, header.last_line);
  }
  return header;
}

bool AreLikeHeadings(std::span<const int64_t> numbers) {
  if (numbers.front() == 0) return numbers.back() == std::ssize(numbers) - 1 && Increases(numbers);
  const bool decreases = std::ranges::adjacent_find(numbers, std::less_equal()) == numbers.end();
  return std::ranges::all_of(numbers, IsYear) && (Increases(numbers) || decreases);
}

}  // namespace cotangent::csv
