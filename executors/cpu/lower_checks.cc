// Checks of conditions and of magnitudes.

#include <algorithm>
#include <array>

#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/executors/runtime/magnitude_check.h"
#include "cotangent/kernels/cpu/reduce.h"

namespace cotangent {
namespace {

// The reference kernel words the error.
void LowerCheck(PlanBuilder& plan, const NodeView& op) {
  const Tensor condition = DenseInput(plan, op, 1);
  plan.Call({condition}, {}, [op, count = condition.size()](bool* holds) {
    if (std::find(holds, holds + count, false) == holds + count) return;
    EvaluatePrimitive(op, std::array{NDArray(), NDArray::Wrap(holds, {count}, DataType::kBool)});
  });
  plan.Bind(op.output(), plan.Of(op.input()));
}

void LowerMagnitudeCheck(PlanBuilder& plan, const NodeView& op) {
  Tensors values;
  std::vector<std::pair<DataType, int64_t>> arrays;
  for (const SDVariable& x : ValuesToCheck(op)) {
    const Tensor& value =
        values.emplace_back(plan.Dense(plan.Of(x), plan.Of(x).layout.MemoryOrder()));
    arrays.emplace_back(value.dtype, value.size());
  }
  plan.AddStep(values, {},
               [op, arrays, limit = op.Get<double>("limit")](std::span<void* const> operands) {
                 for (size_t i = 0; i < arrays.size(); ++i) {
                   if (!cpu::AllWithin(arrays[i].first, operands[i], arrays[i].second, limit))
                     FailMagnitudeCheck(op);
                 }
               });
  plan.Bind(op.output(), plan.Of(op.input()));
}

bool ChecksWideFloats(const NodeView& op) {
  return std::ranges::all_of(op.inputs(),
                             [](const SDVariable& x) { return SizeOf(x.dtype()) > 2; });
}

}  // namespace

KernelRules CheckRules() {
  return {
      {ops::kCheck, Always, LowerCheck},
      {ops::kCheckMagnitudes, ChecksWideFloats, LowerMagnitudeCheck},
  };
}

}  // namespace cotangent
