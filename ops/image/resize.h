// Resampling to another size, one axis after another:
//
//   Resize(images, {224, 224});                               // [..., height, width, channels]
//   Resize(maps, {64, 64}, {.method = ResizeMethod::kNearest, .axes = {2, 3}});

#ifndef COTANGENT_OPS_IMAGE_RESIZE_H_
#define COTANGENT_OPS_IMAGE_RESIZE_H_

#include <cstdint>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

// How a new pixel follows from the old ones around it.
enum class ResizeMethod : uint8_t {
  kNearest,   // For any type. The others need floats.
  kLinear,    // Bilinear over two axes, trilinear over three.
  kCubic,     // Keys' kernel.
  kArea,      // The mean over what the new pixel covers.
  kLanczos3,  // A windowed sinc of that radius.
  kLanczos5,
  kGaussian,  // With the standard deviation 0.5, cut off at 1.5.
  kMitchell,  // Mitchell and Netravali's cubic, with B = C = 1/3.
};

// Where pixel i of m lies among the n old ones. The scale s is m / n unless it is given.
enum class ResizeCoordinates : uint8_t {
  kHalfPixel,           // (i + 1/2) / s - 1/2: the images' outer edges meet.
  kAlignCorners,        // i (n - 1) / (s n - 1): the centres of their end pixels meet.
  kAsymmetric,          // i / s.
  kHalfPixelSymmetric,  // As `kHalfPixel`, but the images' centres meet even if s n is not m.
  kPyTorchHalfPixel,    // As `kHalfPixel`, but 0 if m is 1.
};

// Which old pixel `kNearest` takes.
enum class ResizeRounding : uint8_t { kHalfUp, kHalfDown, kFloor, kCeil };

// How the given sizes are met.
enum class AspectRatio : uint8_t {
  kStretch,  // The result has the given sizes.
  kFit,      // One scale for all axes: the greatest that exceeds no size.
  kCover,    // The least that falls short of none.
};

// A scale as an exact fraction.
struct ResizeScale {
  Dim numerator;
  Dim denominator = 1;
};

struct ResizeOptions {
  ResizeMethod method = ResizeMethod::kLinear;
  // One for each size. By default, those just before the last, which holds the channels.
  Dims axes;
  ResizeCoordinates coordinates = ResizeCoordinates::kHalfPixel;
  ResizeRounding rounding = ResizeRounding::kHalfUp;
  // Widens the kernel when shrinking, so that every old pixel counts. `kNearest` and `kArea` ignore
  // it.
  bool antialias = false;
  // Whether taps beyond the edge are dropped and the rest rescaled. If not, they read the edge.
  bool exclude_outside = true;
  // Keys' a. PyTorch and OpenCV use -0.75, and read the edge.
  double cubic_coefficient = -0.5;
  AspectRatio aspect_ratio = AspectRatio::kStretch;
  // For sizes that were rounded from s n: each s itself.
  std::vector<ResizeScale> scales;
};

// `x` with `sizes` along the options' axes.
SDVariable Resize(const Input& x, const Dims& sizes, const ResizeOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_IMAGE_RESIZE_H_
