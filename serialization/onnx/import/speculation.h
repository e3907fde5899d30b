// Nodes that are built for one case of a run before it is known where they will end up. Internal.
//
// Such a node stands in the current region like any other, so its types and small values are
// worked out as usual. It may be a shape error in other cases, which is harmless while no ordinary
// node reads it. `Select` makes ordinary values of speculative ones, and the rest are dropped.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_SPECULATION_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_SPECULATION_H_

#include <functional>
#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "cotangent/serialization/onnx/import/item.h"

namespace cotangent::onnx {

// One case, and its values.
struct Arm {
  Case when;
  Variables values;
};

struct Selection {
  // Their cases exclude each other.
  std::vector<Arm> arms;
  // The bool scalar of each test that the cases name.
  std::map<int, SDVariable> conditions;
  // The message for the runs of a case that no arm covers. Without it, those are not looked for.
  std::function<std::string(const Case&)> refusal;
};

class Speculation {
 public:
  explicit Speculation(Ir& ir) : ir_(ir) {}

  // Makes all nodes from `first` on speculative.
  void Mark(NodeId first);

  // The values of the arm whose case holds. The speculative nodes from `first` on that they need
  // are copied into the branches of a `Cond`, or become ordinary if every run needs them.
  Variables Select(const Selection& selection, NodeId first);

  // Whether `x` has been copied into a branch, which then does not read `x` itself.
  bool WasCopied(const SDVariable& x) const { return copied_.contains(x.id()); }

  // Drops the current region's speculative nodes from `first` on.
  void DropRest(NodeId first);

 private:
  class Selector;

  bool IsSpeculative(NodeId id) const { return id < std::ssize(speculative_) && speculative_[id]; }

  Ir& ir_;
  std::vector<bool> speculative_;
  std::unordered_set<ValueId> copied_;
};

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_SPECULATION_H_
