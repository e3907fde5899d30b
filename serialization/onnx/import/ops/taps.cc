#include "cotangent/serialization/onnx/import/ops/taps.h"

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gathering.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent::onnx {
namespace {

// Keys' kernel, at distances up to 2.
SDVariable CubicWeights(const SDVariable& d, double a) {
  return Select(d <= 1, ((((a + 2) * d) - (a + 3)) * d * d) + 1,
                a * (((((d - 5) * d) + 8) * d) - 4));
}

SDVariable Inside(const SDVariable& indices, const Dim& size, Beyond beyond) {
  if (beyond == Beyond::kZeros || beyond == Beyond::kEdge) return Clip(indices, 0, size - 1);
  const bool repeats = beyond == Beyond::kMirroredAtEdges;
  const Dim period = repeats ? 2 * size : MaxDim((2 * size) - 2, 1);
  const SDVariable phase = Mod(indices, period);
  return Select(phase < size, phase, (period - (repeats ? 1 : 0)) - phase);
}

}  // namespace

Interpolation InterpolationOf(const Op& op) {
  return op.Choice<Interpolation>("mode", {{"nearest", Interpolation::kNearest},
                                           {"linear", Interpolation::kLinear},
                                           {"bilinear", Interpolation::kLinear},
                                           {"cubic", Interpolation::kCubic},
                                           {"bicubic", Interpolation::kCubic}});
}

Taps TapsAt(const SDVariable& coordinates, const Dim& size, Interpolation method, Beyond beyond,
            double cubic_coefficient) {
  // Beyond any axis, and within the range of an index.
  constexpr double kFar = 0x1p50;
  const SDVariable point = ExpandDims(Clip(coordinates, -kFar, kFar), {-1});
  const int count = method == Interpolation::kNearest  ? 1
                    : method == Interpolation::kLinear ? 2
                                                       : 4;
  // The taps are counted in integers, since a far coordinate plus 1 is the same float.
  const SDVariable whole = count == 1 ? Round(point) : Floor(point);
  const SDVariable steps = Arange(point.ir(), count, DataType::kInt64) - ((count - 1) / 2);
  const SDVariable indices = Cast(whole, DataType::kInt64) + steps;
  const SDVariable offsets = (point - whole) - Cast(steps, point.dtype());
  // Not by Abs, whose slope of 0 at a whole coordinate would drop that tap's share of it.
  const SDVariable distances = Select(steps > 0, -offsets, offsets);
  SDVariable weights = count == 1   ? OnesLike(point)
                       : count == 2 ? 1 - distances
                                    : CubicWeights(distances, cubic_coefficient);
  if (beyond == Beyond::kZeros) weights = Select(And(indices >= 0, indices < size), weights, 0);
  return {Inside(indices, size, beyond), weights};
}

SDVariable WeightedTaps(const SDVariable& x, const std::vector<Taps>& axes) {
  Taps all = axes.front();
  const Dim batch = all.indices.dim(0);
  const Dim points = all.indices.dim(1);
  for (size_t i = 1; i < axes.size(); ++i) {
    const Dims shape = {batch, points, all.indices.dim(2) * axes[i].indices.dim(2)};
    const Dim& size = x.dim(static_cast<int64_t>(i) + 2);
    all = {Reshape(ExpandDims(all.indices * size, {3}) + ExpandDims(axes[i].indices, {2}), shape),
           Reshape(ExpandDims(all.weights, {3}) * ExpandDims(axes[i].weights, {2}), shape)};
  }
  const Dim taps = all.indices.dim(2);
  const SDVariable flat =
      Reshape(x, {x.dim(0), x.dim(1), Product({x.shape().begin() + 2, x.shape().end()})});
  const SDVariable read = TakeAlongAxis(flat, Reshape(all.indices, {batch, 1, points * taps}));
  return Reshape(read, {x.dim(0), x.dim(1), points, taps}) * ExpandDims(all.weights, {1});
}

}  // namespace cotangent::onnx
