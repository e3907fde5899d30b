// What the lowerings of array ops share. Internal.

#ifndef COTANGENT_EXECUTORS_CPU_ARRAY_OPERANDS_H_
#define COTANGENT_EXECUTORS_CPU_ARRAY_OPERANDS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/executors/runtime/run_meter.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/kernels/cpu/nn/convolution.h"

namespace cotangent {

// The type of the same family, with at least that many bytes. It holds every value of `dtype`.
DataType AtLeast(int64_t bytes, DataType dtype);

// The tensor in another type. It keeps its memory order, and what is broadcast stays so.
Tensor Converted(PlanBuilder& plan, const Tensor& tensor, DataType dtype);

// Binds a value to a tensor that holds it in a wider type, or with other axes of size 1.
void BindConverted(PlanBuilder& plan, const SDVariable& value, const Tensor& tensor);

// The lines of a tensor along some of its axes. Once it is dense in `order`, they are the middle
// axis of an array [outer, length, inner].
struct Lines {
  AxisOrder order;
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

// Keeps the tensor's memory order if the axes are adjacent in it.
Lines LinesAlong(const Tensor& tensor, const Shape& axes);

// The shape with size 1 along those axes.
Shape Collapsed(Shape shape, const Shape& axes);

// The window that an op has for its attributes, over the images `x`.
cpu::WindowGeometry GeometryOf(const NodeView& op, const SDVariable& x);

// For a convolution or either of its adjoints.
cpu::ConvolutionShape ConvolutionShapeOf(const NodeView& op);

// Whether each pixel of the result depends on the same pixel of the image alone.
bool IsPointwise(const cpu::ConvolutionShape& shape);

// A kernel with tables of about that many bytes, which count against each run's limit. They are
// built in the first run that has room for them and for the plan's arrays.
template <typename... Operands>
std::function<void(Operands...)> WithTables(
    int64_t bytes, std::function<std::function<void(Operands...)>()> prepare) {
  struct Shared {
    std::mutex mutex;
    std::function<void(Operands...)> kernel;
  };
  return [bytes, prepare = std::move(prepare),
          shared = std::make_shared<Shared>()](Operands... operands) {
    const RunMeter::Memory metered(bytes);
    if (const std::scoped_lock lock(shared->mutex); !shared->kernel) shared->kernel = prepare();
    shared->kernel(operands...);
  };
}

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_ARRAY_OPERANDS_H_
