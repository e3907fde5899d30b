// Sums, extremes and products along axes.

#include <algorithm>

#include "cotangent/executors/cpu/array_operands.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/reduce.h"

namespace cotangent {
namespace {

// Works in the input's memory order, with one pass for each run of adjacent reduced axes.
void LowerReduction(PlanBuilder& plan, const NodeView& op, cpu::Reducer reducer) {
  Tensor x = plan.Of(op.input());
  if (reducer == cpu::Reducer::kProduct && !IsFloat(x.dtype))
    x = Converted(plan, x, AtLeast(8, x.dtype));
  const AxisOrder order = x.layout.MemoryOrder();
  x = plan.Dense(x, order);
  const Layout result = Layout::Dense(Collapsed(x.shape(), op.Ints("axes")), order);

  const Shape target = result.Permuted(order).shape;
  Shape sizes = x.layout.Permuted(order).shape;
  for (size_t end = sizes.size(); end > 0; --end) {
    if (sizes[end - 1] == target[end - 1]) continue;
    size_t begin = end;
    while (begin > 0 && target[begin - 1] == 1) --begin;
    const cpu::ReduceProblem problem{reducer, x.dtype, CountOf(sizes, 0, begin),
                                     CountOf(sizes, begin, end), CountOf(sizes, end, sizes.size())};
    std::fill(sizes.begin() + begin, sizes.begin() + end, 1);
    const Tensor y = plan.New(problem.result_type(), sizes);
    plan.Call({x}, {y, plan.Scratch(problem.scratch_bytes())},
              [problem](const void* in, void* out, void* scratch) {
                cpu::Reduce(problem, in, out, scratch);
              });
    x = y;
  }
  BindConverted(plan, op.output(), x.View(result));
}

KernelRule Reduction(OpHandle handle, cpu::Reducer reducer) {
  return {.op = handle,
          .accepts = Always,
          .lower = [reducer](PlanBuilder& plan,
                             const NodeView& op) { LowerReduction(plan, op, reducer); },
          .widens = reducer == cpu::Reducer::kProduct};
}

}  // namespace

KernelRules ReductionRules() {
  using enum cpu::Reducer;
  return {Reduction(ops::kSum, kSum),      Reduction(ops::kMax, kMax), Reduction(ops::kMin, kMin),
          Reduction(ops::kProd, kProduct), Reduction(ops::kAny, kMax), Reduction(ops::kAll, kMin)};
}

}  // namespace cotangent
