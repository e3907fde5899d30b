// Convolution, pooling and folding, all with the channels before the image in memory.

#include <algorithm>
#include <bit>
#include <climits>

#include "cotangent/core/message.h"
#include "cotangent/executors/cuda/context.h"
#include "cotangent/executors/cuda/lowering.h"
#include "cotangent/kernels/cuda/cudnn_convolution.h"
#include "cotangent/ops/rules/window_rules.h"

namespace cotangent::cuda {
namespace {

using Pass = ConvolutionPass;

constexpr const char* kWindows = "windows.cuh";
constexpr std::array kAxes = {&Sliding::depth, &Sliding::height, &Sliding::width};

Sliding SlidingOver(const NodeView& op, const SDVariable& image) {
  const Window window = Window::Of(op);
  const Dims sizes = SpatialShape(image);
  const Dims positions = window.Positions(sizes);
  constexpr WindowAxis kNone = {1, 1, 1, 1, 1, 0};
  Sliding sliding = {kNone, kNone, kNone};
  for (int i = 0; i < window.rank(); ++i) {
    sliding.*kAxes[3 - window.rank() + i] = {
        sizes[i].value(),          positions[i].value(),        window.size[i].value(),
        window.strides[i].value(), window.dilations[i].value(), window.before[i].value()};
  }
  return sliding;
}

// A thread for each element of the first result.
void AddOverImage(Builder& plan, const NodeView& op, const SDVariable& image, const char* kernel,
                  Tensors reads, const Tensors& writes) {
  plan.AddKernel(std::move(reads), writes, Instance(kWindows, kernel, image.dtype()),
                 plan.grids().Over(writes.front().size()), SlidingOver(op, image),
                 image.dim(0).value() * image.dim(1).value());
}

void LowerFold(Builder& plan, const NodeView& op) {
  AddOverImage(plan, op, op.output(), "Fold", {DenseInput(plan, op, 0)},
               {plan.Define(op.output())});
}

// A thread steps through a whole window, padding too, and numbers the taps in 32 bits.
void CheckPoolingWindow(const NodeView& op) {
  constexpr int64_t kMostOverhang = 1 << 16;
  const Window window = Window::Of(op);
  const Dims image = SpatialShape(op.input());
  double taps = 1;
  int64_t overhang = 0;
  for (int axis = 0; axis < window.rank(); ++axis) {
    taps *= static_cast<double>(window.size[axis].value());
    overhang = std::max(overhang, (window.Reach(axis) - image[axis]).value());
  }
  if (taps <= INT_MAX && overhang <= kMostOverhang) return;
  Fail(ErrorCode::kLimitExceeded, op.ir().Label(op.node()), ": the window ", Bracketed(window.size),
       " with the dilations ", Bracketed(window.dilations),
       " is too large for the GPU. It must have ", "under 2^31 taps, and be at most ",
       kMostOverhang, " longer than the image, which is ", Bracketed(image),
       ".\nUse a smaller window, or the CPU.");
}

void LowerAveragePool(Builder& plan, const NodeView& op) {
  CheckPoolingWindow(op);
  AddOverImage(plan, op, op.input(), IsGradient(op) ? "AveragePoolGradient" : "AveragePool",
               DenseValues(plan, {IsGradient(op) ? GradientView(op).cotangent() : op.input()}),
               {plan.Define(op.output())});
}

// Returns the tap that wins at each position.
Tensor AddMaxPool(Builder& plan, const NodeView& op, const Tensor& y) {
  CheckPoolingWindow(op);
  Tensor winners = plan.New(DataType::kInt32, y.shape());
  AddOverImage(plan, op, op.input(), "MaxPool", {DenseInput(plan, op, 0)}, {y, winners});
  return winners;
}

void LowerMaxPool(Builder& plan, const NodeView& op) {
  plan.Keep(op.output(), AddMaxPool(plan, op, plan.Define(op.output())));
}

void LowerMaxPoolGradient(Builder& plan, const NodeView& op) {
  const Tensor g = plan.Dense(plan.Of(GradientView(op).cotangent()));
  const std::optional<Tensor> kept = plan.KeptWith(GradientView(op).output());
  AddOverImage(plan, op, op.input(), "MaxPoolGradient",
               {kept ? *kept : AddMaxPool(plan, op, plan.New(g.dtype, g.shape())), g},
               {plan.Define(op.output())});
}

void AddOwnConvolution(Builder& plan, Pass pass, const ConvolutionShape& shape,
                       const Tensors& reads, const Tensor& result) {
  if (pass != Pass::kWeightGradient) {
    const char* kernel = pass == Pass::kForward ? "Convolution" : "ConvolutionInputGradient";
    return plan.AddKernel(reads, {result}, Instance(kWindows, kernel, result.dtype),
                          plan.grids().Over(result.size()), shape);
  }
  int64_t terms = shape.batch;
  for (const auto axis : kAxes) terms *= (shape.window.*axis).positions;
  AddReduction(plan,
               {Instance(kWindows, "ConvolutionWeightGradient", result.dtype),
                reads,
                {result},
                ToWords(shape)},
               {{result.size(), terms, 1}});
}

// cuDNN pads both sides alike, so an image that needs more at its far ends is enlarged first.
ConvolutionShape WithSymmetricPadding(ConvolutionShape shape) {
  for (const auto member : kAxes) {
    WindowAxis& axis = shape.window.*member;
    const int64_t span = (axis.positions - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
    if (!HasSymmetricPadding(axis)) axis.image = std::max(axis.image, span - 2 * axis.before);
  }
  return shape;
}

// New memory for the enlarged image, and the view of it that the original fills.
std::pair<Tensor, Tensor> Enlarged(Builder& plan, const Tensor& image, const Sliding& window) {
  Shape sizes = image.shape();
  for (int axis = 2; axis < image.rank(); ++axis) {
    sizes[axis] = (window.*kAxes[3 - image.rank() + axis]).image;
  }
  const Tensor whole = plan.New(image.dtype, sizes);
  return {whole, whole.View({image.shape(), whole.layout.strides})};
}

// A view, a feed or a row of a loop's sequence may start at any element, which shows only in a
// run. Such an operand goes through an aligned block of the arena.
void AddLibraryStep(Builder& plan, const LibraryConvolution& library, const Tensors& reads,
                    const Tensor& result) {
  std::vector<int64_t> bytes;
  for (const Tensor& x : {reads[0], reads[1], result}) bytes.push_back(x.size() * SizeOf(x.dtype));
  const auto is_aligned = [](const void* address) {
    return std::bit_cast<uint64_t>(address) % LibraryConvolution::kAlignment == 0;
  };
  plan.Call(reads, {result, plan.Scratch(library.workspace_bytes)},
            [=](void* first, void* second, void* y, void* workspace) {
              if (is_aligned(first) && is_aligned(second) && is_aligned(y)) {
                return library.run(first, second, y, workspace);
              }
              const Staging staging(bytes);
              const std::vector<void*>& aligned = staging.addresses();
              Stream::Current().Copy(aligned[0], first, bytes[0]);
              Stream::Current().Copy(aligned[1], second, bytes[1]);
              library.run(aligned[0], aligned[1], aligned[2], workspace);
              Stream::Current().Copy(y, aligned[2], bytes[2]);
            });
}

template <Pass kPass>
void LowerConvolution(Builder& plan, const NodeView& op) {
  const SDVariable x = kPass == Pass::kInputGradient ? op.output() : op.input(0);
  const SDVariable w = kPass == Pass::kWeightGradient ? op.output() : op.input(1);
  const int64_t groups = op.Get<int64_t>("groups");
  const ConvolutionShape shape = {SlidingOver(op, x), x.dim(0).value(), groups, w.dim(1).value(),
                                  w.dim(0).value() / groups};
  Tensors reads = DenseInputs(plan, op, {0, 1});
  Tensor result = plan.Define(op.output());
  if (HasEmptyArray(op)) return plan.Fill(result, 0);

  const ConvolutionShape even = WithSymmetricPadding(shape);
  const std::optional<LibraryConvolution> library =
      MakeLibraryConvolution(kPass, x.dtype(), even, plan.settings());
  if (!library) {
    LogIfVerbose(op.ir().Label(op.node()), " is declined by cuDNN");
    return AddOwnConvolution(plan, kPass, shape, reads, result);
  }
  if (ToWords(even) != ToWords(shape)) {
    Tensor& image = kPass == Pass::kInputGradient ? result : reads[0];
    const auto [whole, part] = Enlarged(plan, image, even.window);
    if (kPass == Pass::kInputGradient) {
      plan.Bind(op.output(), part);
    } else {
      plan.Fill(whole, 0);
      plan.Copy(image, part);
    }
    image = whole;
  }
  AddLibraryStep(plan, *library, reads, result);
}

}  // namespace

KernelRules WindowRules() {
  return {
      Rule(ops::kFold, Always, LowerFold),
      Rule(ops::kConvolution, Always, LowerConvolution<Pass::kForward>),
      Rule(ops::kConvolutionInputGrad, Always, LowerConvolution<Pass::kInputGradient>),
      Rule(ops::kConvolutionWeightGrad, Always, LowerConvolution<Pass::kWeightGradient>),
      Rule(ops::kMaxPool, Always, LowerMaxPool),
      Rule(ops::kMaxPoolGrad, Always, LowerMaxPoolGradient),
      Rule(ops::kAveragePool, Always, LowerAveragePool),
      Rule(ops::kAveragePoolGrad, Always, LowerAveragePool),
  };
}

}  // namespace cotangent::cuda
