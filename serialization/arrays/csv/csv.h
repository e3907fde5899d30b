// Arrays as tables of text. table.h reads them. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_CSV_CSV_H_
#define COTANGENT_SERIALIZATION_ARRAYS_CSV_CSV_H_

#include <string>
#include <vector>

#include "cotangent/core/ndarray.h"
#include "cotangent/graph/dim.h"
#include "cotangent/serialization/files/byte_sink.h"

namespace cotangent::csv {

// A line of numbers for each position of the first axis, and no header.
void Write(const NDArray& array, char separator, ByteSink sink);

// A matrix of numbers or strings, with a name for each of its columns.
struct NamedColumns {
  std::vector<std::string> names;
  NDArray values;
};

// A header, and then the matrices side by side. They have equally many rows.
void Write(const std::vector<NamedColumns>& parts, char separator, ByteSink sink);

// A table has no rank of its own. This gives it that of `shape` if there is just one way to, and
// otherwise returns it as it is.
NDArray Fit(const NDArray& table, const Dims& shape);

}  // namespace cotangent::csv

#endif  // COTANGENT_SERIALIZATION_ARRAYS_CSV_CSV_H_
