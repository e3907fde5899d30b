#include "cotangent/serialization/model_file.h"

#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/serialization/ctg/base_model.h"
#include "cotangent/serialization/ctg/format.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/files/atomic_file.h"
#include "cotangent/serialization/files/byte_source.h"
#include "cotangent/serialization/onnx/reader.h"
#include "cotangent/serialization/samediff/reader.h"

namespace cotangent {
namespace {

Graph ReadFormat(ByteSource& source, std::string_view head,
                 const std::optional<std::filesystem::path>& path, const LoadOptions& options) {
  switch (DetectFormat(head)) {
    case FileFormat::kOnnx:
      return onnx::Read(source, path);
    case FileFormat::kFlatBuffers:
    case FileFormat::kSameDiffContainer:
    case FileFormat::kZip:
      return samediff::Read(source);
    default:
      RequireFormat(head, FileFormat::kCtg);
      return ctg::Read(source, path, options.base);
  }
}

Graph ReadModel(ByteSource& source, std::string_view head,
                const std::optional<std::filesystem::path>& path, const LoadOptions& options) {
  Graph graph = ReadFormat(source, head, path, options);
  graph.ir().ManageArrays();
  return graph;
}

}  // namespace

void Save(const Graph& graph, const std::filesystem::path& path) {
  WriteAtomically(path, [&](ByteSink sink) { ctg::Write(graph, sink); });
}

void SaveChanges(const Graph& graph, const std::filesystem::path& path,
                 const std::filesystem::path& base) {
  const std::string& loaded_from = graph.ir().record().base_file;
  if (base.empty() && loaded_from.empty()) {
    Fail(ErrorCode::kInvalidArgument, path.string(),
         ": the graph was not loaded from a file, so its base model has to be named.");
  }
  ctg::BaseModel(base.empty() ? std::filesystem::path(loaded_from) : base).SaveChanges(graph, path);
}

Graph Load(const std::filesystem::path& path, const LoadOptions& options) {
  Graph graph =
      ReadFile(path, [&](FileSource& file) { return ReadModel(file, file.head(), path, options); });
  if (std::string& base = graph.ir().record().base_file; base.empty()) base = ctg::Anchored(path);
  return graph;
}

std::string Serialize(const Graph& graph) {
  std::string bytes;
  ctg::Write(graph, [&](std::string_view part) { bytes += part; });
  return bytes;
}

Graph Deserialize(std::string_view bytes) {
  MemorySource source(bytes);
  try {
    return ReadModel(source, bytes, std::nullopt, {});
  } catch (const Error& error) {
    throw error.In("the serialized graph");
  }
}

}  // namespace cotangent
