#include "cotangent/executors/runtime/stages/port.h"

#include <algorithm>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/residency.h"

namespace cotangent {

Port::Port(StageContext& context, ValueId id, Use use)
    : slot_(context.slots.Of(id)),
      dtype_(context.ir.value(id).type.dtype),
      shape_(context.ir.value(id).type.shape, context.slots),
      name_(context.ir.value(id).name) {
  if (const std::optional<NDArray>& array = context.ir.value(id).array;
      array && use == Use::kTouched) {
    held_ = Residency::Held(*array);
  }
  const Dims& shape = context.ir.value(id).type.shape;
  if (AllConstant(shape)) fixed_bytes_ = BytesOf(ToShape(shape));
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    own_.push_back(context.ir.OwnsSize(id, axis) ? context.slots.Of(*SymbolName(shape[axis]))
                                                 : kNotOwn);
}

void Port::Settle(Frame& frame, std::span<const int64_t> shape, std::string_view label) const {
  for (size_t axis = 0; axis < own_.size(); ++axis) {
    if (own_[axis] != kNotOwn) frame.sizes[own_[axis]] = shape[axis];
  }
  if (const SmallShape expected = this->shape(frame); !std::ranges::equal(expected, shape)) {
    Fail(ErrorCode::kShapeMismatch, label, ": ", Quoted(name_), " must have the shape ",
         Bracketed(expected), ", but is given an array of the shape ", Bracketed(shape), ".");
  }
}

void Port::SettleLikeStack(Frame& frame, int64_t rows, const Port& row,
                           std::string_view label) const {
  // The other sizes of a stack are those of its rows, unless they are its own.
  if (row.is_fixed()) {
    if (own_[0] != kNotOwn) frame.sizes[own_[0]] = rows;
    return;
  }
  SmallShape shape = row.shape(frame);
  shape.insert(shape.begin(), rows);
  Settle(frame, shape, label);
}

SmallShape Port::EmptyShape(Frame& frame) const {
  for (const int slot : own_) {
    if (slot != kNotOwn) frame.sizes[slot] = 0;
  }
  return shape(frame);
}

std::vector<Port> PortsOf(StageContext& context, std::span<const ValueId> ids) {
  std::vector<Port> ports;
  ports.reserve(ids.size());
  for (const ValueId id : ids) ports.emplace_back(context, id);
  return ports;
}

}  // namespace cotangent
