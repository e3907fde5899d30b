// Ops on boxes in images. A box is two opposite corners: [y1, x1, y2, x2].

#ifndef COTANGENT_OPS_IMAGE_BOXES_H_
#define COTANGENT_OPS_IMAGE_BOXES_H_

#include <limits>

#include "cotangent/graph/variable.h"
#include "cotangent/ops/image/resize.h"

namespace cotangent {

struct CropAndResizeOptions {
  ResizeMethod method = ResizeMethod::kLinear;  // Or `kNearest`.
  double outside = 0;                           // The value of points beyond the image.
};

// Samples a grid of `size` = {height, width} points, from corner to corner of each box. One point
// lies midway. The gradient reaches the boxes as well as the images.
//
//   images         [batch, height, width, channels]
//   boxes          [count, 4], of any float type
//   image_indices  [count]
//   result         [count, size..., channels]
//
// In a box, 0 is the centre of the first pixel, and 1 that of the last.
SDVariable CropAndResize(const Input& images, const Input& boxes, const Input& image_indices,
                         const Dims& size, const CropAndResizeOptions& options = {});

// Each threshold is a number, or a float scalar.
struct NonMaxSuppressionOptions {
  // A box is dropped if its intersection over union with a box already kept exceeds this.
  Operand iou_threshold = 0.5;
  // Only boxes that score above this take part.
  Operand score_threshold = -std::numeric_limits<double>::infinity();
};

// The int64 indices of up to `max_boxes` boxes, chosen greedily from the best score down; the
// earlier box wins a tie. `boxes` is [count, 4], and `scores` [count]. A session compiles a plan
// for each number of indices that it meets.
SDVariable NonMaxSuppression(const Input& boxes, const Input& scores, const Dim& max_boxes,
                             const NonMaxSuppressionOptions& options = {});

// The same for boxes [..., count, 4] and scores [..., count], whose leading axes broadcast. The
// result is [..., min(max_boxes, count)], with -1 after the last index.
SDVariable PaddedNonMaxSuppression(const Input& boxes, const Input& scores, const Dim& max_boxes,
                                   const NonMaxSuppressionOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_IMAGE_BOXES_H_
