#include "cotangent/benchmarks/layers.h"

#include <cmath>
#include <string>
#include <utility>

#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/normalization.h"

namespace cotangent::benchmarks {

SDVariable Layers::Add(NDArray value, VariableOptions options) {
  return graph_.Variable("p" + std::to_string(count_++), std::move(value), options);
}

SDVariable Layers::Weight(const Shape& shape, int64_t fan_in) {
  const double bound = 1 / std::sqrt(fan_in);
  return Add(NDArray::RandomUniform(shape, count_, {-bound, bound}));
}

SDVariable Layers::NormalWeight(const Shape& shape) {
  return Add(NDArray::RandomNormal(shape, count_));
}

SDVariable Layers::Dense(const SDVariable& x, int64_t outputs) {
  const int64_t inputs = x.dim(-1).value();
  const SDVariable weights = Weight({inputs, outputs}, inputs);
  return Linear(x, weights, Weight({outputs}, inputs));
}

SDVariable Layers::Stack(SDVariable x, const std::vector<int64_t>& sizes,
                         SDVariable (*activation)(const Input&)) {
  for (size_t i = 0; i < sizes.size(); ++i) x = Dense(i == 0 ? x : activation(x), sizes[i]);
  return x;
}

SDVariable Layers::Conv(const SDVariable& x, int64_t filters, int64_t size,
                        const ConvOptions& options) {
  Shape shape = {filters, x.dim(1).value()};
  shape.resize(x.rank(), size);
  const SDVariable weights = Weight(shape, ElementCount(shape) / filters);
  const SDVariable bias = Weight({filters}, ElementCount(shape) / filters);
  return x.rank() == 3 ? Conv1d(x, weights, bias, options) : Conv2d(x, weights, bias, options);
}

SDVariable Layers::Upsample(const SDVariable& x, int64_t filters) {
  const SDVariable weights = Weight({x.dim(1).value(), filters, 4, 4}, filters * 4 * 4);
  return ConvTranspose(x, weights, Weight({filters}, filters * 4 * 4),
                       {.strides = {2}, .pads = {1}});
}

SDVariable Layers::ConvNorm(const SDVariable& x, int64_t filters, int64_t size, int64_t stride,
                            int64_t groups) {
  const int64_t channels = x.dim(1).value() / groups;
  const SDVariable weights = Weight({filters, channels, size, size}, channels * size * size);
  const SDVariable scale = Add(NDArray::Ones({filters}));
  const SDVariable bias = Add(NDArray::Zeros({filters}));
  return BatchNormTraining(
             Conv2d(x, weights, {.strides = {stride}, .pads = {size / 2}, .groups = groups}), scale,
             bias,
             {.running_mean = Add(NDArray::Zeros({filters}), {.trainable = false}),
              .running_variance = Add(NDArray::Ones({filters}), {.trainable = false})})
      .output;
}

SDVariable Layers::Norm(const SDVariable& x) {
  const SDVariable scale = Add(NDArray::Ones({x.dim(-1).value()}));
  return LayerNorm(x, scale, Add(NDArray::Zeros({x.dim(-1).value()})));
}

SDVariable Layers::NormInGroups(const SDVariable& x, int64_t groups) {
  const SDVariable scale = Add(NDArray::Ones({x.dim(1).value()}));
  return GroupNorm(x, scale, Add(NDArray::Zeros({x.dim(1).value()})), groups);
}

}  // namespace cotangent::benchmarks
