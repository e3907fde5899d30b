// Low-rank adaptation (Hu et al., 2021): a frozen weight W is used as W + (alpha / rank) B A, and
// only the small matrices A and B train. docs/fine-tuning.md is the guide.
//
//   Graph tuned = WithLora(Load("model.onnx"), {.rank = 8, .weights = {"query", "value"}});
//   ...
//   SaveOnnx(MergeLora(tuned), "tuned.onnx");

#ifndef COTANGENT_TRAINING_TUNING_LORA_H_
#define COTANGENT_TRAINING_TUNING_LORA_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent {

struct LoraOptions {
  int64_t rank = 8;
  // The weights to adapt, by patterns for their names, their modules or their scopes. A pattern
  // that fits none whole is tried on their ends, so "query" finds "encoder.layer.0.query.weight".
  // Vectors are passed over. By default it is the trainable weights of dense and convolutional
  // layers, or the frozen ones if none is trainable. Quantised weights count as trainable here.
  std::vector<std::string> weights;
  // By default the rank, which scales the update by 1.
  std::optional<double> alpha;
  // The rate at which training drops the input of a dense layer's adapter.
  double dropout = 0;
  // Patterns, as above, for weights that train whole beside the adapters. Those of a new head do in
  // any case.
  std::vector<std::string> also_train;
  // For the first values of A. B starts at zero, so the model starts as it was.
  uint64_t seed = 0;
};

// A copy with adapters, in which all other weights are frozen. The adapter of "fc.weight" is
// "fc.lora_A.weight", which is [rank, inputs], and "fc.lora_B.weight", which is [outputs, rank]. A
// weight without a path from PyTorch gets "/lora_A" and "/lora_B" after its name. As with the other
// kinds of surgery, the state of any earlier training is left out.
Graph WithLora(const Graph& graph, const LoraOptions& options = {});

// A copy in which each adapter has been added to its weight, and is gone. It computes the same in
// inference mode, at the original's speed. The weights that `WithLora` froze are trainable again.
// A quantised weight with an adapter becomes a trainable float variable, which `Narrow` can store
// as codes again.
Graph MergeLora(const Graph& graph);

// The rank of the graph's adapters, if it has any.
std::optional<int64_t> LoraRank(const Graph& graph);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_LORA_H_
