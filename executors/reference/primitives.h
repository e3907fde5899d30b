// The definition of every primitive but control flow, in plain loops. Internal.
//
// Arithmetic is done in the widest type of the inputs' family (double, int64 or uint64), and the
// result is converted once.

#ifndef COTANGENT_EXECUTORS_REFERENCE_PRIMITIVES_H_
#define COTANGENT_EXECUTORS_REFERENCE_PRIMITIVES_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

using Arrays = std::span<const NDArray>;

// The outputs of a node whose sizes are known. They may be views of the inputs. Errors carry the
// node's label.
std::vector<NDArray> EvaluatePrimitive(const NodeView& op, Arrays inputs);

// The rest is for the files that define the kernels.

// A function of a node and its inputs that returns the one output, or all of them.
class ReferenceKernel {
 public:
  template <std::invocable<const NodeView&, Arrays> Function>
  ReferenceKernel(Function function)
      : function_([function = std::move(function)](const NodeView& op, Arrays inputs) {
          return std::vector<NDArray>{function(op, inputs)};
        }) {}

  const HostKernel& function() const { return function_; }

 private:
  HostKernel function_;
};

// One of these at namespace scope registers a file's kernels, by the names of their ops.
struct KernelFamily {
  explicit KernelFamily(std::initializer_list<std::pair<const char*, ReferenceKernel>> kernels);
};

inline Shape OutputShape(const NodeView& op) { return ToShape(op.output().shape()); }

// Calls `body` with a zero of the widest type of the family of `dtype`.
template <typename Body>
auto InWidestType(DataType dtype, const Body& body) {
  if (IsFloat(dtype)) return body(double{});
  return IsUnsigned(dtype) ? body(uint64_t{}) : body(int64_t{});
}

// The type in which T's sums and products are taken: integers wrap, and never trap.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

// The node's output, from its elements in C order.
template <typename T>
NDArray MakeOutput(const NodeView& op, const std::vector<T>& elements) {
  return NDArray::From<T>(OutputShape(op), elements).Cast(op.output().dtype());
}

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_REFERENCE_PRIMITIVES_H_
