// What goes into the compiler, and what each of its passes makes. Internal.

#ifndef COTANGENT_COMPILER_FUNCTION_H_
#define COTANGENT_COMPILER_FUNCTION_H_

#include <memory>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// An output that lies in the memory of an input of the same type and shape, whose elements are
// lost. Both are positions in a function's lists.
struct Overwrite {
  size_t input;
  size_t output;
};

// Part of a graph: the values to compute, from the values that are given.
struct Function {
  std::shared_ptr<const Ir> ir;
  // Everything that the results depend on is computed from these and from constants.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  // Inputs to overwrite once all else has succeeded.
  std::vector<StateUpdate> updates;
  // Only for a function without updates. If it throws, those inputs may be half written.
  std::vector<Overwrite> overwrites;

  // The outputs, then the updates' values.
  std::vector<ValueId> Results() const;
  // The nodes that those need, in an order fit for running them.
  std::vector<NodeId> Nodes() const;
};

// The bytes of a dense array of a type whose sizes are known.
int64_t BytesOf(const TensorType& type);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_FUNCTION_H_
