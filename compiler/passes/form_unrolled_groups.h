// The pass that finds the nodes which are faster as scalar code than as kernels. Internal.

#ifndef COTANGENT_COMPILER_PASSES_FORM_UNROLLED_GROUPS_H_
#define COTANGENT_COMPILER_PASSES_FORM_UNROLLED_GROUPS_H_

#include <cstddef>
#include <vector>

#include "cotangent/compiler/cluster.h"
#include "cotangent/compiler/function.h"
#include "cotangent/compiler/target.h"

namespace cotangent {

struct UnrolledSchedule {
  // A node that is in no group; or `kNoNode`, and a group.
  struct Entry {
    NodeId node;
    size_t group = 0;
  };

  std::vector<Entry> order;  // Fit for running. The lone nodes keep the order that they had.
  std::vector<UnrolledGroup> groups;
};

// `nodes` are the function's, in order. Those that `stays_out` marks, by node, join no group.
UnrolledSchedule FormUnrolledGroups(const Function& function, const std::vector<NodeId>& nodes,
                                    const std::vector<bool>& stays_out, const Target& target);

// Whether a value is a literal, or a few reshapes, slices and the like away from one. Groups read
// its elements as constants, so its node need not be in any.
bool IsConstantView(const SDVariable& x);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_FORM_UNROLLED_GROUPS_H_
