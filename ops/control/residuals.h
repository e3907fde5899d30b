// Residuals: the values of a branch or a loop's body that its gradient reads. The forward node is
// given further outputs for them, so that the gradient does not run the body again. Internal.

#ifndef COTANGENT_OPS_CONTROL_RESIDUALS_H_
#define COTANGENT_OPS_CONTROL_RESIDUALS_H_

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/cloner.h"

namespace cotangent {

// The backward pass through one region of a node. It is first built as a draft, which reads the
// region's values directly. Each of those is then either kept, or computed again if that costs
// nothing; and the draft is copied to where it runs.
class BackwardBody {
 public:
  BackwardBody(const NodeView& op, int region, const std::vector<TensorType>& parameters,
               const Ir::RegionBody& draft);
  BackwardBody(const BackwardBody&) = delete;
  BackwardBody& operator=(const BackwardBody&) = delete;
  ~BackwardBody() { ir_.DropRegion(draft_); }

  // A value whose sizes the region settles. The backward pass may need only those.
  struct Unsettled {
    SDVariable value;
    bool is_read;
  };

  // What the region has to return as well.
  const Variables& kept() const { return kept_; }
  const std::vector<Unsettled>& unsettled() const { return unsettled_; }

  // Gives what is to stand for item `index` of `unsettled`. Its type has `kOwnSize` for own sizes.
  using Restore = absl::FunctionRef<SDVariable(size_t index, const TensorType& type)>;

  // Adds the backward pass to the current region. `cloner` has mapped the parameters that are not a
  // loop's state. `residuals` stand for `kept`, and `arguments` for the draft's parameters.
  Variables Build(Cloner& cloner, const Variables& residuals, Restore restore,
                  const Variables& arguments) const;

 private:
  // What computing a value again would take.
  enum class Cost : uint8_t {
    kNone,       // It is at hand without a residual, or is the same in every step of a loop.
    kView,       // It is a view, or another name, of a value that is not.
    kArithmetic  // Anything else.
  };

  bool IsInner(ValueId id) const { return ir_.value(id).region == region_; }
  bool IsUnsettled(ValueId id) const;
  bool IsValidOutside(ValueId id) const;
  bool UsesSizesOf(ValueId id) const;
  Cost CostOf(ValueId id) const;
  void ShareCalls();
  void Classify();
  void Need(const Node& node);
  void Choose();
  bool IsFreeToRecompute(const NodeView& op) const;
  void Keep(ValueId id);
  void ListResiduals();

  NodeView op_;
  Ir& ir_;
  RegionId region_;
  RegionId draft_;
  std::vector<NodeId> draft_nodes_;
  // Values of the draft, each with a value of the region that is the same.
  std::vector<std::pair<ValueId, ValueId>> shared_;
  absl::flat_hash_map<ValueId, Cost> costs_;
  absl::flat_hash_set<ValueId> needed_;
  SymbolSet symbols_;
  absl::flat_hash_set<NodeId> recomputed_;
  Variables kept_;
  std::vector<Unsettled> unsettled_;
};

// The outputs of `op` that hold what `kept` lists for each of its regions, adding those that it
// lacks. Two branches share an output for residuals of one type, and otherwise give undefined
// values for each other's. `more` is called within the last region, and its values end the last
// list.
std::vector<Variables> KeepResiduals(const NodeView& op, const std::vector<Variables>& kept,
                                     const std::function<Variables()>& more = {});

// The gradient rule of a node that runs one of its regions once. `assemble` builds the node that
// runs the backward pass of the same region, from a function of the region's index.
Variables BranchGradient(
    const Backward& op,
    const std::function<Variables(const std::function<Variables(int)>& backward)>& assemble);

}  // namespace cotangent

#endif  // COTANGENT_OPS_CONTROL_RESIDUALS_H_
