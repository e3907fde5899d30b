#include "cotangent/graph/random_state.h"

#include <algorithm>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {

int64_t FirstFreeStream(const Ir& ir) {
  if (ir.record().next_random_stream) return *ir.record().next_random_stream;
  constexpr int64_t kMostStreams = int64_t{1} << 62;
  int64_t free = 0;
  for (NodeId id = 0; id < ir.node_count(); ++id) {
    const NodeView op(ir, ir.node(id));
    if (op.Is(ops::kRandomKey)) free = std::max(free, op.Get<int64_t>("stream") % kMostStreams + 1);
  }
  return free;
}

}  // namespace cotangent
