#include "cotangent/serialization/model_file.h"

#include "cotangent/serialization/ctg/format.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/files/atomic_file.h"
#include "cotangent/serialization/files/byte_source.h"
#include "cotangent/serialization/onnx/reader.h"
#include "cotangent/serialization/samediff/reader.h"

namespace cotangent {
namespace {

Graph ReadModel(ByteSource& source, std::string_view head,
                const std::optional<std::filesystem::path>& path) {
  switch (DetectFormat(head)) {
    case FileFormat::kOnnx:
      return onnx::Read(source, path);
    case FileFormat::kFlatBuffers:
    case FileFormat::kSameDiffContainer:
    case FileFormat::kZip:
      return samediff::Read(source);
    default:
      RequireFormat(head, FileFormat::kCtg);
      return ctg::Read(source);
  }
}

}  // namespace

void Save(const Graph& graph, const std::filesystem::path& path) {
  WriteAtomically(path, [&](ByteSink sink) { ctg::Write(graph, sink); });
}

Graph Load(const std::filesystem::path& path) {
  return ReadFile(path, [&](FileSource& file) { return ReadModel(file, file.head(), path); });
}

std::string Serialize(const Graph& graph) {
  std::string bytes;
  ctg::Write(graph, [&](std::string_view part) { bytes += part; });
  return bytes;
}

Graph Deserialize(std::string_view bytes) {
  MemorySource source(bytes);
  try {
    return ReadModel(source, bytes, std::nullopt);
  } catch (const Error& error) {
    throw error.In("the serialized graph");
  }
}

}  // namespace cotangent
