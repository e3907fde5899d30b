#include "cotangent/layers/dense.h"

#include "cotangent/layers/parts.h"
#include "cotangent/ops/linalg/matmul.h"

namespace cotangent::nn {

SDVariable BuildDense(const Context& layer, const Input& x, int64_t units,
                      const DenseOptions& options) {
  RequireCount(layer, "the number of units", units);
  RequireInput(layer, x, "[..., features]", 1);
  const Fans fans = {layer.Size(x, -1), units};
  const SDVariable weights =
      layer.Weight("weights", {fans.in, units}, options.initializer.Or(kFanInUniform));
  if (!options.bias) return MatMul(x, weights);
  return Linear(x, weights,
                layer.Weight("bias", {units}, options.bias_initializer.Or(kFanInUniform), {fans}));
}

Dense::Dense(int64_t units, const DenseOptions& options)
    : Layer("dense", options.name, [=](const Context& layer, const Input& x) {
        return BuildDense(layer, x, units, options);
      }) {}

}  // namespace cotangent::nn
