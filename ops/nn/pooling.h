// Pooling of x [batch, channels, spatial...], over one to three spatial axes. `window` has an entry
// for each of them, or one for all.

#ifndef COTANGENT_OPS_NN_POOLING_H_
#define COTANGENT_OPS_NN_POOLING_H_

#include "cotangent/ops/nn/window.h"

namespace cotangent {

// See `WindowOptions` for the fields that it has too.
struct PoolOptions {
  Dims strides;  // By default the window's size, so that positions do not overlap.
  Dims dilations;
  Dims pads;
  Padding padding = Padding::kExplicit;
  // Keeps a last position that overhangs the end, provided it starts before the padding does.
  bool ceil_mode = false;
  // Whether an average counts the padding, as zeros. It never counts an overhang.
  bool count_padding = false;
  bool channels_last = false;
};

// NaN if any tap is. The first of the taps that tie gets the whole gradient.
SDVariable MaxPool(const Input& x, const Dims& window, const PoolOptions& options = {});
// The mean of the taps.
SDVariable AveragePool(const Input& x, const Dims& window, const PoolOptions& options = {});
// (sum |tap|^p)^(1 / p), for p of 1 or more. Its gradient is 0 where all the taps are.
SDVariable PNormPool(const Input& x, const Dims& window, double p, const PoolOptions& options = {});

struct MaxPoolResult {
  SDVariable values;
  // Where each came from, as an int64 position in C order among the spatial elements of its own
  // channel and example. It is -1 for a window that lies wholly in the padding.
  SDVariable indices;
};

// `MaxPool`, and where each maximum lies.
MaxPoolResult MaxPoolWithIndices(const Input& x, const Dims& window,
                                 const PoolOptions& options = {});

// The greyscale dilation of morphology: `MaxPool` of tap + weight, by default with strides of 1.
// The weights are [channels, window...] or, with the channels last, [window..., channels].
SDVariable MorphologicalDilation(const Input& x, const Input& weights,
                                 const WindowOptions& options = {});

struct GlobalPoolOptions {
  // If given, [batch, spatial...], where any size may be 1: only the positions where it is not 0
  // count. The others may hold anything.
  SDVariable mask;
  // Whether the spatial axes stay, with size 1.
  bool keep_dims = false;
  bool channels_last = false;
};

// Over all of any number of spatial axes, or over time, giving [batch, channels]. An example of
// which no position counts gives zeros, and has a zero gradient.
SDVariable GlobalMaxPool(const Input& x, const GlobalPoolOptions& options = {});
SDVariable GlobalAveragePool(const Input& x, const GlobalPoolOptions& options = {});
SDVariable GlobalSumPool(const Input& x, const GlobalPoolOptions& options = {});
SDVariable GlobalPNormPool(const Input& x, double p, const GlobalPoolOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_POOLING_H_
