// Ops that work through whole lines of an array: positions of extremes, sorting, running sums and
// products, the gradient of a product, and the Fourier transform.

#include <algorithm>
#include <utility>

#include "cotangent/executors/cpu/array_operands.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/arrays/batched_fft.h"
#include "cotangent/kernels/cpu/arrays/ordering.h"
#include "cotangent/kernels/cpu/arrays/scan.h"

namespace cotangent {
namespace {

// The input, in a type that can be ordered along lines of that length.
Tensor OrderedInput(PlanBuilder& plan, const NodeView& op, int64_t axis) {
  const bool is_long = op.input().dim(axis).value() > cpu::kLongestNarrowLine;
  return Converted(plan, plan.Of(op.input()), AtLeast(is_long ? 8 : 4, op.input().dtype()));
}

void LowerArgExtreme(PlanBuilder& plan, const NodeView& op) {
  const Shape axes = op.Ints("axes");
  const Tensor x = OrderedInput(plan, op, axes.front());
  Lines lines = LinesAlong(x, axes);
  // Many short rows are searched faster as columns, even after a transposing copy.
  constexpr int64_t kShortRow = 32;
  if (lines.inner == 1 && lines.length < kShortRow && lines.outer > kShortRow) {
    const auto axis = std::ranges::find(lines.order, NormalizeAxis(axes.front(), x.rank()));
    std::rotate(lines.order.begin(), axis, axis + 1);
    std::swap(lines.outer, lines.inner);
  }
  const cpu::ArgExtremeProblem problem = {x.dtype, op.Is(ops::kArgmax), lines.outer, lines.length,
                                          lines.inner};
  const Tensor positions = plan.New(DataType::kInt64, Collapsed(x.shape(), axes), lines.order);
  plan.Call({plan.Dense(x, lines.order)}, {positions},
            [problem](const void* in, int64_t* out) { cpu::ArgExtreme(problem, in, out); });
  BindConverted(plan, op.output(), positions);
}

void LowerArgSort(PlanBuilder& plan, const NodeView& op) {
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), op.input().rank());
  const Tensor x = OrderedInput(plan, op, axis);
  const AxisOrder order = AxisLast(x.rank(), axis);
  const int64_t length = x.shape()[axis];
  const cpu::ArgSortProblem problem = {x.dtype, op.Get<bool>("descending"), x.size() / length,
                                       length, op.Get<Dim>("count").value()};
  plan.Call({plan.Dense(x, order)},
            {plan.Define(op.output(), order), plan.Scratch(problem.scratch_bytes())},
            [problem](const void* in, int64_t* out, void* scratch) {
              cpu::ArgSort(problem, in, out, scratch);
            });
}

void LowerScan(PlanBuilder& plan, const NodeView& op, cpu::Recurrence recurrence) {
  const bool chains = recurrence == cpu::Recurrence::kChain;
  const Tensor input = Converted(plan, plan.Of(op.input()), AtLeast(4, op.input().dtype()));
  const Lines lines = LinesAlong(input, {op.Get<Dim>("axis").value()});
  const cpu::ScanProblem problem = {.recurrence = recurrence,
                                    .dtype = input.dtype,
                                    .outer = lines.outer,
                                    .length = lines.length,
                                    .inner = lines.inner,
                                    .exclusive = chains || op.Get<bool>("exclusive"),
                                    .reverse = op.Get<bool>("reverse")};
  const Tensor x = plan.Dense(input, lines.order);
  const Tensor y = plan.New(x.dtype, x.shape(), lines.order);
  plan.Call({x, chains ? DenseInput(plan, op, 1, lines.order) : x}, {y},
            [problem](const void* in, const void* factors, void* out) {
              cpu::Scan(problem, in, factors, out);
            });
  BindConverted(plan, op.output(), y);
}

KernelRule ScanRule(OpHandle handle, cpu::Recurrence recurrence) {
  return {.op = handle,
          .accepts = Always,
          .lower = [recurrence](PlanBuilder& plan,
                                const NodeView& op) { LowerScan(plan, op, recurrence); },
          .widens = true};
}

void LowerProductGradient(PlanBuilder& plan, const NodeView& op) {
  const GradientView view(op);
  const Tensor x = plan.Of(view.input());
  const Lines lines = LinesAlong(x, op.Ints("axes"));
  const auto of_each_line = [&](const SDVariable& value) {
    const Tensor& tensor = plan.Of(value);
    return plan.Dense(tensor.View(*tensor.layout.Reshaped(Collapsed(x.shape(), op.Ints("axes")))),
                      lines.order);
  };
  const cpu::ProductGradientProblem problem = {x.dtype, lines.outer, lines.length, lines.inner};
  plan.Call(
      {plan.Dense(x, lines.order), of_each_line(view.output()), of_each_line(view.cotangent())},
      {plan.Define(view.gradient(), lines.order), plan.Scratch(problem.scratch_bytes())},
      [problem](const void* in, const void* y, const void* g, void* dx, void* scratch) {
        cpu::ProductGradient(problem, in, y, g, dx, scratch);
      });
}

void LowerDft(PlanBuilder& plan, const NodeView& op) {
  const Tensor x = DenseInput(plan, op, 0);
  const int64_t length = op.input().dim(-2).value();
  const cpu::FftProblem problem = {x.dtype, x.size() / (2 * length), length,
                                   op.Get<bool>("inverse")};
  plan.Call({x}, {plan.Define(op.output()), plan.Scratch(problem.scratch_bytes())},
            WithTables(problem.table_bytes(),
                       std::function([problem] { return cpu::PrepareFft(problem); })));
}

bool IsNotOfStrings(const NodeView& op) { return op.input().dtype() != DataType::kString; }

}  // namespace

KernelRules LineRules() {
  return {
      {.op = ops::kArgmax, .accepts = Always, .lower = LowerArgExtreme, .widens = true},
      {.op = ops::kArgmin, .accepts = Always, .lower = LowerArgExtreme, .widens = true},
      {.op = ops::kArgsort, .accepts = IsNotOfStrings, .lower = LowerArgSort, .widens = true},
      ScanRule(ops::kCumsum, cpu::Recurrence::kSum),
      ScanRule(ops::kCumprod, cpu::Recurrence::kProduct),
      ScanRule(ops::kChainScan, cpu::Recurrence::kChain),
      // A product that has been rounded to 16 bits is too coarse to divide, so those are expanded.
      {ops::kProdGrad, IsFloat32Or64, LowerProductGradient},
      {.op = ops::kDft, .accepts = Always, .lower = LowerDft, .widens = true},
  };
}

}  // namespace cotangent
