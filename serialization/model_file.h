// Saving and loading graphs. A file holds the whole graph: ops, names, weights, gradients that were
// added to it, and the state of its training.

#ifndef COTANGENT_SERIALIZATION_MODEL_FILE_H_
#define COTANGENT_SERIALIZATION_MODEL_FILE_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "cotangent/graph/graph.h"

namespace cotangent {

// Writes the native format, .ctg. The same graph always gives the same bytes. If it throws, or the
// process dies, a file that was at `path` is intact. Other threads may run or train the graph
// meanwhile: the file holds the state between two steps.
void Save(const Graph& graph, const std::filesystem::path& path);

// As `Save`, but without the frozen arrays that a base model has too, so that the adapters of a
// large model take little room. The file names the base by its path and by those arrays' checksums,
// and cannot be loaded without it. By default the base is the file that the graph came from.
void SaveChanges(const Graph& graph, const std::filesystem::path& path,
                 const std::filesystem::path& base = {});

struct LoadOptions {
  // Where the base model is now, for a file that holds only changes. It is also looked for where it
  // was, and beside the file.
  std::filesystem::path base;
};

// Reads a .ctg file, an ONNX model or a SameDiff graph, and tells which by content, not by name.
// The file need not be trusted: it is checked as a graph is when it is built. In a .ctg file, any
// damage is an error.
Graph Load(const std::filesystem::path& path, const LoadOptions& options = {});

// The same bytes, in memory. An ONNX model that is read from there cannot have external data.
std::string Serialize(const Graph& graph);
Graph Deserialize(std::string_view bytes);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_MODEL_FILE_H_
