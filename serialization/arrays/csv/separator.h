// Telling a table's separator from its first rows. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_CSV_SEPARATOR_H_
#define COTANGENT_SERIALIZATION_ARRAYS_CSV_SEPARATOR_H_

#include <cstddef>
#include <string_view>

namespace cotangent::csv {

// How many rows decide the separator and the header.
inline constexpr size_t kSampledRows = 200;

// The declared separator, or else the one that gives the most rows the same number of cells.
char FindSeparator(std::string_view text);

}  // namespace cotangent::csv

#endif  // COTANGENT_SERIALIZATION_ARRAYS_CSV_SEPARATOR_H_
