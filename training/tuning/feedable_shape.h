// Internal.

#ifndef COTANGENT_TRAINING_TUNING_FEEDABLE_SHAPE_H_
#define COTANGENT_TRAINING_TUNING_FEEDABLE_SHAPE_H_

#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/dim_printing.h"

namespace cotangent {

// The shape for a placeholder that is to be like a computed value. A placeholder's sizes are
// numbers and names, so a formula is left open.
inline Dims FeedableShape(Dims shape) {
  for (Dim& size : shape) {
    size = Plainest(size);
    const auto symbol = SymbolName(size);
    if (symbol ? IsValueSymbol(*symbol) : !size.is_constant()) size = -1;
  }
  return shape;
}

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_FEEDABLE_SHAPE_H_
