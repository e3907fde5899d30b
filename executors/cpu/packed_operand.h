// An operand that a kernel takes in a layout of its own. Internal.

#ifndef COTANGENT_EXECUTORS_CPU_PACKED_OPERAND_H_
#define COTANGENT_EXECUTORS_CPU_PACKED_OPERAND_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/core/message.h"
#include "cotangent/kernels/cpu/panels.h"

namespace cotangent {

// A constant, or a weight that the plan leaves alone, is packed once. Any other operand is packed
// into scratch memory by each run.
template <typename T, typename Stored = T>
class PackedOperand {
 public:
  using Pack = std::function<void(const Stored* operand, T* packed)>;

  // With the operand's layout, `name` determines `pack`, which writes `size` elements. An empty
  // name asks for packing in each run.
  PackedOperand(const PlanBuilder& plan, const Tensor& operand, const std::string& name,
                int64_t size, Pack pack)
      : bytes_(size * int64_t{sizeof(T)}), pack_(std::move(pack)) {
    if (name.empty()) return;
    copy_ = plan.Packed(operand, {Text(name, " of ", operand.dtype, " in panels of ",
                                       cpu::PanelGrid<float>(1).width()),
                                  bytes_, [typed = pack_](const void* from, void* to) {
                                    typed(static_cast<const Stored*>(from), static_cast<T*>(to));
                                  }});
  }

  bool is_packed_once() const { return copy_ != nullptr; }
  int64_t scratch_bytes() const { return copy_ ? 0 : bytes_; }

  const T* Get(const Stored* operand, T* scratch) const {
    if (copy_) return static_cast<const T*>(copy_->Get(operand));
    pack_(operand, scratch);
    return scratch;
  }

 private:
  int64_t bytes_;
  Pack pack_;
  std::shared_ptr<PackedCopy> copy_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_PACKED_OPERAND_H_
