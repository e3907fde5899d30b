#include "cotangent/layers/initializer.h"

#include "cotangent/core/message.h"

namespace cotangent::nn {

Initializer::Initializer(const VarianceScaling& scheme)
    : make_([scheme](const WeightRequest& weight) {
        return RandomWeights(weight.shape, scheme, weight.seed, {weight.fans, weight.dtype});
      }) {}

Initializer::Initializer(NDArray::Normal distribution)
    : make_([distribution](const WeightRequest& weight) {
        return NDArray::RandomNormal(weight.shape, weight.seed, distribution, weight.dtype);
      }) {}

Initializer::Initializer(NDArray::Uniform distribution)
    : make_([distribution](const WeightRequest& weight) {
        return NDArray::RandomUniform(weight.shape, weight.seed, distribution, weight.dtype);
      }) {}

Initializer::Initializer(double value)
    : make_([value](const WeightRequest& weight) {
        return NDArray::Full(weight.shape, value, weight.dtype);
      }) {}

Initializer::Initializer(NDArray values)
    : make_([array = std::move(values)](const WeightRequest&) { return array; }) {}

Initializer Initializer::Orthogonal() {
  return [](const WeightRequest& weight) {
    return OrthogonalWeights(weight.shape, weight.seed, weight.dtype);
  };
}

Initializer Initializer::Identity() {
  return [](const WeightRequest& weight) { return IdentityWeights(weight.shape, weight.dtype); };
}

NDArray Initializer::operator()(const WeightRequest& request) const {
  if (!make_) Fail(ErrorCode::kInvalidArgument, "the initializer is empty.");
  const NDArray values = make_(request);
  if (values.shape() != request.shape) {
    Fail(ErrorCode::kShapeMismatch, "the initializer gives the shape ", Bracketed(values.shape()),
         ", but the weight has ", Bracketed(request.shape), ".");
  }
  return values.Cast(request.dtype);
}

}  // namespace cotangent::nn
