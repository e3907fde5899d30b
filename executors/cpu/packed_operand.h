// An operand that a kernel takes in a layout of its own. Internal.

#ifndef COTANGENT_EXECUTORS_CPU_PACKED_OPERAND_H_
#define COTANGENT_EXECUTORS_CPU_PACKED_OPERAND_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/core/message.h"
#include "cotangent/kernels/cpu/panels.h"

namespace cotangent {

// The inverse of a packing of a matrix whose elements have so many bits, given what unpacks some of
// its lines. There is none unless the rows or the columns are dense, and are whole bytes.
template <typename T, typename Stored, typename UnpackLines>
Unpacking MatrixUnpacking(int64_t rows, int64_t columns, std::span<const int64_t> strides,
                          int64_t bits, UnpackLines unpack) {
  const bool are_columns = strides[0] == 1 && strides[1] == rows;
  const int64_t length = are_columns ? rows : columns;
  if (!(are_columns || (strides[0] == columns && strides[1] == 1)) || length * bits % 8 != 0)
    return {};
  return {are_columns ? columns : rows, length * bits / 8,
          [=](const void* packed, int64_t first, int64_t count, void* to) {
            cpu::MatrixLines lines = {{0, rows}, {0, columns}, are_columns};
            (are_columns ? lines.columns : lines.rows) = {first, first + count};
            unpack(static_cast<const T*>(packed), lines, static_cast<Stored*>(to));
          }};
}

// A constant, or a weight that the plan leaves alone, is packed once. Any other operand is packed
// into scratch memory by each run.
template <typename T, typename Stored = T>
class PackedOperand {
 public:
  using Pack = std::function<void(const Stored* operand, T* packed)>;

  // With the operand's layout, `name` determines `pack`, which writes `size` elements. An empty
  // name asks for packing in each run. With an `unpacking`, the copy can replace the operand.
  PackedOperand(const PlanBuilder& plan, const Tensor& operand, const std::string& name,
                int64_t size, Pack pack, Unpacking unpacking = {})
      : operand_(operand), bytes_(size * int64_t{sizeof(T)}), pack_(std::move(pack)) {
    if (name.empty()) return;
    copy_ = plan.Packed(operand, {Text(name, " of ", operand.dtype, " in panels of ",
                                       cpu::PanelGrid<float>(1).width()),
                                  bytes_,
                                  [typed = pack_](const void* from, void* to) {
                                    typed(static_cast<const Stored*>(from), static_cast<T*>(to));
                                  },
                                  std::move(unpacking)});
  }

  // As the step has to list it.
  Tensor operand() const { return copy_ ? operand_.Indirect() : operand_; }
  bool is_packed_once() const { return copy_ != nullptr; }
  int64_t scratch_bytes() const { return copy_ ? 0 : bytes_; }

  const T* Get(const Stored* operand, T* scratch) const {
    if (copy_) return static_cast<const T*>(copy_->Get());
    pack_(operand, scratch);
    return scratch;
  }

 private:
  Tensor operand_;
  int64_t bytes_;
  Pack pack_;
  std::shared_ptr<PackedCopy> copy_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_PACKED_OPERAND_H_
