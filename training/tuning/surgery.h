// Changing a model's ends: what comes before an input, its head, and where it is fed.
// docs/fine-tuning.md is the guide.
//
//   Graph model = Load("resnet18.onnx");
//   model.Freeze();
//   Graph tuned = WithNewHead(model, 10);
//
// Each function returns a new graph with its own weights, and leaves the original as it is. Values
// keep their names and paths, so find them in the new graph with `Get`. What only the replaced part
// needed is left out, and so is the state of any earlier training. Differentiate afterwards.

#ifndef COTANGENT_TRAINING_TUNING_SURGERY_H_
#define COTANGENT_TRAINING_TUNING_SURGERY_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "cotangent/graph/graph.h"

namespace cotangent {

// Computes the placeholder `input`, which is then fed no more. `build` adds the new placeholders
// and ops to the copy that it is handed, and may read the model's other inputs. Its result must
// have the input's type and sizes. A new placeholder may take the input's name.
Graph WithPreprocessing(const Graph& graph, std::string_view input,
                        const std::function<SDVariable(Graph& copy)>& build);

struct HeadOptions {
  // The module or the name scope that is the head, such as "classifier". By default it is the last
  // dense or convolutional layer before the graph's first output.
  std::string head;
  // For the first weights of the layer that `WithNewHead` makes.
  uint64_t seed = 0;
};

// Replaces the head's last dense or convolutional layer by a fresh one with that many outputs. It
// is initialised as PyTorch's layers are, and trains. What follows, such as a softmax, follows the
// new layer; a loss that does not fit it is left out. Its arrays take the old layer's paths, with
// the matrix as [outputs, inputs], or without paths are "new_head/weights" and "new_head/bias".
Graph WithNewHead(const Graph& graph, int64_t outputs, const HeadOptions& options = {});

// Replaces the whole head by what `build` makes of the head's input.
Graph WithNewHead(const Graph& graph,
                  const std::function<SDVariable(Graph& copy, const SDVariable& features)>& build,
                  const HeadOptions& options = {});

// The rest of the model from that value on, which becomes a placeholder. To train on cached
// features, compute the value once with the original, and feed it to the result.
Graph CutAt(const Graph& graph, std::string_view value);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_SURGERY_H_
