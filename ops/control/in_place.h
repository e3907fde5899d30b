// Values that are another with a part changed or appended, and so can take over its memory. The
// gradient rules build them and the runtime looks for them. Internal.

#ifndef COTANGENT_OPS_CONTROL_IN_PLACE_H_
#define COTANGENT_OPS_CONTROL_IN_PLACE_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// `sum + term`. If one of the two is zero but for a slice, the result changes that slice of the
// other.
SDVariable Accumulate(const SDVariable& sum, const SDVariable& term);

// Follows a value back through scatters, reshapes, and the loops and branches that are made of
// those, to the first value for which `is_origin` holds. Nothing if the value is computed in
// another way, or is so small that a copy costs less than the bookkeeping.
std::optional<ValueId> OriginInPlace(const Ir& ir, ValueId id,
                                     absl::FunctionRef<bool(ValueId)> is_origin);

// The position of the input of a control-flow node that its output `i` is a changed version of.
std::optional<int> InputChangedInPlace(const NodeView& op, int i);

// State `i` of a loop is a list if each step only appends to it, along its first axis.
struct ListState {
  ValueId piece;  // What a step appends.
  // Whether the body also uses the list's elements or its size.
  bool is_read;
};
std::optional<ListState> AsListState(const NodeView& loop, int i);

}  // namespace cotangent

#endif  // COTANGENT_OPS_CONTROL_IN_PLACE_H_
