// Resizing, and sampling at computed points.

#include <algorithm>
#include <utility>
#include <vector>

#include "cotangent/executors/cpu/array_operands.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/arrays/resampling.h"
#include "cotangent/kernels/cpu/arrays/sampling.h"
#include "cotangent/ops/image/resize_taps.h"
#include "cotangent/ops/indexing/index_ops.h"

namespace cotangent {
namespace {

// For the i-th of the node's axes. The adjoint has the terms of the resize, the other way round.
cpu::Resampling PrepareResize(const NodeView& op, size_t i, cpu::ResamplingProblem problem) {
  const bool adjoint = op.Is(ops::kResizeAdjoint);
  const ResizeTaps taps = adjoint ? TapsOf(op, i, problem.new_size, problem.old_size)
                                  : TapsOf(op, i, problem.old_size, problem.new_size);
  const std::vector<int64_t> positions = taps.positions.ToVector<int64_t>();
  const std::vector<double> weights = taps.weights.ToVector<double>();
  std::vector<cpu::ResamplingTerm> terms;
  for (int64_t pixel = 0, pixels = taps.positions.dim(1); pixel < pixels; ++pixel) {
    for (int64_t tap = pixel; tap < std::ssize(positions); tap += pixels) {
      cpu::ResamplingTerm& term = terms.emplace_back(pixel, positions[tap], weights[tap]);
      if (adjoint) std::swap(term.to, term.from);
    }
  }
  problem.copies = !adjoint && taps.positions.dim(0) == 1;
  return cpu::PrepareResampling(problem, std::move(terms));
}

// The decomposition takes vast axes, since it refuses an impossible size in the node's name.
bool HasTablesOfModestSize(const NodeView& op) {
  constexpr int64_t kMostPixels = int64_t{1} << 31;
  return IsFloat32Or64(op) && std::ranges::all_of(op.Ints("axes"), [&](int64_t axis) {
           return std::max(op.input().dim(axis).value(), op.output().dim(axis).value()) <
                  kMostPixels;
         });
}

// One pass for each axis. Those that shrink go first, and the innermost, whose pass is the dearest,
// is done where the array is smallest.
void LowerResize(PlanBuilder& plan, const NodeView& op) {
  const AxisOrder order = plan.Of(op.input()).layout.MemoryOrder();
  Tensor x = DenseInput(plan, op, 0, order);
  const Shape sizes = ToShape(op.output().shape());
  Shape axes = op.Ints("axes");
  for (int64_t& axis : axes) axis = NormalizeAxis(axis, x.rank());
  const auto depth = [&](int64_t axis) { return std::ranges::find(order, axis) - order.begin(); };
  Shape passes = axes;
  std::ranges::sort(passes, {}, [&](int64_t axis) {
    return sizes[axis] <= x.shape()[axis] ? depth(axis) : 2 * int64_t{x.rank()} - depth(axis);
  });

  for (const int64_t axis : passes) {
    const Shape stored = x.layout.Permuted(order).shape;
    const cpu::ResamplingProblem problem = {x.dtype, CountOf(stored, 0, depth(axis)),
                                            x.shape()[axis], sizes[axis],
                                            CountOf(stored, depth(axis) + 1, stored.size())};
    const auto prepare = [op, i = std::ranges::find(axes, axis) - axes.begin(), problem] {
      cpu::Resampling kernel;
      Labelled(op.ir().Label(op.node()), [&] { kernel = PrepareResize(op, i, problem); });
      return kernel;
    };
    Shape shape = x.shape();
    shape[axis] = sizes[axis];
    const Tensor y = plan.New(x.dtype, shape, order);
    // A pixel has about four taps, and a tap is held in several forms while the table is built.
    constexpr int64_t kBytesPerPixel = 256;
    const int64_t pixels = std::max(problem.old_size, problem.new_size);
    plan.Call({x}, {y}, WithTables(kBytesPerPixel * pixels, std::function(prepare)));
    x = y;
  }
  plan.Bind(op.output(), x);
}

AxisOrder ChannelsLast() { return AxisLast(3, 1); }

// The first three inputs of the gradient are those of the op itself.
template <typename Kernel>
void AddSamplingStep(PlanBuilder& plan, const NodeView& op, Kernel kernel, const Tensor& first,
                     const Tensor& second, const Tensor& result) {
  const Shape images = ToShape(op.input(0).shape());
  const Tensor indices = plan.Dense(plan.Of(op.input(1)));
  const cpu::SamplingProblem problem = {.dtype = result.dtype,
                                        .batch = images[0],
                                        .channels = images[1],
                                        .pixels = images[2],
                                        .points = indices.shape()[2],
                                        .taps = indices.shape()[0]};
  plan.Call({first, indices, second}, {result},
            [kernel, problem, label = op.ir().Label(op.node())](const void* a, const int64_t* at,
                                                                const void* b, void* out) {
              Labelled(label, [&] { kernel(problem, a, at, b, out); });
            });
}

void LowerWeightedGather(PlanBuilder& plan, const NodeView& op) {
  const Tensor weights = DenseInput(plan, op, 2);
  const Tensor planes = plan.Of(op.input());
  const int64_t taps_of_an_image = weights.size() / planes.shape()[0];
  if (planes.layout.IsDense() && 3 * taps_of_an_image <= planes.shape()[2])
    return AddSamplingStep(plan, op, cpu::SamplePlanes, planes, weights, plan.Define(op.output()));
  const Tensor images = DenseInput(plan, op, 0, ChannelsLast());
  AddSamplingStep(plan, op, cpu::Sample, images, weights, plan.Define(op.output(), ChannelsLast()));
}

void LowerWeightedGatherGradient(PlanBuilder& plan, const NodeView& op) {
  const GradientView view(op);
  const Tensor cotangents = plan.Dense(plan.Of(view.cotangent()), ChannelsLast());
  if (plan.cluster().IsOutput(view.gradient(0).id())) {
    const Tensor gradient = plan.Define(view.gradient(0), ChannelsLast());
    plan.Fill(gradient, 0);
    AddSamplingStep(plan, op, cpu::AddImageGradient, cotangents, plan.Dense(plan.Of(view.input(2))),
                    gradient);
  }
  if (plan.cluster().IsOutput(view.gradient(2).id())) {
    const Tensor images = plan.Dense(plan.Of(view.input(0)), ChannelsLast());
    AddSamplingStep(plan, op, cpu::WeightGradient, cotangents, images,
                    plan.Define(view.gradient(2)));
  }
}

}  // namespace

KernelRules SamplingRules() {
  KernelRules rules = {{ops::kResize, HasTablesOfModestSize, LowerResize},
                       {ops::kResizeAdjoint, HasTablesOfModestSize, LowerResize},
                       {ops::kWeightedGather, IsFloat32Or64, LowerWeightedGather},
                       {ops::kWeightedGatherGrad, IsFloat32Or64, LowerWeightedGatherGradient}};
  for (KernelRule& rule : rules) rule.widens = true;
  return rules;
}

}  // namespace cotangent
