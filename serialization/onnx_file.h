// Exporting graphs to ONNX. `Load` reads them. docs/onnx.md is the manual.

#ifndef COTANGENT_SERIALIZATION_ONNX_FILE_H_
#define COTANGENT_SERIALIZATION_ONNX_FILE_H_

#include <cstdint>
#include <filesystem>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent {

struct SaveOnnxOptions {
  // What the model computes, gradients included. Its inputs are then the placeholders that these
  // need. By default it has `Graph::Outputs`, and every placeholder; an imported model has the
  // inputs of its file, and those others that it needs.
  std::vector<SDVariable> outputs;
  // If the arrays take more bytes than this, they go to a second file: `path` with ".data" added.
  // One ONNX file cannot reach 2 GiB.
  int64_t max_inline_bytes = int64_t{1800} << 20;
};

// Writes what the outputs need, in inference mode, with the weights as they are now. Inputs,
// weights and outputs keep their names. One error lists every op that ONNX cannot express. As with
// `Save`, a failed write leaves the old file intact, and its data too.
void SaveOnnx(const Graph& graph, const std::filesystem::path& path,
              const SaveOnnxOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_ONNX_FILE_H_
