#include "cotangent/training/history.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cotangent/serialization/files/atomic_file.h"

namespace cotangent {
namespace {

std::vector<std::string> ColumnsOf(const History& history) {
  std::vector<std::string> columns = {"epoch", "step", "loss", "learning_rate", "skipped"};
  std::set<std::string> others;
  for (const Figures& figures : history.epochs) {
    for (const auto& [name, value] : figures) others.insert(name);
  }
  for (const std::string& name : columns) others.erase(name);
  columns.insert(columns.end(), others.begin(), others.end());
  return columns;
}

// A spreadsheet would take a heading that starts with such a sign for a formula.
void AppendHeading(std::string* line, const std::string& name) {
  const std::string text = name.find_first_of("=+-@\t\r\n") == 0 ? "'" + name : name;
  const bool is_plain = text.find_first_of(",\"\r\n") == std::string::npos;
  *line += is_plain ? text : '"' + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
}

// The shortest text that reads back as the same number, with counts written out.
std::string Shortest(double value) {
  if (std::isnan(value)) return "nan";
  if (std::abs(value) < 0x1p53 && value == std::floor(value))
    return std::to_string(std::llround(value));
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

}  // namespace

void SaveHistory(const History& history, const std::filesystem::path& path) {
  const std::vector<std::string> columns = ColumnsOf(history);
  WriteAtomically(path, [&](ByteSink sink) {
    sink(absl::StrJoin(columns, ",", AppendHeading) + '\n');
    for (const Figures& figures : history.epochs) {
      const auto cell = [&](std::string* line, const std::string& name) {
        if (const auto found = figures.find(name); found != figures.end())
          *line += Shortest(found->second);
      };
      sink(absl::StrJoin(columns, ",", cell) + '\n');
    }
  });
}

}  // namespace cotangent
