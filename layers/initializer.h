// How a layer gives a weight its first value.
//
//   nn::Dense(10, {.initializer = kHeNormal, .bias_initializer = 0});

#ifndef COTANGENT_LAYERS_INITIALIZER_H_
#define COTANGENT_LAYERS_INITIALIZER_H_

#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>

#include "cotangent/core/ndarray.h"
#include "cotangent/training/initializers.h"

namespace cotangent::nn {

// The weight that an `Initializer` is asked for.
struct WeightRequest {
  Shape shape;
  DataType dtype;
  // Those of the layer, so a bias has the same fans as the matrix beside it.
  Fans fans;
  // Follows from the graph's seed and the weight's name.
  uint64_t seed;
};

// A rule for a weight's first value. Schemes, distributions, numbers, arrays and functions all
// convert to one.
class Initializer {
 public:
  // Leaves the choice to the layer.
  Initializer() = default;
  // A scheme such as `kHeNormal`.
  Initializer(const VarianceScaling& scheme);
  // A distribution that does not depend on the fans.
  Initializer(NDArray::Normal distribution);
  Initializer(NDArray::Uniform distribution);
  // That number throughout.
  Initializer(double value);
  // Those values, which must have the weight's shape. They are converted to its type.
  Initializer(NDArray values);
  // A function from a `WeightRequest` to such an array.
  template <typename Function>
    requires(!std::is_same_v<Function, Initializer> &&
             std::is_invocable_r_v<NDArray, Function&, const WeightRequest&>)
  Initializer(Function function) : make_(std::move(function)) {}

  // By `OrthogonalWeights`.
  static Initializer Orthogonal();
  // By `IdentityWeights`.
  static Initializer Identity();

  // This rule, or `fallback` if this one leaves the choice to the layer.
  Initializer Or(const Initializer& fallback) const { return make_ ? *this : fallback; }

  // The array, in the requested type. Throws if the rule gives another shape.
  NDArray operator()(const WeightRequest& request) const;

 private:
  std::function<NDArray(const WeightRequest&)> make_;
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_INITIALIZER_H_
