#ifndef COTANGENT_OPS_RANDOM_DROPOUT_H_
#define COTANGENT_OPS_RANDOM_DROPOUT_H_

#include <optional>

#include "cotangent/graph/graph.h"

namespace cotangent {

// A bool scalar: true in the steps of a `Trainer`, and in a `Session` made with `training`.
SDVariable IsTraining(Graph& graph);

struct DropoutOptions {
  // A bool scalar that says whether to drop. By default `IsTraining`.
  SDVariable training;
  // The shape of the mask, which broadcasts to that of x: [batch, channels, 1, 1] drops whole maps.
  std::optional<Dims> mask_shape;
  // Whether what is kept is divided by 1 - rate, so that the mean stays.
  bool rescale = true;
};

// In training, zeroes each element with probability `rate`. Otherwise it is `x`, and costs nothing.
SDVariable Dropout(const Input& x, double rate, const DropoutOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_RANDOM_DROPOUT_H_
