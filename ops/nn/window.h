// How a window slides over the spatial axes of an array [batch, channels, spatial...].

#ifndef COTANGENT_OPS_NN_WINDOW_H_
#define COTANGENT_OPS_NN_WINDOW_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

// How much is added around the spatial axes.
enum class Padding : uint8_t {
  kExplicit,  // As `pads` says.
  // Enough for ceil(size / stride) positions. An odd element goes after, or before.
  kSameUpper,
  kSameLower,
  // As many positions, with all the padding before: none of them sees a later element.
  kCausal,
};

// Each list has an entry for every spatial axis, or one for all, or none for the default.
struct WindowOptions {
  Dims strides;    // Default 1.
  Dims dilations;  // Default 1.
  // Default 0. May also list every axis's pad before, and then every axis's pad after.
  Dims pads;
  Padding padding = Padding::kExplicit;
  // With explicit pads, rounds the number of positions up by padding more at the end.
  bool cover_all = false;
  // Whether the arrays are [batch, spatial..., channels]. It costs no copy.
  bool channels_last = false;
};

// Every position of a window of that size: [batch, channels, taps, positions...], where the taps
// are the window's elements in C order. Taps in the padding read `fill`. With the channels last,
// it is [batch, positions..., taps, channels].
SDVariable Unfold(const Input& x, const Dims& window, const WindowOptions& options = {},
                  double fill = 0);

// The adjoint of `Unfold`: adds the taps back into an array with that spatial `size`.
SDVariable Fold(const Input& taps, const Dims& size, const Dims& window,
                const WindowOptions& options = {});

// `Unfold`, with the taps and the channels as one axis in the place of the channels:
// [batch, channels * taps, positions...] or [batch, positions..., taps * channels].
SDVariable ExtractPatches(const Input& x, const Dims& window, const WindowOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_WINDOW_H_
