// First values for weights. For plain fills and distributions, see `NDArray`'s factories.
//
//   graph.Variable("w", RandomWeights({784, 512}, kHeNormal, /*seed=*/1));

#ifndef COTANGENT_TRAINING_INITIALIZERS_H_
#define COTANGENT_TRAINING_INITIALIZERS_H_

#include <cstdint>
#include <optional>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// How many inputs each output of a layer reads, and how many outputs each input reaches.
struct Fans {
  int64_t in;
  int64_t out;
};

// A matrix is [inputs, outputs], and anything of a higher rank is [filters, channels, window...].
Fans FansOf(const Shape& shape);

// Draws with mean 0 and variance scale / fan.
struct VarianceScaling {
  enum class Fan : uint8_t { kIn, kOut, kAverage };

  double scale = 1;
  Fan fan = Fan::kIn;
  // If false, the draws are normal, and are not truncated.
  bool uniform = false;
};

// Glorot and Bengio, 2010: for tanh, and at four times the width for the sigmoid.
inline constexpr VarianceScaling kXavierNormal = {1, VarianceScaling::Fan::kAverage};
inline constexpr VarianceScaling kXavierUniform = {1, VarianceScaling::Fan::kAverage, true};
inline constexpr VarianceScaling kSigmoidUniform = {16, VarianceScaling::Fan::kAverage, true};
// He et al., 2015: for ReLU.
inline constexpr VarianceScaling kHeNormal = {2};
inline constexpr VarianceScaling kHeUniform = {2, VarianceScaling::Fan::kIn, true};
// LeCun et al., 1998.
inline constexpr VarianceScaling kLecunNormal = {1};
inline constexpr VarianceScaling kLecunUniform = {1, VarianceScaling::Fan::kIn, true};
// Within 1 / sqrt(fan in), as PyTorch's layers start.
inline constexpr VarianceScaling kFanInUniform = {1.0 / 3, VarianceScaling::Fan::kIn, true};

struct RandomWeightsOptions {
  // By default `FansOf` the shape.
  std::optional<Fans> fans;
  DataType dtype = DefaultFloatType();
};

// Draws by that scheme. The same seed gives the same weights.
NDArray RandomWeights(const Shape& shape, const VarianceScaling& scheme, uint64_t seed,
                      const RandomWeightsOptions& options = {});

// A random matrix with orthonormal rows or columns, whichever are fewer (Saxe et al., 2014). At a
// higher rank, the rows are along the first axis.
NDArray OrthogonalWeights(const Shape& shape, uint64_t seed, DataType dtype = DefaultFloatType());

// Ones on the diagonal of a matrix.
NDArray IdentityWeights(const Shape& shape, DataType dtype = DefaultFloatType());

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_INITIALIZERS_H_
