// The transforms of Winograd's F(2x2, 3x3), in float32. A tile of 2x2 results is
//
//   Y = A' ((G g G') . (B' d B)) A,
//
// where g is the filter, d is the 4x4 patch of the image, ' transposes and . multiplies element by
// element. So a tile takes 16 multiplications for each pair of channels, and not 36.
//
//   B' = [1  0 -1  0]    G = [ 1    0    0 ]    A' = [1  1  1  0]
//        [0  1  1  0]        [1/2  1/2  1/2]         [0  1 -1 -1]
//        [0 -1  1  0]        [1/2 -1/2  1/2]
//        [0  1  0 -1]        [ 0    0    1 ]

#ifndef COTANGENT_KERNELS_CPU_NN_WINOGRAD_TRANSFORMS_H_
#define COTANGENT_KERNELS_CPU_NN_WINOGRAD_TRANSFORMS_H_

#include <cstdint>

#include "cotangent/kernels/cpu/panels.h"

namespace cotangent::cpu::winograd {

// The elements of a transformed tile or filter.
inline constexpr int64_t kPoints = 16;
inline constexpr int64_t kTaps = 9;

// How a batch of images, with their channels last, is cut into tiles. Those are numbered in C order
// through the whole batch, and tile (i, j) of an image starts at pixel (2 i - top, 2 j - left).
struct Tiling {
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t tiles_down;
  int64_t tiles_across;
  int64_t top = 0;
  int64_t left = 0;
};

// A matrix for each point, `plane_pitch` apart. Its rows are whole vectors of channels.
struct Planes {
  float* data;
  int64_t plane_pitch;
  int64_t row_pitch;
};

// These three have a row for each of `tiles`, and a column for each of `channels`.

// B' d B.
void TransformPatches(const Tiling& tiling, Interval tiles, Interval channels, const float* images,
                      Planes to);
// A dY A', the adjoint of the next.
void TransformCotangents(const Tiling& tiling, Interval tiles, Interval channels,
                         const float* images, Planes to);
// A' M A. Returns whether all that it has stored is finite.
bool RestoreResults(const Tiling& tiling, Interval tiles, Interval channels, Planes from,
                    float* images);

// For these two, `taps` is [9, row_pitch], and goes with the first row of the planes.

// G g G'.
void TransformFilters(const float* taps, Planes to);
// G' dU G, its adjoint.
void RestoreFilterGradients(Planes from, float* taps);

bool AreFinite(const float* values, int64_t count);

}  // namespace cotangent::cpu::winograd

#endif  // COTANGENT_KERNELS_CPU_NN_WINOGRAD_TRANSFORMS_H_
