#include "cotangent/serialization/csv/rows.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/text/numbers.h"

namespace cotangent::csv {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// A heading may hold any punctuation, and so says nothing about the separator.
std::string_view LastLineOfNumbers(std::string_view text) {
  std::string_view last;
  std::string_view last_of_numbers;
  for (std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    last = absl::StripAsciiWhitespace(line);
    line = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(last, "\""));
    if (ConsumeNumber(line, DataType::kFloat64)) last_of_numbers = last;
  }
  return last_of_numbers.empty() ? last : last_of_numbers;
}

// A comma counts last, since beside another separator it is a decimal mark.
char SeparatorOf(std::string_view line) {
  if (absl::StrContains(line, ';')) return ';';
  if (absl::StrContains(line, '\t') && !absl::StrContains(line, ",\t")) return '\t';
  return absl::StrContains(line, ' ') && !absl::StrContains(line, ',') ? ' ' : ',';
}

// Not every '#' will do: a spreadsheet's errors start with one.
bool StartsWithComment(std::string_view text) {
  return text.starts_with('#') && (text.size() == 1 || absl::ascii_isspace(text[1]));
}

// Within quotes, two quotes stand for one.
size_t FindClosingQuote(std::string_view text) {
  size_t at = text.find('"', 1);
  while (at != kNowhere && text.substr(at).starts_with("\"\"")) at = text.find('"', at + 2);
  return at;
}

}  // namespace

void Refuse(int64_t line, const std::string& cause) {
  Fail(ErrorCode::kCorruptData, "line ", line, ": ", cause);
}

std::string Shown(std::string_view cell) {
  constexpr size_t kLongest = 40;
  return Quoted(absl::Utf8SafeCHexEscape(cell.substr(0, kLongest)) +
                (cell.size() > kLongest ? "..." : ""));
}

RowReader::RowReader(std::string_view text) : rest_(text) {
  constexpr std::string_view kDeclaration = "sep=";
  declared_ =
      absl::StartsWithIgnoreCase(text, kDeclaration) && text.find('\n') == kDeclaration.size() + 1;
  separator_ = declared_ ? text[kDeclaration.size()] : SeparatorOf(LastLineOfNumbers(text));
  if (declared_) TakeUntil('\n');
}

bool RowReader::Next(Row& row) {
  row.cells.clear();
  while (row.cells.empty() && !rest_.empty()) {
    row.line = line_;
    SkipSpaces();
    if (StartsWithComment(rest_)) TakeUntil('\n');
    // How pandas writes NaN in a lone column, where it must not pass for a blank line.
    if (rest_.starts_with("\"\"\n")) Refuse(line_, "its cell is empty. Give it a number, or NaN.");
    do {
      row.cells.push_back(TakeCell());
    } while (absl::ConsumePrefix(&rest_, {&separator_, 1}));
    if (absl::ConsumePrefix(&rest_, "\n")) ++line_;
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
  }
  return !row.cells.empty();
}

std::string_view RowReader::TakeCell() {
  SkipSpaces();
  if (!rest_.starts_with('"')) return absl::StripAsciiWhitespace(TakeUntil(separator_));
  const size_t close = FindClosingQuote(rest_);
  if (close == kNowhere) Refuse(line_, "a quote is never closed.");
  const std::string_view whole = std::exchange(rest_, rest_.substr(close + 1));
  const std::string_view inside = whole.substr(1, close - 1);
  const std::string_view after = absl::StripAsciiWhitespace(TakeUntil(separator_));
  const int64_t line_ends = std::ranges::count(inside, '\n');
  if (!after.empty() && line_ends > 0) Refuse(line_, "a quote is not closed where its cell ends.");
  line_ += line_ends;
  return after.empty() ? absl::StripAsciiWhitespace(inside)
                       : whole.substr(0, whole.size() - rest_.size());
}

// Or until the end of the line.
std::string_view RowReader::TakeUntil(char stop) {
  const auto end = std::ranges::find_if(rest_, [&](char c) { return c == stop || c == '\n'; });
  const size_t length = end - rest_.begin();
  return std::exchange(rest_, rest_.substr(length)).substr(0, length);
}

void RowReader::SkipSpaces() {
  while (rest_.starts_with(' ') || (separator_ != '\t' && rest_.starts_with('\t'))) {
    rest_.remove_prefix(1);
  }
}

}  // namespace cotangent::csv
