#include "cotangent/serialization/arrays/csv/cells.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cotangent/serialization/text/numbers.h"

namespace cotangent::csv {
namespace {

std::optional<Exact> ParsePlain(std::string_view text, DataType dtype) {
  const std::optional<Exact> number = ConsumeNumber(text, dtype);
  return text.empty() ? number : std::nullopt;
}

// The digits of "1,250,000" or "1250000", or nothing if the groups are not those of thousands.
std::optional<std::string> Ungrouped(std::string_view whole, char separator) {
  const std::vector<std::string_view> groups = absl::StrSplit(whole, separator);
  for (size_t i = 0; i < groups.size() && groups.size() > 1; ++i) {
    const bool fits = i > 0 ? groups[i].size() == 3 : groups[i].size() <= 3 && whole[0] != '0';
    if (!fits || !IsDigits(groups[i])) return std::nullopt;
  }
  return absl::StrJoin(groups, "");
}

// Any byte outside ASCII is taken for part of a letter.
bool IsLetter(char c) { return absl::ascii_isalpha(c) || !absl::ascii_isascii(c); }

// Apostrophes of the text's own are passed over, so that the one that guards it can be told apart.
bool IsLikeFormula(std::string_view text) {
  const size_t first = text.find_first_not_of('\'');
  return first != text.npos && absl::StrContains("=+-@\t\r\n", text[first]);
}

}  // namespace

CellKind KindOf(std::string_view cell) {
  constexpr std::array<std::string_view, 8> kWords = {"na",   "n.a.",    "null",    "none",
                                                      "None", "missing", "Missing", "-nan"};
  if (IsMissingText(cell) || std::ranges::count(kWords, cell) > 0) return CellKind::kMissing;
  if (!ParseNumber(cell, '.') && !ParseNumber(cell, ',')) return CellKind::kText;
  return std::ranges::any_of(cell, absl::ascii_isdigit) ? CellKind::kNumber : CellKind::kConstant;
}

bool IsMissingText(std::string_view cell) {
  constexpr std::array<std::string_view, 11> kMarkers = {
      "", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "NaN", "nan", "\\N", "?"};
  return std::ranges::count(kMarkers, cell) > 0;
}

bool IsDigits(std::string_view cell) {
  return !cell.empty() && std::ranges::all_of(cell, absl::ascii_isdigit);
}

bool IsName(std::string_view cell) {
  const bool has_full_width_digit = cell >= "\uFF10" && cell < "\uFF1A";
  const bool is_spreadsheet_error = cell.starts_with('#') && cell.find_first_of("!?") != cell.npos;
  if (KindOf(cell) != CellKind::kText || has_full_width_digit || is_spreadsheet_error) return false;
  // After a number, a few letters are more likely a unit than a title.
  const size_t first = cell.find_first_not_of("+-.($<>");
  const bool after_number = first != cell.npos && absl::ascii_isdigit(cell[first]);
  return std::ranges::count_if(cell, IsLetter) >= (after_number ? 5 : 1);
}

std::optional<Exact> ParseNumber(std::string_view cell, char mark, DataType dtype) {
  if (mark == '.' || !absl::StrContains(cell, '.')) {
    if (const std::optional<Exact> number = ParsePlain(cell, dtype)) return number;
  }
  if (cell.empty() || !absl::ascii_isdigit(cell.back()) || cell.front() == ',') return std::nullopt;
  const std::string_view group = mark == '.' ? "," : ".";
  std::string text = absl::StrReplaceAll(
      cell,
      {{"\u2212", "-"}, {"\u00A0", group}, {"\u202F", group}, {"'", group}, {"\u2019", group}});
  const size_t start = text.front() == '-' || text.front() == '+';
  const size_t end = std::min(text.find(mark), text.size());
  const std::optional<std::string> digits = Ungrouped(text.substr(start, end - start), group[0]);
  if (!digits) return std::nullopt;
  if (end < text.size()) text[end] = '.';
  return ParsePlain(text.replace(start, end - start, *digits), dtype);
}

std::string CellFor(std::string_view text) {
  const std::string guarded = (IsLikeFormula(text) ? "'" : "") + std::string(text);
  const bool is_plain = KindOf(text) == CellKind::kText &&
                        guarded.find_first_of(",;|\"#' \t\r\n") == std::string::npos;
  return is_plain ? guarded : '"' + absl::StrReplaceAll(guarded, {{"\"", "\"\""}}) + '"';
}

std::string TextOf(const Cell& cell) {
  const bool is_guarded = cell.text.starts_with('\'') && IsLikeFormula(cell.text);
  const std::string_view text = cell.text.substr(is_guarded ? 1 : 0);
  return cell.quoted ? absl::StrReplaceAll(text, {{"\"\"", "\""}}) : std::string(text);
}

}  // namespace cotangent::csv
