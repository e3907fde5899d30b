// Working along an axis that may be fed. ONNX has no transposition by fed axes, so the other axes
// are merged instead. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_MERGED_AXES_H_
#define COTANGENT_SERIALIZATION_ONNX_MERGED_AXES_H_

#include "cotangent/ops/rules/type_rules.h"

namespace cotangent::onnx {

// [the product of the sizes before `axis`, its own size, the product of those after it].
inline Dims MergedAround(const Dims& shape, const Dim& axis) {
  const Dims marks = MarkAxes({axis}, static_cast<int>(shape.size()));
  Dims parts(3);
  for (auto size = shape.begin(); size != shape.end(); ++size) {
    const Dim& here = marks[size - shape.begin()];
    parts[0] = parts[0] + (here * Product({shape.begin(), size}));
    parts[1] = parts[1] + (here * *size);
    parts[2] = parts[2] + (here * Product({size + 1, shape.end()}));
  }
  return parts;
}

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_MERGED_AXES_H_
