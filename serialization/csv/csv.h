// Tables of numbers as text. docs/array-files.md lists the forms that are read. Internal.

#ifndef COTANGENT_SERIALIZATION_CSV_CSV_H_
#define COTANGENT_SERIALIZATION_CSV_CSV_H_

#include "cotangent/core/ndarray.h"
#include "cotangent/graph/dim.h"
#include "cotangent/serialization/byte_sink.h"
#include "cotangent/serialization/byte_source.h"

namespace cotangent::csv {

// The numbers of all of `source`, as a matrix. What could be read in two ways is refused.
NDArray Read(ByteSource& source, DataType dtype);

// A line for each position of the first axis, and no header.
void Write(const NDArray& array, char separator, ByteSink sink);

// A table has no rank of its own. This gives it that of `shape` if there is just one way to, and
// otherwise returns it as it is.
NDArray Fit(const NDArray& table, const Dims& shape);

}  // namespace cotangent::csv

#endif  // COTANGENT_SERIALIZATION_CSV_CSV_H_
