// Convolution and pooling. They want the channels last in memory, and leave
// them there; the ops in between inherit that order, so a whole network runs in it after one copy
// of its input.

#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/nn/pooling.h"
#include "cotangent/kernels/cpu/onednn.h"
#include "cotangent/ops/rules/window_rules.h"

namespace cotangent {
namespace {

using Pass = cpu::ConvolutionPass;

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

void LowerConvolution(PlanBuilder& plan, const NodeView& op, Pass pass) {
  const bool gives_weights = pass == Pass::kWeightGradient;
  const SDVariable x = pass == Pass::kInputGradient ? op.output() : op.input(0);
  const SDVariable w = gives_weights ? op.output() : op.input(1);
  const std::optional<cpu::VendorKernel> kernel =
      cpu::MakeConvolution(pass, GeometryOf(op, x), w.dim(0).value(), op.Get<int64_t>("groups"));
  if (!kernel) return LowerToReference(plan, op);

  const AxisOrder image = AxisLast(x.rank(), 1);
  const AxisOrder filters = AxesInOrder(x.rank());
  plan.Call(
      {DenseInput(plan, op, 0, image), DenseInput(plan, op, 1, gives_weights ? image : filters)},
      {plan.Define(op.output(), gives_weights ? filters : image),
       plan.Scratch(kernel->scratch_bytes)},
      kernel->run);
}

Lowering Convolution(Pass pass) {
  return {IsFloat32,
          [pass](PlanBuilder& plan, const NodeView& op) { LowerConvolution(plan, op, pass); }};
}

Lowering Pool(cpu::Pooling::Kind kind) {
  return {IsFloat32, [kind](PlanBuilder& plan, const NodeView& op) {
            const AxisOrder order = AxisLast(op.input().rank(), 1);
            const cpu::Pooling pooling(kind, GeometryOf(op, op.input()));
            const Tensor x = DenseInput(plan, op, 0, order);
            const Tensor result = plan.Define(op.output(), order);
            if (!op.descriptor().backward_of) {
              plan.Call({x}, {result},
                        [pooling](const float* in, float* out) { pooling.Forward(in, out); });
              return;
            }
            plan.Call({x, DenseInput(plan, op, 1, order), DenseInput(plan, op, 2, order)}, {result},
                      [pooling](const float* in, const float* out, const float* g, float* dx) {
                        pooling.Backward(in, out, g, dx);
                      });
          }};
}

}  // namespace

Lowerings WindowLowerings() {
  return {
      {"convolution", Convolution(Pass::kForward)},
      {"convolution_input_grad", Convolution(Pass::kInputGradient)},
      {"convolution_weight_grad", Convolution(Pass::kWeightGradient)},
      {"max_pool", Pool(cpu::Pooling::Kind::kMax)},
      {"max_pool_grad", Pool(cpu::Pooling::Kind::kMax)},
      {"average_pool", Pool(cpu::Pooling::Kind::kAverage)},
      {"average_pool_grad", Pool(cpu::Pooling::Kind::kAverage)},
  };
}

}  // namespace cotangent
