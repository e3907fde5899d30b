// How a graph's layers read its weights. Internal.

#ifndef COTANGENT_TRAINING_TUNING_WEIGHT_USES_H_
#define COTANGENT_TRAINING_TUNING_WEIGHT_USES_H_

#include <optional>
#include <unordered_map>
#include <vector>

#include "cotangent/graph/ir.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// Both kinds of layer have their input first, then their weights, and then any bias.
bool IsDense(const NodeView& op);
bool IsConvolution(const NodeView& op);

// A variable, perhaps after identities, casts and the transposition of a matrix.
struct WeightView {
  ValueId weight;
  bool transposed = false;
};

// An input of a node outside any body, which reads a view and does more than make another.
struct WeightUse {
  NodeId node;
  int input;
  bool transposed;
};

// The weight's path in the module of a node that reads it, which matters if it is tied. Null if it
// has no path.
const ModulePath* PathOfWeightAt(const Ir& ir, ValueId weight, NodeId reader);

class WeightViews {
 public:
  explicit WeightViews(const Ir& ir);

  std::optional<WeightView> Of(ValueId value) const;
  // In order.
  std::vector<WeightUse> UsesOf(ValueId weight) const;

 private:
  std::unordered_map<ValueId, WeightView> views_;
  std::unordered_map<ValueId, std::vector<WeightUse>> uses_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_WEIGHT_USES_H_
