// The native format. docs/formats.md specifies it. Internal.

#ifndef COTANGENT_SERIALIZATION_CTG_FORMAT_H_
#define COTANGENT_SERIALIZATION_CTG_FORMAT_H_

#include <filesystem>
#include <optional>

#include "cotangent/graph/graph.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::ctg {

void Write(const Graph& graph, ByteSink sink);
// `file` is where the source is, if it is a file. Only then can it have a base model, for which
// `base` is tried first.
Graph Read(ByteSource& source, const std::optional<std::filesystem::path>& file,
           const std::filesystem::path& base);

}  // namespace cotangent::ctg

#endif  // COTANGENT_SERIALIZATION_CTG_FORMAT_H_
