// Padding, and `fold`.

#include <algorithm>
#include <string>
#include <vector>

#include "cotangent/executors/cpu/array_operands.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/arrays/fold.h"
#include "cotangent/kernels/cpu/arrays/padding.h"

namespace cotangent {
namespace {

// The kernel for an array that is dense in that order.
cpu::Padding PaddingOf(const std::vector<cpu::PaddedAxis>& axes, const AxisOrder& order,
                       DataType dtype) {
  std::vector<cpu::PaddedAxis> ordered;
  for (const int64_t axis : order) ordered.push_back(axes[axis]);
  return {ordered, SizeOf(dtype)};
}

void LowerPad(PlanBuilder& plan, const NodeView& op) {
  const Tensor x = plan.Of(op.input());
  const AxisOrder order = x.layout.MemoryOrder();
  const Tensor y = plan.Define(op.output(), order);
  const Shape starts = op.Ints("starts");
  const Shape steps = op.Ints("steps");
  std::vector<cpu::PaddedAxis> axes;
  Layout inside = y.layout;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.shape()[axis];
    axes.push_back({size, {starts[axis]}, {y.shape()[axis] - size - starts[axis]}});
    inside = inside.Sliced(axis, starts[axis], size, steps[axis]);
  }
  const cpu::Padding padding = PaddingOf(axes, order, x.dtype);
  // Two passes are faster for short rows, and spare an input that is not dense its copy.
  constexpr int64_t kShortRow = 32;
  const bool only_at_ends = std::ranges::all_of(steps, [](int64_t step) { return step == 1; });
  const bool has_gaps = y.size() > x.size();
  if (!has_gaps || !only_at_ends || padding.row_length() < kShortRow || !x.layout.IsDense(order)) {
    if (has_gaps) plan.Fill(y, op.Get<double>("fill"));
    plan.Copy(x, y.View(inside));
    return;
  }
  plan.Call({x, plan.Constant(NDArray::Full({}, op.Get<double>("fill"), x.dtype))}, {y},
            [padding](const void* in, const void* fill, void* out) { padding(in, fill, out); });
}

// Whether each border is one pass over the axis. The decomposition takes longer ones.
bool HasShortBorders(const NodeView& op) {
  const auto& mode = op.Get<std::string>("mode");
  if (mode == "edge") return true;
  for (int axis = 0; axis < op.input().rank(); ++axis) {
    const int64_t most = op.input().dim(axis).value() - (mode == "reflect" ? 1 : 0);
    if (std::max(op.Ints("before")[axis], op.Ints("after")[axis]) > most) return false;
  }
  return true;
}

cpu::PaddedAxis WithCopies(const std::string& mode, int64_t size, int64_t before, int64_t after) {
  if (mode == "edge") return {size, {before, 0, 0}, {after, size - 1, 0}};
  if (mode == "wrap") return {size, {before, size - before, 1}, {after, 0, 1}};
  const int64_t skipped = mode == "reflect" ? 1 : 0;
  return {size, {before, before - 1 + skipped, -1}, {after, size - 1 - skipped, -1}};
}

void LowerPadWithCopies(PlanBuilder& plan, const NodeView& op) {
  const AxisOrder order = plan.Of(op.input()).layout.MemoryOrder();
  const Tensor x = DenseInput(plan, op, 0, order);
  std::vector<cpu::PaddedAxis> axes;
  axes.reserve(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    axes.push_back(WithCopies(op.Get<std::string>("mode"), x.shape()[axis], op.Ints("before")[axis],
                              op.Ints("after")[axis]));
  }
  plan.Call({x}, {plan.Define(op.output(), order)},
            [padding = PaddingOf(axes, order, x.dtype)](const void* in, void* out) {
              padding(in, nullptr, out);
            });
}

void LowerFold(PlanBuilder& plan, const NodeView& op) {
  const Tensor taps =
      plan.Dense(Converted(plan, plan.Of(op.input()), AtLeast(4, op.input().dtype())));
  const Tensor images = plan.New(taps.dtype, ToShape(op.output().shape()));
  const cpu::WindowGeometry geometry = GeometryOf(op, op.output());
  plan.Call({taps}, {images}, [geometry, dtype = taps.dtype](const void* in, void* out) {
    cpu::Fold(geometry, dtype, in, out);
  });
  BindConverted(plan, op.output(), images);
}

}  // namespace

KernelRules PaddingRules() {
  return {
      {ops::kPad, Always, LowerPad},
      {ops::kPadWithCopies, HasShortBorders, LowerPadWithCopies},
      {.op = ops::kFold, .accepts = Always, .lower = LowerFold, .widens = true},
  };
}

}  // namespace cotangent
