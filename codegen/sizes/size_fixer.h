// The state of `FixSizes`, for the files that copy each kind of node. Internal.
//
// A size is open if it depends on a value that only a run has. The copy of an array with such a
// size has a fixed capacity along that axis, of which a prefix is in use; and beside the symbol
// there is a scalar with its value. The few ops that the gradients of loops apply to such arrays
// work on them as they are, and any other is an obstacle.

#ifndef COTANGENT_CODEGEN_SIZES_SIZE_FIXER_H_
#define COTANGENT_CODEGEN_SIZES_SIZE_FIXER_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/codegen/sizes/fix_sizes.h"
#include "cotangent/graph/passes/cloner.h"

namespace cotangent::codegen {

class SizeFixer {
 public:
  SizeFixer(const Ir& from, const SizeOptions& options, Obstacles& obstacles);

  Function Run(const Function& function);
  bool bounds_loops() const { return bounds_loops_; }

 private:
  class Loop;

  // In fix_sizes.cc. The first adds the nodes behind the results to the current region.
  Variables CopyRegion(RegionId region, const std::vector<ValueId>& results);
  void Copy(const NodeView& op, const std::vector<bool>& wanted);
  void Refuse(const NodeView& op, std::string_view reason);
  void DefineLifted(const std::string& symbol);
  std::optional<NDArray> FixedValue(const SDVariable& copy);

  SDVariable CopyOf(const SDVariable& x) const { return to_->Handle(cloner_.Lookup(x.id())); }
  bool IsOpen(const Dims& sizes) const;
  Dims Capacity(const Dims& sizes) const;
  // An int64 scalar.
  SDVariable ValueOf(const Dim& size);
  void Open(const Dim& symbol, const SDVariable& value);

  // In open_arrays.cc. The first gives an invalid variable for an op that it cannot copy.
  SDVariable OnOpenArrays(const NodeView& op);
  SDVariable SliceAtOpenPosition(const NodeView& op);
  SDVariable PadAtOpenPosition(const NodeView& op);
  SDVariable SumOfOpenArray(const NodeView& op);
  SDVariable GatherFromOpenArray(const NodeView& op);
  SDVariable Translated(const NodeView& op);
  // `x`, after a check that a size is within its capacity.
  SDVariable Within(const SDVariable& x, const SDVariable& size, const Dim& capacity);

  // In fix_regions.cc.
  void CopyBranch(const NodeView& op, const std::vector<bool>& wanted);
  void Inline(const NodeView& op, int region, const std::vector<bool>& wanted);
  void CopyLoop(const NodeView& op, const std::vector<bool>& wanted);

  const Ir& from_;
  const SizeOptions& options_;
  Obstacles& obstacles_;
  std::shared_ptr<Ir> to_;
  Cloner cloner_;  // It binds each open symbol to its capacity.
  std::map<std::string, SDVariable, std::less<>> open_;
  std::vector<bool> is_fixed_;  // By node of the copy.
  bool bounds_loops_ = false;
};

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_SIZES_SIZE_FIXER_H_
