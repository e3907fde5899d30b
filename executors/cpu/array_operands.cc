#include "cotangent/executors/cpu/array_operands.h"

#include <algorithm>
#include <cstddef>

#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/convert.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"
#include "cotangent/ops/quantization/narrow_products.h"
#include "cotangent/ops/rules/window_rules.h"

namespace cotangent {

DataType AtLeast(int64_t bytes, DataType dtype) {
  using enum DataType;
  if (SizeOf(dtype) >= bytes) return dtype;
  if (IsFloat(dtype)) return bytes > 4 ? kFloat64 : kFloat32;
  return bytes > 4 ? kInt64 : kInt32;
}

Tensor Converted(PlanBuilder& plan, const Tensor& tensor, DataType dtype) {
  if (tensor.dtype == dtype) return tensor;
  Layout distinct = tensor.layout;
  for (int axis = 0; axis < distinct.rank(); ++axis) {
    if (distinct.strides[axis] == 0) distinct.shape[axis] = 1;
  }
  const AxisOrder order = distinct.MemoryOrder();
  const Tensor dense = plan.Dense(tensor.View(distinct), order);
  const Tensor converted = plan.New(dtype, dense.shape(), order);
  plan.Call({dense}, {converted},
            [from = dense.dtype, dtype, loop = cpu::FindCastLoop(dense.dtype, dtype),
             count = dense.size()](const std::byte* x, std::byte* y) {
              ParallelFor(count, 1, [&](Share share) {
                const std::byte* const first = x + share.begin * SizeOf(from);
                std::byte* const to = y + share.begin * SizeOf(dtype);
                if (loop) return loop(first, first, first, to, share.end - share.begin);
                Convert(first, from, to, dtype, share.end - share.begin);
              });
            });
  return converted.View(converted.layout.BroadcastTo(tensor.shape()));
}

void BindConverted(PlanBuilder& plan, const SDVariable& value, const Tensor& tensor) {
  const Tensor converted = Converted(plan, tensor, value.dtype());
  plan.Bind(value, converted.View(*converted.layout.Reshaped(ToShape(value.shape()))));
}

Shape Collapsed(Shape shape, const Shape& axes) {
  for (const int64_t axis : axes) shape[NormalizeAxis(axis, std::ssize(shape))] = 1;
  return shape;
}

cpu::WindowGeometry GeometryOf(const NodeView& op, const SDVariable& x) {
  const Window window = Window::Of(op);
  const Dims image = SpatialShape(x);
  return {x.dim(0).value(),
          x.dim(1).value(),
          ToShape(image),
          ToShape(window.Positions(image)),
          ToShape(window.size),
          ToShape(window.strides),
          ToShape(window.dilations),
          ToShape(window.before),
          ToShape(window.after)};
}

cpu::ConvolutionShape ConvolutionShapeOf(const NodeView& op) {
  const SDVariable x = UnmixedOp(op) == ops::kConvolutionInputGrad ? op.output() : op.input(0);
  const SDVariable w = UnmixedOp(op) == ops::kConvolutionWeightGrad ? op.output() : op.input(1);
  return {GeometryOf(op, x), w.dim(0).value(), op.Get<int64_t>("groups")};
}

bool IsPointwise(const cpu::ConvolutionShape& shape) {
  const cpu::WindowGeometry& g = shape.geometry;
  const Shape ones(g.image.size(), 1);
  return shape.groups == 1 && g.window == ones && g.strides == ones && g.positions == g.image &&
         g.before == Shape(g.image.size(), 0);
}

Lines LinesAlong(const Tensor& tensor, const Shape& axes) {
  const Shape& shape = tensor.shape();
  const Shape kept = Collapsed(shape, axes);
  const auto is_kept = [&](int64_t axis) { return kept[axis] == shape[axis]; };
  Lines lines = {tensor.layout.MemoryOrder()};
  for (const int64_t axis : lines.order) {
    if (is_kept(axis)) {
      (lines.length == 1 ? lines.outer : lines.inner) *= shape[axis];
    } else if (lines.inner == 1) {
      lines.length *= shape[axis];
    } else {
      AxisOrder order = lines.order;
      std::ranges::stable_partition(order, is_kept);
      return {order, ElementCount(kept), tensor.size() / ElementCount(kept)};
    }
  }
  return lines;
}

}  // namespace cotangent
