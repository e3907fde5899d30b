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

// Reads a .ctg file, an ONNX model or a SameDiff graph, and tells which by content, not by name.
// The file need not be trusted: it is checked as a graph is when it is built. In a .ctg file, any
// damage is an error.
Graph Load(const std::filesystem::path& path);

// The same bytes, in memory. An ONNX model that is read from there cannot have external data.
std::string Serialize(const Graph& graph);
Graph Deserialize(std::string_view bytes);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_MODEL_FILE_H_
