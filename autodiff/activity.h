// Which nodes a derivative passes through, in either mode. Internal.

#ifndef COTANGENT_AUTODIFF_ACTIVITY_H_
#define COTANGENT_AUTODIFF_ACTIVITY_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "cotangent/graph/ir.h"

namespace cotangent {

enum class Sweep : uint8_t { kForward, kReverse };

struct Activity {
  // The floats that depend on `wrt` and that the outputs depend on, both differentiably.
  absl::flat_hash_set<ValueId> values;
  // The nodes that compute them from one another, in order.
  std::vector<NodeId> nodes;
};

// Throws if any of those nodes lacks a rule, and lists them all, those in loops and branches too.
Activity FindActivity(const Variables& outputs, const Variables& wrt, Sweep sweep);

// The same among the nodes of one region, for the rule of a node that has passed that test.
Activity FindActivityWithin(const Region& region, const Variables& outputs, const Variables& wrt);

}  // namespace cotangent

#endif  // COTANGENT_AUTODIFF_ACTIVITY_H_
