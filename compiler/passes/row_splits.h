// The ways in which each op can be computed a few rows at a time. Internal.

#ifndef COTANGENT_COMPILER_PASSES_ROW_SPLITS_H_
#define COTANGENT_COMPILER_PASSES_ROW_SPLITS_H_

#include <vector>

#include "cotangent/compiler/row_chain.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// For a node whose sizes are known, with the outermost axis first. No split axis has size 1. An op
// without a rule has no splits, and so ends a chain.
std::vector<RowSplit> SplitsOf(const NodeView& op);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PASSES_ROW_SPLITS_H_
