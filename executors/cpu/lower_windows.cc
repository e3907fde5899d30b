// Convolution and pooling. They want the channels last in memory, and leave them there; the ops in
// between inherit that order, so a whole network runs in it after one copy of its input.

#include <memory>
#include <mutex>
#include <optional>

#include "cotangent/core/message.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/runtime/run_meter.h"
#include "cotangent/kernels/cpu/nn/convolution.h"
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

// The operands are dense: images with their channels last, and weights in C order.
struct ConvolutionNode {
  cpu::WindowGeometry geometry;
  int64_t filters;
  Tensors reads;
  Tensor result;
};

void LowerOverTaps(PlanBuilder& plan, const ConvolutionNode& node, bool transposed) {
  const auto kernel = std::make_shared<cpu::Convolution>(node.geometry, node.filters, transposed);
  const cpu::FilterPacking filters = kernel->packing();
  const std::shared_ptr<PackedCopy> packed = plan.Packed(
      node.reads[1],
      {Text(transposed ? "transposed " : "", "convolution in panels of ",
            cpu::PanelGrid<float>(1).width()),
       filters.floats() * SizeOf(DataType::kFloat32), [filters](const void* weights, void* to) {
         filters(static_cast<const float*>(weights), static_cast<float*>(to));
       }});
  plan.Call(node.reads, {node.result, plan.Scratch(packed ? 0 : filters.floats() * sizeof(float))},
            [=](const float* source, const float* weights, float* result, float* scratch) {
              if (!packed) filters(weights, scratch);
              kernel->Run(source,
                          packed ? static_cast<const float*>(packed->Get(weights)) : scratch,
                          result);
            });
}

void LowerOverPositions(PlanBuilder& plan, const ConvolutionNode& node) {
  const auto kernel = std::make_shared<cpu::ConvolutionWeightGradient>(node.geometry, node.filters);
  plan.Call(node.reads, {node.result, plan.Scratch(kernel->scratch_bytes())},
            [kernel](const float* x, const float* dy, float* dw, float* scratch) {
              kernel->Run(x, dy, dw, scratch);
            });
}

void LowerConvolution(PlanBuilder& plan, const NodeView& op, Pass pass) {
  const bool gives_weights = pass == Pass::kWeightGradient;
  const SDVariable x = pass == Pass::kInputGradient ? op.output() : op.input(0);
  const SDVariable w = gives_weights ? op.output() : op.input(1);
  const cpu::WindowGeometry geometry = GeometryOf(op, x);
  const int64_t groups = op.Get<int64_t>("groups");
  std::optional<cpu::VendorKernel> grouped;
  if (groups > 1) {
    grouped = cpu::MakeConvolution(pass, geometry, w.dim(0).value(), groups);
    if (!grouped) return LowerToReference(plan, op);
  }

  const AxisOrder image = AxisLast(x.rank(), 1);
  const AxisOrder filters = AxesInOrder(x.rank());
  const ConvolutionNode node = {
      geometry,
      w.dim(0).value(),
      {DenseInput(plan, op, 0, image), DenseInput(plan, op, 1, gives_weights ? image : filters)},
      plan.Define(op.output(), gives_weights ? filters : image)};
  if (grouped) {
    plan.Call(node.reads, {node.result, plan.Scratch(grouped->scratch_bytes)}, grouped->run);
  } else if (gives_weights) {
    LowerOverPositions(plan, node);
  } else {
    LowerOverTaps(plan, node, pass == Pass::kInputGradient);
  }
}

KernelRule Convolution(OpHandle handle, Pass pass) {
  return {handle, IsFloat32,
          [pass](PlanBuilder& plan, const NodeView& op) { LowerConvolution(plan, op, pass); }};
}

// A small graph can ask for a huge table of taps. So it is made by the first run and not with the
// plan, and counts as memory of every run.
class MeteredPooling {
 public:
  MeteredPooling(cpu::Pooling::Kind kind, const cpu::WindowGeometry& geometry)
      : kind_(kind), geometry_(geometry), table_bytes_(cpu::Pooling::TableBytes(geometry)) {}

  // Throws if the current run has no room for the table.
  const cpu::Pooling& Get() {
    const RunMeter::Memory metered(table_bytes_);
    const std::scoped_lock lock(mutex_);
    if (!pooling_) pooling_.emplace(kind_, geometry_);
    return *pooling_;
  }

 private:
  cpu::Pooling::Kind kind_;
  cpu::WindowGeometry geometry_;
  int64_t table_bytes_;
  std::mutex mutex_;
  std::optional<cpu::Pooling> pooling_;
};

void LowerPool(PlanBuilder& plan, const NodeView& op, cpu::Pooling::Kind kind) {
  const AxisOrder order = AxisLast(op.input().rank(), 1);
  const auto pooling = std::make_shared<MeteredPooling>(kind, GeometryOf(op, op.input()));
  const Tensor x = DenseInput(plan, op, 0, order);
  const Tensor result = plan.Define(op.output(), order);
  if (!IsGradient(op)) {
    return plan.Call({x}, {result},
                     [pooling](const float* in, float* out) { pooling->Get().Forward(in, out); });
  }
  plan.Call({x, DenseInput(plan, op, 1, order), DenseInput(plan, op, 2, order)}, {result},
            [pooling](const float* in, const float* out, const float* g, float* dx) {
              pooling->Get().Backward(in, out, g, dx);
            });
}

KernelRule Pool(OpHandle handle, cpu::Pooling::Kind kind) {
  return {handle, IsFloat32,
          [kind](PlanBuilder& plan, const NodeView& op) { LowerPool(plan, op, kind); }};
}

}  // namespace

KernelRules WindowRules() {
  return {
      Convolution(ops::kConvolution, Pass::kForward),
      Convolution(ops::kConvolutionInputGrad, Pass::kInputGradient),
      Convolution(ops::kConvolutionWeightGrad, Pass::kWeightGradient),
      Pool(ops::kMaxPool, cpu::Pooling::Kind::kMax),
      Pool(ops::kMaxPoolGrad, cpu::Pooling::Kind::kMax),
      Pool(ops::kAveragePool, cpu::Pooling::Kind::kAverage),
      Pool(ops::kAveragePoolGrad, cpu::Pooling::Kind::kAverage),
  };
}

}  // namespace cotangent
