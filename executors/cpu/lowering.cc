#include "cotangent/executors/cpu/lowering.h"

#include <algorithm>

#include "cotangent/executors/reference/primitives.h"

namespace cotangent {

void LowerToReference(PlanBuilder& plan, const NodeView& op) {
  Tensors inputs(op.input_count());
  Tensors outputs(op.output_count());
  for (int i = 0; i < op.input_count(); ++i) inputs[i] = DenseInput(plan, op, i);
  for (int i = 0; i < op.output_count(); ++i) outputs[i] = plan.Define(op.output(i));
  plan.AddStep(inputs, outputs, [op, inputs, outputs](std::span<void* const> operands) {
    auto next_operand = [next = operands.begin()](const Tensor& tensor) mutable {
      return NDArray::Wrap(*next++, tensor.shape(), tensor.dtype);
    };
    std::vector<NDArray> arrays(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) arrays[i] = next_operand(inputs[i]);
    arrays = EvaluatePrimitive(op, arrays);
    for (size_t i = 0; i < outputs.size(); ++i) next_operand(outputs[i]).Assign(arrays[i]);
  });
}

}  // namespace cotangent
