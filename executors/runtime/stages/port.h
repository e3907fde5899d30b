// Passing sizes into and out of the regions of a control-flow node that runs outside plans.
// Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_STAGES_PORT_H_
#define COTANGENT_EXECUTORS_RUNTIME_STAGES_PORT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/executors/runtime/stages/stage.h"

namespace cotangent {

// A value in a frame: its memory, and its sizes.
class Port {
 public:
  // A weight is held in place, unless the stage only hands it on to plans that know it as one.
  enum class Use : uint8_t { kTouched, kHandedOn };

  Port(StageContext& context, ValueId id, Use use = Use::kTouched);

  Block& block(Frame& frame) const { return frame.values[slot_]; }
  SmallShape shape(const Frame& frame) const { return shape_(frame.sizes); }
  int64_t BytesOf(std::span<const int64_t> shape) const {
    return cotangent::BytesOf(dtype_, shape);
  }
  int64_t bytes(const Frame& frame) const {
    return fixed_bytes_ ? *fixed_bytes_ : BytesOf(shape(frame));
  }

  // Gives the value's own sizes those of `shape`, and checks that the others agree. An error starts
  // with `label`.
  void Settle(Frame& frame, std::span<const int64_t> shape, std::string_view label) const;
  // The same for the shape of another value. Where both shapes are numbers, they were compared when
  // the graph was built.
  void SettleLike(Frame& frame, const Port& other, std::string_view label) const {
    if (!fixed_bytes_ || !other.fixed_bytes_) Settle(frame, other.shape(frame), label);
  }
  // The same for `rows` of the other value, stacked.
  void SettleLikeStack(Frame& frame, int64_t rows, const Port& row, std::string_view label) const;
  bool is_fixed() const { return fixed_bytes_.has_value(); }
  // The shape, if all its own sizes were 0.
  SmallShape EmptyShape(Frame& frame) const;

 private:
  static constexpr int kNotOwn = -1;

  int slot_;
  DataType dtype_;
  SizeFormula shape_;
  std::vector<int> own_;                // By axis: the slot of its symbol.
  std::optional<int64_t> fixed_bytes_;  // If all its sizes are numbers.
  std::string name_;
  std::optional<NDArray> held_;
};

std::vector<Port> PortsOf(StageContext& context, std::span<const ValueId> ids);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_STAGES_PORT_H_
