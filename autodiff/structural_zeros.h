// Tells the zeros that come from a branch, a mask, an index or a basis vector from those that come
// from arithmetic. The former stay 0 when the variables of a derivative move a little, so they may
// cancel an infinite slope. Internal.

#ifndef COTANGENT_AUTODIFF_STRUCTURAL_ZEROS_H_
#define COTANGENT_AUTODIFF_STRUCTURAL_ZEROS_H_

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// A mask is an array of bools that broadcasts to the value that it describes. A mask that is false
// everywhere stays symbolic: it is an `SDVariable` that is not `valid()`.
SDVariable Both(const SDVariable& a, const SDVariable& b);
SDVariable Either(const SDVariable& a, const SDVariable& b);
SDVariable Except(const SDVariable& mask, const SDVariable& excluded);
// Where `mask`, which describes `x`, holds all along `axes`. The result keeps those axes.
SDVariable AllAlong(const SDVariable& mask, const SDVariable& x, const Dims& axes);

class StructuralZeros {
 public:
  StructuralZeros(Ir& ir, const Variables& wrt);

  const Ir& ir() const { return ir_; }

  // Lets those of `wrt` move that `x` depends on. The others count as constants: the derivative of
  // label * log(p) by p holds the label fixed, even if one by the label is wanted as well.
  void MoveWith(const SDVariable& x);

  // Whether `x` depends on a variable that moves.
  bool Varies(const SDVariable& x);

  // Adds the nodes of the mask of the structural zeros of `x`. It leaves out those that pass
  // through an op without a rule here, such as a convolution or a loop.
  SDVariable Of(const SDVariable& x);

 private:
  bool IsLoopParameter(ValueId id) const;
  // `Of`, for the rules: past a depth it sets `postponed_`, and its result means nothing.
  SDVariable Visit(const SDVariable& x);
  SDVariable OfElementwise(const NodeView& op);
  SDVariable OfSum(const NodeView& op, int output, int first_input);
  SDVariable OfRows(const NodeView& op, int output);
  SDVariable OfBranches(const NodeView& op, int output);
  SDVariable OfNode(const NodeView& op, int output);

  Ir& ir_;
  absl::flat_hash_set<RegionId> enclosing_;  // The regions in which the derivative is being built.
  absl::flat_hash_set<ValueId> wrt_;
  absl::flat_hash_set<ValueId> moving_;
  absl::flat_hash_set<ValueId> searched_;  // By `MoveWith`.
  std::vector<bool> varies_;               // By value, as far as it has been asked for.
  absl::flat_hash_map<ValueId, SDVariable> masks_;
  std::vector<ValueId> constants_;  // The values that `masks_` takes not to vary.
  std::optional<SDVariable> postponed_;
  int depth_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_AUTODIFF_STRUCTURAL_ZEROS_H_
