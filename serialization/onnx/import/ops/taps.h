// Reading an array between its elements, at coordinates that are computed. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_OPS_TAPS_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_OPS_TAPS_H_

#include <cstdint>
#include <vector>

#include "cotangent/serialization/onnx/import/op.h"

namespace cotangent::onnx {

enum class Interpolation : uint8_t { kNearest, kLinear, kCubic };

// By the node's "mode".
Interpolation InterpolationOf(const Op& op);

// What lies beyond the ends of an axis.
enum class Beyond : uint8_t {
  kZeros,
  kEdge,
  kMirroredAtCentres,  // The end elements are not repeated.
  kMirroredAtEdges,
};

// The elements along one axis that make up each point. Both are [taps, ...].
struct Taps {
  SDVariable indices;
  SDVariable weights;
};

// Element i lies at the coordinate i. `cubic_coefficient` is the a of Keys' kernel.
Taps TapsAt(const SDVariable& coordinates, const Dim& size, Interpolation method, Beyond beyond,
            double cubic_coefficient = -0.75);

// For x [batch, channels, spatial...] and taps [taps, batch, points] for each spatial axis, the
// points' values [batch, channels, points].
SDVariable SumOfTaps(const SDVariable& x, const std::vector<Taps>& axes);
// The terms of those sums: [all combinations of taps, batch, channels, points].
SDVariable WeightedTaps(const SDVariable& x, const std::vector<Taps>& axes);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_OPS_TAPS_H_
