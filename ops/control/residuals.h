// Residuals: the values of a branch or a loop's body that its gradient reads. The forward node is
// given further outputs for them, so that the gradient does not run the body again. Internal.

#ifndef COTANGENT_OPS_CONTROL_RESIDUALS_H_
#define COTANGENT_OPS_CONTROL_RESIDUALS_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/cloner.h"

namespace cotangent {

// The backward pass through one region of a node. It is first built as a draft, which reads the
// region's values directly. Each of those is then either kept, or computed again if that costs
// nothing or it cannot be kept; and the draft is copied to where it runs.
class BackwardBody {
 public:
  BackwardBody(const NodeView& op, int region, const std::vector<TensorType>& parameters,
               const Ir::RegionBody& draft);
  BackwardBody(const BackwardBody&) = delete;
  BackwardBody& operator=(const BackwardBody&) = delete;
  ~BackwardBody() { ir_.DropRegion(draft_); }

  // The values that the region has to return as well.
  const Variables& kept() const { return kept_; }
  // Whether it needs a parameter of the region that is not among those; or an own size of it.
  bool Reads(ValueId parameter) const { return needed_.contains(parameter); }
  bool UsesSizesOf(ValueId parameter) const;

  // Adds the backward pass to the current region. `cloner` has mapped the parameters that are not
  // kept. `residuals` stand for `kept`, and `arguments` for the draft's parameters.
  Variables Build(Cloner& cloner, const Variables& residuals, const Variables& arguments) const;

 private:
  // What computing a value again would take.
  enum class Cost : uint8_t {
    kNone,       // It is at hand without a residual, or is the same in every step of a loop.
    kView,       // It is a view, or another name, of a value that is not.
    kArithmetic  // Anything else.
  };

  bool IsInner(ValueId id) const { return ir_.value(id).region == region_; }
  bool CanBeKept(ValueId id) const;
  Cost CostOf(ValueId id) const;
  void Classify();
  void Need(const Node& node);
  void Choose();
  void RecomputeCheapValues();

  NodeView op_;
  Ir& ir_;
  RegionId region_;
  RegionId draft_;
  std::vector<NodeId> draft_nodes_;
  absl::flat_hash_map<ValueId, Cost> costs_;
  absl::flat_hash_set<ValueId> needed_;
  SymbolSet symbols_;
  absl::flat_hash_set<NodeId> recomputed_;
  Variables kept_;
};

// The outputs of `op` that hold what `kept` lists for each of its regions, adding those that it
// lacks. A branch gives undefined values for the residuals of the other. `more` is called within
// the last region, and its values come at the end of the last list.
std::vector<Variables> KeepResiduals(const NodeView& op, const std::vector<Variables>& kept,
                                     const std::function<Variables()>& more = {});

// The gradient rule of a node that runs one of its regions once. `assemble` builds the node that
// runs the backward pass of the same region, from a function of the region's index.
Variables BranchGradient(
    const Backward& op,
    const std::function<Variables(const std::function<Variables(int)>& backward)>& assemble);

}  // namespace cotangent

#endif  // COTANGENT_OPS_CONTROL_RESIDUALS_H_
