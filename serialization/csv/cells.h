// What the text of a cell stands for. Internal.

#ifndef COTANGENT_SERIALIZATION_CSV_CELLS_H_
#define COTANGENT_SERIALIZATION_CSV_CELLS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "cotangent/serialization/checked_cast.h"
#include "cotangent/serialization/csv/rows.h"

namespace cotangent::csv {

// The decimal mark may be a point or a comma.
std::optional<Exact> ParseNumber(std::string_view cell, DataType dtype = DataType::kFloat64);

// Whether it reads as a title or the name of a column, and not as a number or a stand-in for one,
// such as "5 kg", "n/a" or "#DIV/0!".
bool IsName(std::string_view cell);

// Throws, saying why that cell is not a number.
[[noreturn]] void RefuseCell(const Row& row, size_t column);

// Sees to it that the points or commas in a table's numbers cannot be there to group thousands.
class DecimalMarks {
 public:
  // Throws if the table has now shown both marks.
  void Note(std::string_view number, int64_t line);
  // Throws if the table has left the meaning of its mark open.
  void Finish(char separator) const;

  bool any() const { return !first_.empty(); }

 private:
  std::string_view first_;  // The first number that has a mark.
  int64_t first_line_ = 0;
  char mark_ = 0;
  bool all_like_thousands_ = true;
  bool any_unmarked_ = false;
};

}  // namespace cotangent::csv

#endif  // COTANGENT_SERIALIZATION_CSV_CELLS_H_
