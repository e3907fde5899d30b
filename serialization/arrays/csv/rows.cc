#include "cotangent/serialization/arrays/csv/rows.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"

namespace cotangent::csv {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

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

size_t Row::filled() const {
  size_t count = cells.size();
  while (count > 0 && cells[count - 1].text.empty()) --count;
  return count;
}

char DeclaredSeparator(std::string_view text) {
  constexpr std::string_view kDeclaration = "sep=";
  const bool declares =
      absl::StartsWithIgnoreCase(text, kDeclaration) && text.find('\n') == kDeclaration.size() + 1;
  return declares ? text[kDeclaration.size()] : '\0';
}

RowReader::RowReader(std::string_view text, char separator) : rest_(text), separator_(separator) {
  if (DeclaredSeparator(text) == 0) return;
  TakeUntil('\n');
  TakeLineEnd();
}

bool RowReader::Next(Row& row) {
  row.comment = {};
  for (SkipSpaces(); StartsWithComment(rest_); SkipSpaces()) {
    row.comment = TakeUntil('\n').substr(1);
    TakeLineEnd();
  }
  if (rest_.empty()) return false;
  row.line = line_;
  row.cells.clear();
  do {
    row.cells.push_back(TakeCell());
  } while (absl::ConsumePrefix(&rest_, {&separator_, 1}));
  TakeLineEnd();
  const bool ends_in_spaces = separator_ == ' ' && row.cells.size() > 1 &&
                              row.cells.back().text.empty() && !row.cells.back().quoted;
  if (ends_in_spaces) row.cells.pop_back();
  return true;
}

Cell RowReader::TakeCell() {
  SkipSpaces();
  if (!rest_.starts_with('"')) return {absl::StripAsciiWhitespace(TakeUntil(separator_))};
  const size_t close = FindClosingQuote(rest_);
  if (close == kNowhere) Refuse(line_, "a quote is never closed.");
  const std::string_view whole = std::exchange(rest_, rest_.substr(close + 1));
  const std::string_view inside = whole.substr(1, close - 1);
  const std::string_view after = absl::StripAsciiWhitespace(TakeUntil(separator_));
  const int64_t line_ends = std::ranges::count(inside, '\n');
  if (!after.empty() && line_ends > 0) Refuse(line_, "a quote is not closed where its cell ends.");
  line_ += line_ends;
  if (!after.empty()) return {whole.substr(0, whole.size() - rest_.size())};
  return {absl::StripAsciiWhitespace(inside), /*quoted=*/true};
}

void RowReader::TakeLineEnd() {
  if (absl::ConsumePrefix(&rest_, "\n")) ++line_;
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
