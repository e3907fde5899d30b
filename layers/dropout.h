// Dropout as a layer.

#ifndef COTANGENT_LAYERS_DROPOUT_H_
#define COTANGENT_LAYERS_DROPOUT_H_

#include <string>

#include "cotangent/layers/layer.h"

namespace cotangent::nn {

struct DropoutOptions {
  std::string name;
  // Drops whole channels of x [batch, channels, spatial...], and not single elements.
  bool whole_channels = false;
  bool channels_last = false;
};

// In training, zeroes each element with probability `rate` and divides the others by 1 - rate.
// Each application draws a mask of its own.
class Dropout : public Layer {
 public:
  explicit Dropout(double rate, const DropoutOptions& options = {});
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_DROPOUT_H_
