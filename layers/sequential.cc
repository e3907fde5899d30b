#include "cotangent/layers/sequential.h"

#include <utility>

namespace cotangent::nn {

Sequential::Sequential(std::string name, std::vector<Layer> layers)
    : Layer(
          "sequential", std::move(name),
          [layers](const Context&, const Input& x) {
            SDVariable result = x;
            for (const Layer& layer : layers) result = layer({result, x.location()});
            return result;
          },
          Purity::kOpen),
      layers_(std::move(layers)) {}

}  // namespace cotangent::nn
