// Moving weights in and out of a graph by name.
//
//   LoadWeights(graph, "model.safetensors");
//   SaveArrays(GetWeights(graph), "tuned.safetensors");
//
// The weights are all the variables that hold an array, trainable or not, except for the state of
// the random numbers.

#ifndef COTANGENT_SERIALIZATION_WEIGHTS_H_
#define COTANGENT_SERIALIZATION_WEIGHTS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"

namespace cotangent {

struct SetWeightsOptions {
  // Lets names be missing or unexpected, as long as one weight is set.
  bool partial = false;
};

// What `SetWeights` did, by name.
struct WeightsReport {
  std::vector<std::string> loaded;
  std::vector<std::string> missing;     // Weights that kept their values, for want of an array.
  std::vector<std::string> unexpected;  // Arrays that are for no weight.
};

// Copies, all from between the same two training steps.
NamedArrays GetWeights(const Graph& graph);

// Gives each weight the array of its name, converted to its type as by `LoadArray`. An array that
// equals the constant of its name is passed over. It is all or nothing: one error lists the names
// that are missing, unexpected or of another shape, and then no weight has changed.
//
// A graph from PyTorch also takes its module's state, by the weights' paths. The arrays are
// transposed or rearranged as the exporter did, and may include modules that the export left out.
WeightsReport SetWeights(Graph& graph, const NamedArrays& arrays, SetWeightsOptions options = {});

// `SetWeights` from any file that `LoadArrays` reads, or from the safetensors in a folder that was
// downloaded from the Hugging Face hub.
WeightsReport LoadWeights(Graph& graph, const std::filesystem::path& path,
                          SetWeightsOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_WEIGHTS_H_
