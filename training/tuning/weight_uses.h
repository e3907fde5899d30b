// How a graph's layers read its weights. Internal.

#ifndef COTANGENT_TRAINING_TUNING_WEIGHT_USES_H_
#define COTANGENT_TRAINING_TUNING_WEIGHT_USES_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "cotangent/graph/ir.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/training/tuning/stored_weights.h"

namespace cotangent {

// Both kinds of layer have their input first, then their weights, and then any bias.
bool IsDense(const NodeView& op);
bool IsConvolution(const NodeView& op);

// By id, whether a value depends on the elements of a placeholder.
std::vector<bool> FindActivations(const Ir& ir);

// The candidates whose names, paths, modules or scopes fit the pattern; failing that, those whose
// ends do. Throws, calling them `what`, if there are none.
std::set<ValueId> Fitting(const Variables& candidates, const std::string& pattern,
                          std::string_view what);

// A weight, perhaps after identities, casts and the transposition of a matrix. The weight is a
// variable, or the array of a `StoredWeight`.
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
  // Both members are the weight itself, unless it is stored in a narrow type.
  StoredWeight FormOf(ValueId weight) const;

 private:
  const Ir& ir_;
  std::map<ValueId, StoredWeight> stored_;
  std::unordered_map<ValueId, WeightView> views_;
  std::unordered_map<ValueId, std::vector<WeightUse>> uses_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_WEIGHT_USES_H_
