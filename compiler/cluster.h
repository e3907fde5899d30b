// The units that a function is cut into for lowering. Internal.

#ifndef COTANGENT_COMPILER_CLUSTER_H_
#define COTANGENT_COMPILER_CLUSTER_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "cotangent/compiler/row_chain.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/kernels/scalar_program.h"

namespace cotangent {

// Nothing unless the node is an elementwise primitive.
std::optional<ScalarOp> ScalarOpOf(const NodeView& op);

// Connected elementwise nodes of one shape, which run as one pass over memory.
struct ElementwiseGroup {
  static constexpr size_t kMostNodes = 48;

  std::vector<NodeId> nodes;
  ScalarProgram program;
  // The values that are the program's inputs, which broadcast to the shape, and its outputs.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

// Nodes on few elements, which run as one piece of scalar code.
struct UnrolledGroup {
  std::vector<NodeId> nodes;
  std::vector<ValueId> inputs;
  // Set if the nodes work on a batch, and the code is that of one row.
  std::optional<RowChain> batch;
};

// Nodes that one kernel may compute together: an anchor, which is any node that is not elementwise,
// and the elementwise work around it. A cluster without an anchor has only an epilogue, only an
// unrolled group, or only a chain, whose nodes form clusters of their own within each tile.
struct Cluster {
  // Computes the anchor's first input, as one of its outputs.
  std::optional<ElementwiseGroup> prologue;
  std::optional<NodeId> anchor;
  // A reshape of the anchor's result, through which alone the epilogue reads that result.
  std::optional<NodeId> reshape;
  std::optional<ElementwiseGroup> epilogue;
  std::optional<RowChain> chain;
  std::optional<UnrolledGroup> unrolled;
  // Those of the cluster's values that other clusters read, or that are the function's results.
  std::vector<ValueId> outputs;

  // In an order fit for running them.
  std::vector<NodeId> Nodes() const;
  bool IsOutput(ValueId id) const;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_CLUSTER_H_
