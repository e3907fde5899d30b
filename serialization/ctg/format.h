// The native format. docs/formats.md specifies it. Internal.

#ifndef COTANGENT_SERIALIZATION_CTG_FORMAT_H_
#define COTANGENT_SERIALIZATION_CTG_FORMAT_H_

#include "cotangent/graph/graph.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::ctg {

void Write(const Graph& graph, ByteSink sink);
Graph Read(ByteSource& source);

}  // namespace cotangent::ctg

#endif  // COTANGENT_SERIALIZATION_CTG_FORMAT_H_
