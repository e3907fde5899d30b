#include "cotangent/serialization/onnx/import/ops/taps.h"

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gathering.h"
#include "cotangent/ops/indexing/index_ops.h"
#include "cotangent/ops/indexing/index_rules.h"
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

// A tap for each choice of one tap from every axis, which indexes the pixels in C order.
Taps Combinations(const SDVariable& x, const std::vector<Taps>& axes) {
  Taps all = axes.front();
  for (size_t i = 1; i < axes.size(); ++i) {
    const Dim& size = x.dim(static_cast<int64_t>(i) + 2);
    all = {MergeAxes(ExpandDims(all.indices * size, {1}) + axes[i].indices, 0, 2),
           MergeAxes(ExpandDims(all.weights, {1}) * axes[i].weights, 0, 2)};
  }
  return all;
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
  const SDVariable point = ExpandDims(Clip(coordinates, -kFar, kFar), {0});
  const int count = method == Interpolation::kNearest  ? 1
                    : method == Interpolation::kLinear ? 2
                                                       : 4;
  const SDVariable whole = count == 1 ? Round(point) : Floor(point);
  const SDVariable steps = LaidAlong(Iota(point.ir(), count) - ((count - 1) / 2), 0, point.rank());
  const SDVariable offsets = (point - whole) - Cast(steps, point.dtype());
  // Not by Abs, whose slope of 0 at a whole coordinate would drop that tap's share of it.
  const SDVariable distances = Select(steps > 0, -offsets, offsets);
  SDVariable weights = count == 1   ? OnesLike(point)
                       : count == 2 ? 1 - distances
                                    : CubicWeights(distances, cubic_coefficient);
  // A far coordinate plus 1 is the same float, so in general the taps are counted in integers.
  // Where far taps all end at the edge, floats will do, and their arithmetic fuses with that of the
  // weights.
  const bool is_mirrored = beyond != Beyond::kZeros && beyond != Beyond::kEdge;
  const bool floats_suffice =
      !is_mirrored && SizeOf(point.dtype()) >= 4 && size.is_constant() && size.value() < (1 << 23);
  const SDVariable positions =
      floats_suffice ? whole + Cast(steps, point.dtype()) : Cast(whole, DataType::kInt64) + steps;
  if (beyond == Beyond::kZeros) weights = Select(Or(positions < 0, positions >= size), 0, weights);
  return {Cast(Inside(positions, size, beyond), DataType::kInt64), weights};
}

SDVariable SumOfTaps(const SDVariable& x, const std::vector<Taps>& axes) {
  const Taps all = Combinations(x, axes);
  return WeightedGather(MergeAxes(x, 2, x.rank() - 2), all.indices, all.weights);
}

SDVariable WeightedTaps(const SDVariable& x, const std::vector<Taps>& axes) {
  const Taps all = Combinations(x, axes);
  const SDVariable pixels = ExpandDims(MergeAxes(x, 2, x.rank() - 2), {0});
  return ChainMul(ExpandDims(all.weights, {2}),
                  TakeAlongAxis(pixels, ExpandDims(all.indices, {2})));
}

}  // namespace cotangent::onnx
