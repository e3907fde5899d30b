// Hugging Face's format for named arrays. Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_SAFETENSORS_SAFETENSORS_H_
#define COTANGENT_SERIALIZATION_ARRAYS_SAFETENSORS_SAFETENSORS_H_

#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::safetensors {

// Reads all of `source`.
NamedArrays Read(ByteSource& source, const LoadArraysOptions& options);
void Write(const NamedArrays& arrays, ByteSink sink);

}  // namespace cotangent::safetensors

#endif  // COTANGENT_SERIALIZATION_ARRAYS_SAFETENSORS_SAFETENSORS_H_
