// Hugging Face's format for named arrays. Internal.

#ifndef COTANGENT_SERIALIZATION_SAFETENSORS_SAFETENSORS_H_
#define COTANGENT_SERIALIZATION_SAFETENSORS_SAFETENSORS_H_

#include "cotangent/serialization/array_file.h"
#include "cotangent/serialization/byte_sink.h"
#include "cotangent/serialization/byte_source.h"

namespace cotangent::safetensors {

// Reads all of `source`.
NamedArrays Read(ByteSource& source, const LoadArraysOptions& options);
void Write(const NamedArrays& arrays, ByteSink sink);

}  // namespace cotangent::safetensors

#endif  // COTANGENT_SERIALIZATION_SAFETENSORS_SAFETENSORS_H_
