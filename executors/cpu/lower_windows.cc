// Convolution and pooling. They want the channels last in memory, and leave them there; the ops in
// between inherit that order, so a whole network runs in it after one copy of its input.

#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "cotangent/executors/cpu/anchor_step.h"
#include "cotangent/executors/cpu/array_operands.h"
#include "cotangent/executors/cpu/lower_products.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/cpu/packed_operand.h"
#include "cotangent/kernels/cpu/arrays/fold.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"
#include "cotangent/kernels/cpu/nn/convolution.h"
#include "cotangent/kernels/cpu/nn/convolution_weight_gradient.h"
#include "cotangent/kernels/cpu/nn/depthwise_convolution.h"
#include "cotangent/kernels/cpu/nn/pooling.h"
#include "cotangent/kernels/cpu/nn/winograd.h"
#include "cotangent/ops/quantization/narrow_products.h"

namespace cotangent {
namespace {

enum class Pass : uint8_t {
  kForward,         // y from (x, w).
  kInputGradient,   // dx from (dy, w).
  kWeightGradient,  // dw from (x, dy).
};

// The tensors are dense: images with their channels last, and weights in C order. Weights that are
// packed only once may be int8 or have 16 bits, as may both operands of a pointwise convolution.
struct ConvolutionNode {
  Pass pass;
  cpu::ConvolutionShape shape;
  Tensor first;
  Tensor second;
  Tensor result;

  bool is_transposed() const { return pass == Pass::kInputGradient; }
  bool is_product() const { return IsPointwise(shape) && IsFloat(second.dtype); }
};

// The elements of `weights` as `T`s, which are put in `storage` if they have to be converted.
template <typename T>
const T* Widened(const Tensor& weights, const void* elements, std::vector<T>& storage) {
  if (weights.dtype == DataTypeOf<T>()) return static_cast<const T*>(elements);
  storage.resize(weights.size());
  cpu::FindCastLoop(weights.dtype, DataTypeOf<T>())(elements, elements, elements, storage.data(),
                                                    weights.size());
  return storage.data();
}

template <typename T, typename FilterPacking>
PackedOperand<T, void> PackedFilters(const PlanBuilder& plan, const ConvolutionNode& node,
                                     const char* algorithm, const FilterPacking& packing) {
  const std::string name = Text(algorithm, node.is_transposed() ? " transposed" : "",
                                " convolution in ", node.shape.groups, " groups");
  Unpacking unpacking;
  if constexpr (requires { packing.Inverse(); }) {
    const auto unpack = [inverse = packing.Inverse()](const void* packed, int64_t, int64_t,
                                                      void* weights) {
      inverse(static_cast<const T*>(packed), static_cast<T*>(weights));
    };
    if (node.second.dtype == DataTypeOf<T>())
      unpacking = {1, node.second.size() * int64_t{sizeof(T)}, unpack};
  }
  return {plan,
          node.second,
          name,
          packing.size(),
          [packing, weights = node.second](const void* elements, T* packed) {
            std::vector<T> storage;
            packing(Widened(weights, elements, storage), packed);
          },
          unpacking};
}

// The step of a kernel that takes an image and packed filters.
template <typename T, typename Kernel>
void AddFiltering(PlanBuilder& plan, const ConvolutionNode& node, const char* algorithm,
                  const Kernel& kernel) {
  const PackedOperand<T, void> filters = PackedFilters<T>(plan, node, algorithm, kernel.packing());
  CallAnchor(plan, {node.first, filters.operand()},
             {node.result, plan.Scratch(filters.scratch_bytes())},
             [kernel, filters](const cpu::Epilogue& epilogue, const T* source, const void* weights,
                               T* result, T* scratch) {
               kernel.Run(source, filters.Get(weights, scratch), result, epilogue);
             });
}

template <typename T, typename Kernel>
void AddWeightGradient(PlanBuilder& plan, const ConvolutionNode& node, const Kernel& kernel) {
  plan.Call(
      {node.first, node.second}, {node.result, plan.Scratch(kernel.scratch_bytes())},
      [kernel](const T* x, const T* dy, T* dw, T* scratch) { kernel.Run(x, dy, dw, scratch); });
}

// A pointwise convolution is a product of matrices with a row for each pixel, or for each filter.
void LowerPointwise(PlanBuilder& plan, const ConvolutionNode& node) {
  const auto matrix = [](const Tensor& x, Order order) {
    const int64_t columns = x.shape()[1];
    const int64_t rows = x.size() / columns;
    return x.View(
        Layout::Dense(order == Order::kC ? Shape{rows, columns} : Shape{columns, rows}, order));
  };
  ProductTensors product = {matrix(node.first, Order::kC),
                            matrix(node.second, node.is_transposed() ? Order::kC : Order::kF),
                            std::nullopt, node.result};
  if (node.pass == Pass::kWeightGradient) product.a = std::exchange(product.b, product.a);
  AddProductStep(plan, product);
}

// With many filters to a channel, the microkernel is the faster for the two passes whose vectors
// then hold those filters.
bool IsDepthwise(const ConvolutionNode& node) {
  const auto& [geometry, filters, groups] = node.shape;
  if (groups == 1) return geometry.channels == 1 && filters == 1;
  return groups == geometry.channels && (filters < 16 * groups || node.is_transposed());
}

// A channel with several filters is repeated for each, and its gradient is the sum over those.
template <typename T>
void LowerDepthwise(PlanBuilder& plan, ConvolutionNode node) {
  cpu::WindowGeometry geometry = node.shape.geometry;
  const int64_t multiplier = node.shape.filters / geometry.channels;
  geometry.channels = node.shape.filters;
  if (multiplier > 1 && !node.is_transposed())
    node.first = plan.Dense(node.first.View({{node.first.size(), multiplier}, {1, 0}}));
  if (node.pass == Pass::kWeightGradient)
    return AddWeightGradient<T>(plan, node, cpu::DepthwiseWeightGradient<T>(geometry));
  const cpu::DepthwiseConvolution<T> kernel(geometry, node.is_transposed());
  if (multiplier == 1 || !node.is_transposed())
    return AddFiltering<T>(plan, node, "depthwise", kernel);

  const PackedOperand<T, void> filters =
      PackedFilters<T>(plan, node, "depthwise", kernel.packing());
  const int64_t size = node.result.size();
  plan.Call({node.first, node.second},
            {node.result, plan.New(node.result.dtype, {size, multiplier}),
             plan.Scratch(filters.scratch_bytes())},
            [=](const T* dy, const T* weights, T* dx, T* repeated, T* scratch) {
              kernel.Run(dy, filters.Get(weights, scratch), repeated);
              cpu::SumAdjacent(repeated, multiplier, size, dx);
            });
}

// Whether each group has as many filters as channels, and several groups fit in a vector. The
// microkernel would leave most of its lanes idle.
template <typename T>
bool HasNarrowGroups(const cpu::ConvolutionShape& shape) {
  const int64_t lanes = cpu::PanelGrid<T>(1).PitchOf(1);
  return shape.groups > 1 && shape.filters == shape.geometry.channels &&
         lanes % (2 * shape.filters / shape.groups) == 0;
}

// Returns false, and adds nothing, if the direct algorithm is the faster.
bool LowerByWinograd(PlanBuilder& plan, const ConvolutionNode& node) {
  if (node.result.dtype != DataType::kFloat32 || !cpu::WinogradPays(node.shape, false))
    return false;
  if (node.pass == Pass::kWeightGradient) {
    AddWeightGradient<float>(plan, node, cpu::WinogradWeightGradient(node.shape));
    return true;
  }
  const cpu::WinogradConvolution kernel(node.shape, node.is_transposed());
  const PackedOperand<float, void> filters =
      PackedFilters<float>(plan, node, "Winograd", kernel.packing());
  if (!cpu::WinogradPays(node.shape, !filters.is_packed_once())) return false;
  CallAnchor(
      plan, {node.first, node.second},
      {node.result, plan.Scratch(filters.scratch_bytes()), plan.Scratch(kernel.scratch_bytes())},
      [kernel, filters, stored = node.second](const cpu::Epilogue& epilogue, const float* source,
                                              const void* weights, float* result, float* packed,
                                              std::byte* scratch) {
        std::vector<float> storage;
        const auto widened = [&] { return Widened(stored, weights, storage); };
        kernel.Run(source, widened, filters.Get(weights, packed), result, scratch, epilogue);
      });
  return true;
}

template <typename T>
void LowerConvolutionOf(PlanBuilder& plan, const ConvolutionNode& node) {
  if (node.is_product()) return LowerPointwise(plan, node);
  if (IsDepthwise(node)) return LowerDepthwise<T>(plan, node);
  if (LowerByWinograd(plan, node)) return;
  if (node.pass == Pass::kWeightGradient)
    return AddWeightGradient<T>(plan, node, cpu::ConvolutionWeightGradient<T>(node.shape));
  if (HasNarrowGroups<T>(node.shape)) {
    const auto& [geometry, filters, groups] = node.shape;
    return AddFiltering<T>(
        plan, node, "groupwise",
        cpu::DepthwiseConvolution<T>(geometry, node.is_transposed(), filters / groups));
  }
  AddFiltering<T>(plan, node, "direct", cpu::Convolution<T>(node.shape, node.is_transposed()));
}

// A transposed convolution has a class of pixels for each phase of its strides. With very many
// phases and few channels, as in an inverse STFT, those products are too small to run well.
bool HasManyPhases(const cpu::ConvolutionShape& shape) {
  constexpr int64_t kManyPhases = 64;
  constexpr int64_t kFewChannels = 16;
  constexpr int64_t kMostTapsPerPhase = 16;  // This bounds the memory of `LowerByFolding`.
  const cpu::WindowGeometry& g = shape.geometry;
  const int64_t phases = ElementCount(g.strides);
  return shape.groups == 1 && g.image.size() <= 3 && g.channels < kFewChannels &&
         phases >= kManyPhases && ElementCount(g.window) / kMostTapsPerPhase <= phases;
}

// One product gives what every tap contributes at every position, and a fold adds those up.
void LowerByFolding(PlanBuilder& plan, const NodeView& op, const cpu::ConvolutionShape& shape) {
  const cpu::WindowGeometry& g = shape.geometry;
  const int64_t rows = g.channels * ElementCount(g.window);
  const int64_t positions = ElementCount(g.positions);
  const Tensor weights = DenseInput(plan, op, 1);
  const Tensor taps = plan.New(op.output().dtype(), {g.batch, rows, positions});
  AddProductStep(
      plan, {.a = weights.View({{g.batch, rows, shape.filters}, {0, 1, rows}}),
             .b = DenseInput(plan, op, 0).View(Layout::Dense({g.batch, shape.filters, positions})),
             .result = taps});
  plan.Call({taps}, {plan.Define(op.output())},
            [g, dtype = taps.dtype](const void* in, void* out) { cpu::Fold(g, dtype, in, out); });
}

Pass PassOf(const NodeView& op) {
  if (UnmixedOp(op) == ops::kConvolution) return Pass::kForward;
  return UnmixedOp(op) == ops::kConvolutionInputGrad ? Pass::kInputGradient : Pass::kWeightGradient;
}

void LowerConvolution(PlanBuilder& plan, const NodeView& op) {
  const Pass pass = PassOf(op);
  const bool gives_weights = pass == Pass::kWeightGradient;
  const cpu::ConvolutionShape shape = ConvolutionShapeOf(op);
  if (pass == Pass::kInputGradient && HasManyPhases(shape)) return LowerByFolding(plan, op, shape);
  const DataType dtype = op.output().dtype();
  const AxisOrder image = AxisLast(op.input().rank(), 1);
  const AxisOrder filters = AxesInOrder(op.input().rank());
  ConvolutionNode node = {pass, shape, DenseInput(plan, op, 0, image),
                          DenseInput(plan, op, 1, gives_weights ? image : filters),
                          plan.Define(op.output(), gives_weights ? filters : image)};
  if (!node.is_product()) {
    node.first = Converted(plan, node.first, dtype);
    if (gives_weights || !plan.Lasts(node.second))
      node.second = Converted(plan, node.second, dtype);
  }
  if (dtype == DataType::kFloat32) return LowerConvolutionOf<float>(plan, node);
  LowerConvolutionOf<double>(plan, node);
}

// The images before each pass and after the last: `x`, new ones, and `y`.
Tensors ImagesOf(PlanBuilder& plan, const std::vector<cpu::WindowGeometry>& passes, const Tensor& x,
                 const Tensor& y) {
  Tensors images = {x};
  for (const cpu::WindowGeometry& pass : passes | std::views::drop(1))
    images.push_back(plan.New(x.dtype, {pass.batch, pass.image[0], pass.channels}));
  images.push_back(y);
  return images;
}

template <typename T>
void AddPooling(PlanBuilder& plan, const cpu::Pooling<T>& pooling, const Tensor& x,
                const Tensor& y) {
  plan.Call({x}, {y}, [pooling](const T* image, T* pooled) { pooling.Forward(image, pooled); });
}

template <typename T>
void LowerPoolingOf(PlanBuilder& plan, const NodeView& op, cpu::PoolingKind kind) {
  const AxisOrder order = AxisLast(op.input().rank(), 1);
  const auto dense = [&](const SDVariable& value) { return plan.Dense(plan.Of(value), order); };
  const std::vector<cpu::WindowGeometry> passes = cpu::PoolingPasses(GeometryOf(op, op.input()));
  const auto pooling = [&](size_t pass) { return cpu::Pooling<T>(kind, passes[pass]); };
  const Tensor result = plan.Define(op.output(), order);
  if (!IsGradient(op)) {
    const Tensors images = ImagesOf(plan, passes, dense(op.input()), result);
    for (size_t i = 0; i < passes.size(); ++i)
      AddPooling(plan, pooling(i), images[i], images[i + 1]);
    return;
  }

  const GradientView gradient(op);
  const Tensors cotangents = ImagesOf(plan, passes, result, dense(gradient.cotangent(0)));
  Tensors images;
  if (kind == cpu::PoolingKind::kMax) {
    const Tensor x = dense(gradient.input(0));
    images = ImagesOf(plan, passes, x, dense(gradient.output(0)));
    for (size_t i = 0; i + 1 < passes.size(); ++i)
      AddPooling(plan, pooling(i), images[i], images[i + 1]);
  }
  for (size_t i = passes.size(); i-- > 0;) {
    const auto image = [&](size_t index) {
      return images.empty() ? plan.Scratch(0) : images[index];
    };
    plan.Call({image(i), image(i + 1), cotangents[i + 1]}, {cotangents[i]},
              [kernel = pooling(i)](const T* x, const T* y, const T* dy, T* dx) {
                kernel.Backward(x, y, dy, dx);
              });
  }
}

template <cpu::PoolingKind kKind>
void LowerPooling(PlanBuilder& plan, const NodeView& op) {
  if (IsFloat32(op)) return LowerPoolingOf<float>(plan, op, kKind);
  LowerPoolingOf<double>(plan, op, kKind);
}

}  // namespace

KernelRules WindowRules() {
  using enum cpu::PoolingKind;
  constexpr auto kEpilogue = KernelRule::Fusion::kEpilogue;
  return {
      {ops::kConvolution, IsFloat32Or64, LowerConvolution, kEpilogue},
      {ops::kConvolutionInputGrad, IsFloat32Or64, LowerConvolution, kEpilogue},
      {ops::kConvolutionWeightGrad, IsFloat32Or64, LowerConvolution},
      {ops::kMixedConvolution, GivesFloat32, LowerConvolution, kEpilogue},
      {.op = ops::kMaxPool, .accepts = IsFloat32Or64, .lower = LowerPooling<kMax>, .widens = true},
      {.op = ops::kMaxPoolGrad,
       .accepts = IsFloat32Or64,
       .lower = LowerPooling<kMax>,
       .widens = true},
      {.op = ops::kAveragePool,
       .accepts = IsFloat32Or64,
       .lower = LowerPooling<kAverage>,
       .widens = true},
      {.op = ops::kAveragePoolGrad,
       .accepts = IsFloat32Or64,
       .lower = LowerPooling<kAverage>,
       .widens = true},
  };
}

}  // namespace cotangent
