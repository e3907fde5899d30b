// An elementwise group becomes one kernel.

#include <string>
#include <utility>
#include <vector>

#include "cotangent/executors/cuda/lowering.h"

namespace cotangent::cuda {

void LowerElementwise(Builder& plan, const ElementwiseGroup& group) {
  const Tensors reads = BroadcastInputs(plan, group);
  MapStep step(reads.front().shape());
  std::vector<std::string> inputs;
  inputs.reserve(reads.size());
  for (const Tensor& read : reads) inputs.push_back(step.Read(read));
  const std::vector<std::string> outputs = step.program().Run(group.program, std::move(inputs));
  const AxisOrder order = OutputOrder(plan, group, reads);
  for (size_t i = 0; i < outputs.size(); ++i) {
    step.Write(plan.Define(plan.ir().Handle(group.outputs[i]), order), outputs[i]);
  }
  plan.AddMap(std::move(step));
}

}  // namespace cotangent::cuda
