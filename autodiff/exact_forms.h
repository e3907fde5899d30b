// The square of a norm is smooth at 0, where the norm has a kink. So the sweeps differentiate a sum
// of squares in its place. Internal.

#ifndef COTANGENT_AUTODIFF_EXACT_FORMS_H_
#define COTANGENT_AUTODIFF_EXACT_FORMS_H_

#include <optional>
#include <vector>

#include "cotangent/autodiff/activity.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

struct ExactForm {
  SDVariable value;           // Equal to the node's output.
  std::vector<NodeId> nodes;  // The new nodes that the derivative passes through, in order.
};

// If the node is an even power of a multiple of a norm, adds its exact form to the graph and to
// `activity.values`. The form never skips over one of `wrt`.
std::optional<ExactForm> AddExactForm(const NodeView& op, const Variables& wrt, Activity& activity);

}  // namespace cotangent

#endif  // COTANGENT_AUTODIFF_EXACT_FORMS_H_
