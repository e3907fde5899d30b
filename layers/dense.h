// The fully connected layer.

#ifndef COTANGENT_LAYERS_DENSE_H_
#define COTANGENT_LAYERS_DENSE_H_

#include <cstdint>
#include <string>

#include "cotangent/layers/layer.h"

namespace cotangent::nn {

struct DenseOptions {
  std::string name;
  bool bias = true;
  // Both are by default uniform within 1 / sqrt(inputs).
  Initializer initializer;
  Initializer bias_initializer;
};

// x weights + bias, from [..., inputs] to [..., units]. It has "weights" [inputs, units] and "bias"
// [units].
class Dense : public Layer {
 public:
  explicit Dense(int64_t units, const DenseOptions& options = {});
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_DENSE_H_
