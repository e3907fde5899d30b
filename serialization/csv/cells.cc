#include "cotangent/serialization/csv/cells.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/text/numbers.h"

namespace cotangent::csv {
namespace {

std::optional<Exact> ParsePlain(std::string_view text, DataType dtype) {
  const std::optional<Exact> number = ConsumeNumber(text, dtype);
  return text.empty() ? number : std::nullopt;
}

// Any byte outside ASCII is taken for part of a letter.
bool IsLetter(char c) { return absl::ascii_isalpha(c) || !absl::ascii_isascii(c); }

bool StandsForNoValue(std::string_view cell) {
  constexpr std::array<std::string_view, 7> kWords = {"na",   "n/a",  "n.a.",   "<na>",
                                                      "null", "none", "missing"};
  const bool is_error = cell.starts_with('#') && std::ranges::none_of(cell, absl::ascii_islower);
  return is_error || std::ranges::count(kWords, absl::AsciiStrToLower(cell)) > 0;
}

// One to three digits that do not start with 0, the mark, and three digits.
bool IsLikeThousands(std::string_view number) {
  number = absl::StripPrefix(absl::StripPrefix(number, "-"), "+");
  const size_t mark = number.find_first_not_of("0123456789");
  return mark >= 1 && mark <= 3 && number[0] != '0' && number.size() == mark + 4 &&
         std::ranges::all_of(number.substr(mark + 1), absl::ascii_isdigit);
}

}  // namespace

std::optional<Exact> ParseNumber(std::string_view cell, DataType dtype) {
  if (const std::optional<Exact> number = ParsePlain(cell, dtype)) return number;
  if (cell.starts_with(',') || cell.ends_with(',')) return std::nullopt;
  return ParsePlain(absl::StrReplaceAll(cell, {{",", "."}, {"\u2212", "-"}}), dtype);
}

bool IsName(std::string_view cell) {
  const bool has_full_width_digit = cell >= "\uFF10" && cell < "\uFF1A";
  if (ParseNumber(cell) || StandsForNoValue(cell) || has_full_width_digit) return false;
  // After a number, a few letters are more likely a unit than a title.
  const size_t first = cell.find_first_not_of("+-.($");
  const bool after_number = first != std::string_view::npos && absl::ascii_isdigit(cell[first]);
  return std::ranges::count_if(cell, IsLetter) >= (after_number ? 5 : 1);
}

void RefuseCell(const Row& row, size_t column) {
  const std::string_view cell = row.cells[column];
  const std::string where = Text("column ", column + 1);
  if (cell.empty() || StandsForNoValue(cell)) {
    Refuse(row.line, Text(where, cell.empty() ? " is empty" : " has " + Shown(cell),
                          ". Give it a number, or NaN."));
  }
  const std::string digits = absl::StrReplaceAll(
      cell, {{",", ""}, {".", ""}, {" ", ""}, {"'", ""}, {"\u00A0", ""}, {"\u202F", ""}});
  Refuse(row.line, Text(where, " has ", Shown(cell), ", which is not a number.",
                        ParseNumber(digits) ? " Save numbers without thousands separators." : ""));
}

void DecimalMarks::Note(std::string_view number, int64_t line) {
  const auto mark = std::ranges::find_if(number, [](char c) { return c == '.' || c == ','; });
  if (mark == number.end()) {
    any_unmarked_ = true;
    return;
  }
  if (!any()) {
    first_ = number;
    first_line_ = line;
    mark_ = *mark;
  }
  if (*mark != mark_) {
    Refuse(line,
           Text(Shown(number), " has another decimal mark than ", Shown(first_), " on line ",
                first_line_, ". Save numbers with one mark, and without thousands separators."));
  }
  all_like_thousands_ = all_like_thousands_ && IsLikeThousands(number);
}

void DecimalMarks::Finish(char separator) const {
  // Semicolons are what spreadsheets save where the decimal mark is a comma.
  const bool doubtful = separator == ';' ? mark_ == '.' && any_unmarked_ : mark_ == ',';
  if (!doubtful || !all_like_thousands_) return;
  Refuse(first_line_, Text("the mark in ", Shown(first_),
                           " may start decimals or group thousands. Save numbers ",
                           "without thousands separators, or with a fourth decimal."));
}

}  // namespace cotangent::csv
