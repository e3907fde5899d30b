// Layers in a row.

#ifndef COTANGENT_LAYERS_SEQUENTIAL_H_
#define COTANGENT_LAYERS_SEQUENTIAL_H_

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "cotangent/layers/layer.h"

namespace cotangent::nn {

// Applies layers and functions one after another, within its own name scope.
class Sequential : public Layer {
 public:
  Sequential(std::initializer_list<Layer> layers) : Sequential("", layers) {}
  explicit Sequential(std::vector<Layer> layers) : Sequential("", std::move(layers)) {}
  Sequential(std::string name, std::vector<Layer> layers);

  // The layers and functions, in order.
  const std::vector<Layer>& layers() const { return layers_; }

 private:
  std::vector<Layer> layers_;
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_SEQUENTIAL_H_
