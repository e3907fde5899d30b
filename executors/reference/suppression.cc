// Non-maximum suppression.

#include <algorithm>
#include <functional>

#include "cotangent/executors/reference/primitives.h"
#include "cotangent/ops/arrays/reshaping.h"

namespace cotangent {
namespace {

// Along one axis, in which the corners of a box may come in either order.
double Overlap(const double* a, const double* b) {
  const double end = std::min(std::max(a[0], a[2]), std::max(b[0], b[2]));
  const double start = std::max(std::min(a[0], a[2]), std::min(b[0], b[2]));
  return std::max(end - start, 0.0);
}

double SharedArea(const double* a, const double* b) {
  return Overlap(a, b) * Overlap(a + 1, b + 1);
}

double IntersectionOverUnion(const double* a, const double* b) {
  const double shared = SharedArea(a, b);
  return shared > 0 ? shared / (SharedArea(a, a) + SharedArea(b, b) - shared) : 0;
}

NDArray SuppressOverlaps(const NodeView& op, Arrays inputs) {
  Shape shape = OutputShape(op);
  std::vector<int64_t> result(ElementCount(shape), -1);
  const int64_t most = shape.back();
  const int64_t count = shape.back() = inputs[1].dim(-1);
  const std::vector<double> all_scores = inputs[1].BroadcastTo(shape).ToVector<double>();
  shape.push_back(4);
  const std::vector<double> all_boxes = inputs[0].BroadcastTo(shape).ToVector<double>();
  const double iou_threshold = inputs[2].Item();
  const double score_threshold = inputs[3].Item();
  // A ratio that a float32 threshold was rounded from does not exceed that threshold.
  const bool narrow = inputs[2].dtype() != DataType::kFloat64;

  for (int64_t image = 0; image * most < std::ssize(result); ++image) {
    const double* scores = all_scores.data() + image * count;
    const double* boxes = all_boxes.data() + image * count * 4;
    std::vector<int64_t> candidates;
    for (int64_t i = 0; i < count; ++i) {
      if (scores[i] > score_threshold) candidates.push_back(i);
    }
    std::ranges::stable_sort(candidates, std::greater(), [&](int64_t i) { return scores[i]; });

    int64_t* const first = result.data() + image * most;
    int64_t* next = first;
    for (const int64_t candidate : candidates) {
      const auto suppresses = [&](int64_t kept) {
        const double iou = IntersectionOverUnion(boxes + 4 * kept, boxes + 4 * candidate);
        return (narrow ? static_cast<float>(iou) : iou) > iou_threshold;
      };
      if (next == first + most) break;
      if (std::none_of(first, next, suppresses)) *next++ = candidate;
    }
  }
  return MakeOutput(op, result);
}

const KernelFamily kKernels({{"non_max_suppression", SuppressOverlaps}});

}  // namespace
}  // namespace cotangent
