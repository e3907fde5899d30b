// Layers that the compiler puts in the place of their spelled-out forms. Internal.

#ifndef COTANGENT_OPS_NN_RECOGNIZED_H_
#define COTANGENT_OPS_NN_RECOGNIZED_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

// The function of u that rises from 0 to 1: (1 + erf(u)) / 2, or sigmoid(u).
enum class Gate : uint8_t { kErf, kSigmoid };

struct SelfGateOptions {
  Gate gate;
  double linear = 1;
  double cubic = 0;
};

// x gate(linear x + cubic x^3): SiLU, or GELU in any of its forms. It keeps the constants that a
// graph spells out. Unlike `Gelu` and `Swish`, it gives NaN at -infinity, as that product does.
SDVariable SelfGated(const Input& x, const SelfGateOptions& options);

// Where the two elements of each pair lie along the last axis.
enum class Pairing : uint8_t { kHalves, kInterleaved };

// The array whose pairs have those first and second elements.
SDVariable JoinPairs(const SDVariable& first, const SDVariable& second, Pairing pairing);

// x cos + turned(x) sin, where `turned` makes (-b, a) of each pair (a, b). The tables broadcast to
// x.
SDVariable RotaryEmbedding(const Input& x, const Input& cos, const Input& sin, Pairing pairing);

}  // namespace cotangent

#endif  // COTANGENT_OPS_NN_RECOGNIZED_H_
