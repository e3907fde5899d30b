// Pairs the arrays that `SetWeights` is given with a graph's weights. Internal.

#ifndef COTANGENT_SERIALIZATION_WEIGHTS_PAIRING_H_
#define COTANGENT_SERIALIZATION_WEIGHTS_PAIRING_H_

#include <vector>

#include "cotangent/graph/ir.h"
#include "cotangent/serialization/weights.h"
#include "cotangent/serialization/weights/pytorch_layout.h"

namespace cotangent {

// Whether `GetWeights` and `SetWeights` cover it.
bool IsWeight(const Value& value);

struct Pairing {
  WeightsReport report;
  // Their arrays have the types of their weights.
  std::vector<Transfer> transfers;
};

// Throws unless the arrays fit the weights.
Pairing PairWithWeights(const Ir& ir, const NamedArrays& arrays, SetWeightsOptions options);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_WEIGHTS_PAIRING_H_
