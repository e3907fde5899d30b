// What the back ends' lowerings have in common. Internal.

#ifndef COTANGENT_COMPILER_PLAN_LOWERING_H_
#define COTANGENT_COMPILER_PLAN_LOWERING_H_

#include <algorithm>
#include <optional>
#include <utility>

#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

inline bool Always(const NodeView& /*op*/) { return true; }

inline bool HasEmptyArray(const NodeView& op) {
  const auto empty = [](const SDVariable& x) { return BytesOf(x.type()) == 0; };
  return std::ranges::any_of(op.inputs(), empty) || std::ranges::any_of(op.outputs(), empty);
}

inline bool IsFloat32(const NodeView& op) { return op.input().dtype() == DataType::kFloat32; }
inline bool IsFloat32Or64(const NodeView& op) {
  return IsFloat32(op) || op.input().dtype() == DataType::kFloat64;
}

// `GradientView` names the operands of such a node. A step reads only those that its kernel needs.
inline bool IsGradient(const NodeView& op) { return op.descriptor().backward_of != nullptr; }

// The product of the sizes from axis `begin` up to `end`.
inline int64_t CountOf(const Shape& shape, size_t begin, size_t end) {
  return ElementCount({shape.begin() + begin, shape.begin() + end});
}

// Input `i`, dense in that order.
inline Tensor DenseInput(PlanBuilder& plan, const NodeView& op, int i,
                         std::optional<AxisOrder> order = std::nullopt) {
  return plan.Dense(plan.Of(op.input(i)), std::move(order));
}

inline Tensors DenseInputs(PlanBuilder& plan, const NodeView& op,
                           std::initializer_list<int> indices) {
  Tensors tensors;
  for (const int i : indices) tensors.push_back(DenseInput(plan, op, i));
  return tensors;
}

// The values, each dense in C order.
inline Tensors DenseValues(PlanBuilder& plan, const Variables& values) {
  Tensors tensors;
  for (const SDVariable& value : values) tensors.push_back(plan.Dense(plan.Of(value)));
  return tensors;
}

// The inputs of an elementwise group, broadcast to its shape.
Tensors BroadcastInputs(const PlanBuilder& plan, const ElementwiseGroup& group);
// The memory order of its outputs: C order for a result of the function, and otherwise the order
// that its inputs have.
AxisOrder OutputOrder(const PlanBuilder& plan, const ElementwiseGroup& group,
                      const Tensors& inputs);

// The operands of a matrix product, neither of them empty, as two stacks with the same leading
// axes. With one matrix on the right, the left's stack becomes rows: one large product is faster
// than many small ones.
std::pair<Tensor, Tensor> ProductOperands(PlanBuilder& plan, const NodeView& op);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PLAN_LOWERING_H_
