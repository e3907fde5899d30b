// Ops that move the elements of x [batch, channels, spatial...] between blocks of its one to three
// spatial axes and another axis. They take any type. `block` has an entry for each spatial axis, or
// one for all. A place in a block counts in C order.

#ifndef COTANGENT_OPS_NN_SPATIAL_BLOCKS_H_
#define COTANGENT_OPS_NN_SPATIAL_BLOCKS_H_

#include "cotangent/graph/variable.h"

namespace cotangent {

struct SpaceToDepthOptions {
  // By default channel c at place p is channel p * channels + c, as in SameDiff and TensorFlow.
  // With this it is c * places + p, as in PyTorch's pixel shuffle and ONNX's CRD mode.
  bool channel_major = false;
  bool channels_last = false;
};

// Makes each block one position, with a channel for each place and channel; and the inverse.
SDVariable SpaceToDepth(const Input& x, const Dims& block, SpaceToDepthOptions options = {});
SDVariable DepthToSpace(const Input& x, const Dims& block, SpaceToDepthOptions options = {});

struct SpaceToBatchOptions {
  // As in `WindowOptions`. `SpaceToBatch` adds these zeros first, and `BatchToSpace` crops them.
  Dims pads;
  bool channels_last = false;
};

// Makes each block one position, with example n at place p as example p * batch + n; and the
// inverse.
SDVariable SpaceToBatch(const Input& x, const Dims& block, const SpaceToBatchOptions& options = {});
SDVariable BatchToSpace(const Input& x, const Dims& block, const SpaceToBatchOptions& options = {});

struct UpsampleOptions {
  bool channels_last = false;
};

// Repeats each element to fill a block.
SDVariable Upsample(const Input& x, const Dims& block, UpsampleOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_SPATIAL_BLOCKS_H_
