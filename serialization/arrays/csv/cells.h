// What the text of a cell stands for. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_CSV_CELLS_H_
#define COTANGENT_SERIALIZATION_ARRAYS_CSV_CELLS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cotangent/serialization/arrays/checked_cast.h"
#include "cotangent/serialization/arrays/csv/rows.h"

namespace cotangent::csv {

enum class CellKind : uint8_t {
  kMissing,   // Empty, or a marker such as "NA".
  kNumber,    // With either decimal mark.
  kConstant,  // A word that counts as a number, such as "true" or "inf".
  kText,
};

CellKind KindOf(std::string_view cell);

// Whether it is empty or a marker that programs write for a missing value. Words such as "None"
// are missing numbers too, but among texts they may be meant as they stand.
bool IsMissingText(std::string_view cell);

bool IsDigits(std::string_view cell);

// Whether it reads as a title or the name of a column, and not as a faulty number such as "5 kg".
bool IsName(std::string_view cell);

// `mark` is the decimal mark, '.' or ','. The other one, a no-break space or an apostrophe may
// group the digits before it in threes.
std::optional<Exact> ParseNumber(std::string_view cell, char mark,
                                 DataType dtype = DataType::kFloat64);

// The cell that a spreadsheet and `TextOf` both read as that text: quoted where need be, and with
// an apostrophe before what a spreadsheet would take for a formula.
std::string CellFor(std::string_view text);
std::string TextOf(const Cell& cell);

}  // namespace cotangent::csv

#endif  // COTANGENT_SERIALIZATION_ARRAYS_CSV_CELLS_H_
