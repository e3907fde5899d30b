// Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_ND4J_TEXT_READER_H_
#define COTANGENT_SERIALIZATION_ARRAYS_ND4J_TEXT_READER_H_

#include "cotangent/core/ndarray.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::nd4j {

// `LoadText` of all of `source`.
NDArray ReadText(ByteSource& source, DataType dtype);

}  // namespace cotangent::nd4j

#endif  // COTANGENT_SERIALIZATION_ARRAYS_ND4J_TEXT_READER_H_
