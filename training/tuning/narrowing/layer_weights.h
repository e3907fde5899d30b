// Which arrays the products, convolutions and embeddings of a graph read, and along which axes.
// Internal.

#ifndef COTANGENT_TRAINING_TUNING_NARROWING_LAYER_WEIGHTS_H_
#define COTANGENT_TRAINING_TUNING_NARROWING_LAYER_WEIGHTS_H_

#include <cstdint>
#include <map>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// A node that reads a weight, perhaps through views. The axes are those of the stored array.
struct LayerUse {
  enum class Kind : uint8_t { kProduct, kConvolution, kEmbedding };

  Kind kind;
  NodeId node;
  int input;
  int channel_axis;  // That of the layer's outputs, or of an embedding's rows.
  int depth_axis;    // One that the layer sums over, or that of an embedding's width.
  bool is_whole;     // Whether the views have only reordered its axes.
};

// By weight, which is a float variable or constant with two axes or more. Uses within loops,
// branches and calls count too.
std::map<ValueId, std::vector<LayerUse>> FindLayerUses(const Ir& ir);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_NARROWING_LAYER_WEIGHTS_H_
