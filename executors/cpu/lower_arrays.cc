// Reductions, gather and scatter, and checks.

#include <algorithm>
#include <array>

#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/executors/runtime/magnitude_check.h"
#include "cotangent/kernels/cpu/gather.h"
#include "cotangent/kernels/cpu/reduce.h"

namespace cotangent {
namespace {

// Works in the input's memory order, with one pass for each run of adjacent reduced axes.
void LowerReduction(PlanBuilder& plan, const NodeView& op, cpu::Reducer reducer) {
  const AxisOrder order = plan.Of(op.input()).layout.MemoryOrder();
  Tensor x = DenseInput(plan, op, 0, order);
  Shape kept = x.shape();
  for (const int64_t axis : op.Ints("axes")) kept[NormalizeAxis(axis, x.rank())] = 1;
  const Layout result = Layout::Dense(kept, order);

  const Shape target = result.Permuted(order).shape;
  Shape sizes = x.layout.Permuted(order).shape;
  for (size_t end = sizes.size(); end > 0; --end) {
    if (sizes[end - 1] == target[end - 1]) continue;
    size_t begin = end;
    while (begin > 0 && target[begin - 1] == 1) --begin;
    const cpu::ReduceProblem problem{reducer, x.dtype, CountOf(sizes, 0, begin),
                                     CountOf(sizes, begin, end), CountOf(sizes, end, sizes.size())};
    std::fill(sizes.begin() + begin, sizes.begin() + end, 1);
    const Tensor y = plan.New(x.dtype, sizes);
    plan.Call({x}, {y, plan.Scratch(problem.scratch_bytes())},
              [problem](const void* in, void* out, void* scratch) {
                cpu::Reduce(problem, in, out, scratch);
              });
    x = y;
  }
  plan.Bind(op.output(), x.View(*result.Reshaped(ToShape(op.output().shape()))));
}

KernelRule Reduction(OpHandle handle, cpu::Reducer reducer) {
  return {handle, IsFloat32Or64,
          [reducer](PlanBuilder& plan, const NodeView& op) { LowerReduction(plan, op, reducer); }};
}

// The greatest uint64 indices would turn negative.
bool IndicesFitInt64(const NodeView& op) { return op.input(1).dtype() != DataType::kUInt64; }

cpu::GatherProblem ProblemOf(const NodeView& op, const Shape& table, const Tensor& indices) {
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), std::ssize(table));
  return {CountOf(table, 0, axis), table[axis], indices.size(),
          CountOf(table, axis + 1, table.size())};
}

void LowerGather(PlanBuilder& plan, const NodeView& op) {
  const Tensor table = DenseInput(plan, op, 0);
  const Tensor indices = DenseAs(plan, plan.Of(op.input(1)), DataType::kInt64);
  plan.Call({table, indices}, {plan.Define(op.output())},
            [problem = ProblemOf(op, table.shape(), indices), width = SizeOf(table.dtype),
             label = op.ir().Label(op.node())](const void* from, const int64_t* at, void* rows) {
              Labelled(label, [&] { cpu::Gather(problem, width, from, at, rows); });
            });
}

void LowerScatter(PlanBuilder& plan, const NodeView& op) {
  const Tensor indices = DenseAs(plan, plan.Of(op.input(1)), DataType::kInt64);
  const Tensor table = plan.Define(op.output());
  plan.Call({DenseInput(plan, op, 0), indices}, {table},
            [problem = ProblemOf(op, table.shape(), indices), label = op.ir().Label(op.node())](
                const float* rows, const int64_t* at, float* to) {
              Labelled(label, [&] { cpu::ScatterAdd(problem, rows, at, to); });
            });
}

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

KernelRules ArrayRules() {
  return {
      Reduction(ops::kSum, cpu::Reducer::kSum),
      Reduction(ops::kMax, cpu::Reducer::kMax),
      Reduction(ops::kMin, cpu::Reducer::kMin),
      {ops::kGather, IndicesFitInt64, LowerGather},
      {ops::kScatterAdd, [](const NodeView& op) { return IsFloat32(op) && IndicesFitInt64(op); },
       LowerScatter},
      {ops::kCheck, Always, LowerCheck},
      {ops::kCheckMagnitudes, ChecksWideFloats, LowerMagnitudeCheck},
  };
}

}  // namespace cotangent
