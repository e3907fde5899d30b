// SameDiff's FlatBuffers graphs. Internal.

#ifndef COTANGENT_SERIALIZATION_SAMEDIFF_READER_H_
#define COTANGENT_SERIALIZATION_SAMEDIFF_READER_H_

#include "cotangent/graph/graph.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::samediff {

Graph Read(ByteSource& source);

}  // namespace cotangent::samediff

#endif  // COTANGENT_SERIALIZATION_SAMEDIFF_READER_H_
