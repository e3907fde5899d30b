// ONNX's numbers for the data types. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_ELEMENT_TYPES_H_
#define COTANGENT_SERIALIZATION_ONNX_ELEMENT_TYPES_H_

#include <cstdint>

#include "cotangent/core/data_type.h"

namespace cotangent::onnx {

// Throws, naming the type, if the library lacks it.
DataType DataTypeFrom(int64_t element_type);
int ElementTypeOf(DataType dtype);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_ELEMENT_TYPES_H_
