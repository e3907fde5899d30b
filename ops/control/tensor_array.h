#ifndef COTANGENT_OPS_CONTROL_TENSOR_ARRAY_H_
#define COTANGENT_OPS_CONTROL_TENSOR_ARRAY_H_

#include <source_location>

#include "cotangent/graph/graph.h"

namespace cotangent {

// A list of arrays of one type and shape. It is a value: each change returns a new list, and
// gradients pass through all of it. `Read` and `Write` cost one element, in the gradient too, as
// long as the old list is not used after a write.
//
// It is nothing but its elements, stacked. So `Stack` makes it the state of a loop, and the
// constructor gets it back.
//
//   While({zero, TensorArray::Zeros(graph, n, type).Stack()}, condition, [](const auto& state) {
//     return std::vector{state[0] + 1, TensorArray(state[1]).Write(state[0], value).Stack()};
//   });
//
// An index is a number, a `Dim` or an integer scalar, whose values all share one plan. A negative
// one counts from the end, and one that is out of range throws when the graph runs.
class TensorArray {
 public:
  // Unstacks: element i is `stacked[i, ...]`.
  explicit TensorArray(const Input& stacked);
  // A list of `size` elements of that type and shape.
  static TensorArray Zeros(Graph& graph, const Dim& size, const TensorType& element);

  Dim size() const { return stacked_.dim(0); }
  TensorType element_type() const;

  // One element, and the list with one element replaced.
  SDVariable Read(const Operand& index) const;
  [[nodiscard]] TensorArray Write(const Operand& index, const Input& value) const;

  // The same for several elements, stacked. Where an index repeats, the last value wins.
  SDVariable Gather(const Input& indices) const;
  [[nodiscard]] TensorArray Scatter(const Input& indices, const Input& values) const;

  // Puts `value` before the element at `index`, or at the end if that is `size()`.
  [[nodiscard]] TensorArray Insert(const Operand& index, const Input& value) const;
  // The list without the element at `index`.
  [[nodiscard]] TensorArray Remove(const Operand& index) const;

  // The elements, joined along a new first axis or along their own.
  const SDVariable& Stack() const { return stacked_; }
  SDVariable Concat(std::source_location location = std::source_location::current()) const;

 private:
  SDVariable stacked_;
};

}  // namespace cotangent

#endif  // COTANGENT_OPS_CONTROL_TENSOR_ARRAY_H_
