// Finding a table's header, and so where its rows start. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_CSV_HEADER_H_
#define COTANGENT_SERIALIZATION_ARRAYS_CSV_HEADER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cotangent::csv {

struct Header {
  // One for each cell of a row, and none if the table has no header. Row labels have empty names.
  std::vector<std::string> names;
  // The rows of the table are those that start below this line.
  int64_t last_line = 0;
  // Whether the row that gave the names could as well be the table's first.
  bool is_doubtful = false;
};

// `present` says whether there is a header, if the user has. Titles above the table are passed over
// in any case.
Header FindHeader(std::string_view text, char separator, std::optional<bool> present);

// Whether whole numbers are like the headings 0, 1, 2 of pandas, or like a series of years.
bool AreLikeHeadings(std::span<const int64_t> numbers);

}  // namespace cotangent::csv

#endif  // COTANGENT_SERIALIZATION_ARRAYS_CSV_HEADER_H_
