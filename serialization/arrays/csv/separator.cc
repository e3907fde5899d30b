#include "cotangent/serialization/arrays/csv/separator.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "cotangent/core/error.h"
#include "cotangent/serialization/arrays/csv/cells.h"

namespace cotangent::csv {
namespace {

// The wrong separator cuts through quoted cells, or cuts after the right one.
bool IsCutWrongly(const Cell& cell) {
  return !cell.quoted &&
         (cell.text.ends_with(',') || (cell.text.starts_with('"') && cell.text.size() > 1) ||
          absl::StrContains(cell.text, ",\""));
}

bool IsBareText(const Cell& cell) { return !cell.quoted && KindOf(cell.text) == CellKind::kText; }

// How many rows the separator splits into the same number of cells, or 0 if it leaves most rows
// and the last one whole.
size_t RowsInAgreement(std::string_view text, char separator) {
  std::map<size_t, size_t> rows_by_width;
  size_t rows = 0;
  size_t first_width = 0;
  bool splits_last = false;
  RowReader reader(text, separator);
  try {
    for (Row row; rows < kSampledRows && reader.Next(row);) {
      if (row.is_bare()) continue;
      const size_t width = row.cells.size();
      if (rows++ == 0) first_width = width;
      // Spaces also stand between the words of one cell.
      const size_t words = separator == ' ' ? std::ranges::count_if(row.cells, IsBareText) : 0;
      const bool is_phrase = words == width || (2 * words >= width && width != first_width);
      splits_last = width > 1 && !is_phrase && std::ranges::none_of(row.cells, IsCutWrongly);
      if (splits_last) ++rows_by_width[width];
    }
  } catch (const Error&) {
    // The rows before a broken quote decide. Reading the table reports it, if it is one there too.
    splits_last = true;
  }
  size_t most = 0;
  for (const auto& [width, count] : rows_by_width) most = std::max(most, count);
  return splits_last || 2 * most > rows ? most : 0;
}

}  // namespace

char FindSeparator(std::string_view text) {
  if (const char declared = DeclaredSeparator(text)) return declared;
  char best = ',';
  size_t most = 0;
  // A comma loses a tie, since beside another separator it is a decimal mark.
  for (const char separator : {';', '\t', '|', ',', ' '}) {
    const size_t rows = RowsInAgreement(text, separator);
    if (rows <= most) continue;
    best = separator;
    most = rows;
  }
  return best;
}

}  // namespace cotangent::csv
