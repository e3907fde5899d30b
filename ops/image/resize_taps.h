// Which old pixels make each new pixel of one axis, and with what weights. Internal.

#ifndef COTANGENT_OPS_IMAGE_RESIZE_TAPS_H_
#define COTANGENT_OPS_IMAGE_RESIZE_TAPS_H_

#include <cstddef>
#include <cstdint>

#include "cotangent/core/ndarray.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/image/resize.h"

namespace cotangent {

struct ResizedAxis {
  int64_t old_size;
  int64_t new_size;
  // The scale is their ratio. Keeping them apart keeps ties between two pixels exact.
  double numerator;
  double denominator;
};

// Both are [taps, new size]. A pixel that needs fewer taps than the others has weights of 0.
struct ResizeTaps {
  NDArray positions;  // int64.
  NDArray weights;    // float64. Each pixel's add up to 1.
};

// Both sizes must be positive, and the scale must agree with them up to rounding.
ResizeTaps TapsFor(const ResizedAxis& axis, const ResizeOptions& options);

// For the i-th axis of a `resize` node, or of the resize whose adjoint the node is. Throws if the
// node's scale does not agree with the sizes.
ResizeTaps TapsOf(const NodeView& op, size_t i, int64_t old_size, int64_t new_size);

}  // namespace cotangent

#endif  // COTANGENT_OPS_IMAGE_RESIZE_TAPS_H_
