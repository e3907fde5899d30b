// Softmax and its relatives, the norms, and rotary embeddings.
//
// Each kernel takes its operand in the memory order that it already has, if it can, and gives its
// result the same order.

#include <algorithm>
#include <array>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/executors/cpu/anchor_step.h"
#include "cotangent/executors/cpu/array_operands.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/nn/normalization.h"
#include "cotangent/kernels/cpu/nn/rotary.h"
#include "cotangent/kernels/cpu/nn/softmax.h"

namespace cotangent {
namespace {

using In = const void*;
using Out = void*;

// A memory order in which the lines along some axes are evenly strided.
struct Arrangement {
  AxisOrder order;
  cpu::Lines lines;
};

// `axes` are in ascending order, and count from the start.
Arrangement ArrangeLines(const Tensor& x, const Shape& axes) {
  const auto is_along = [&](int64_t axis) { return std::ranges::count(axes, axis) > 0; };
  const auto matters = [&](int64_t axis) { return is_along(axis) && x.shape()[axis] > 1; };
  AxisOrder order = x.layout.MemoryOrder();
  // The axes gather at the place of the innermost of them. If they are adjacent and in order
  // already, that moves no element.
  const auto after = std::ranges::find_if(order.rbegin(), order.rend(), matters).base();
  Arrangement arranged = {.lines = {x.dtype, 1, 1, 1}};
  const auto append = [&](auto first, auto last, int64_t& count, bool along) {
    for (; first != last; ++first) {
      if (is_along(*first) != along) continue;
      arranged.order.push_back(*first);
      count *= x.shape()[*first];
    }
  };
  append(order.begin(), after, arranged.lines.outer, false);
  append(axes.begin(), axes.end(), arranged.lines.length, true);
  append(after, order.end(), arranged.lines.inner, false);

  // Vectors across a few long lines would be mostly empty, so a transposing copy does better.
  constexpr int64_t kFewLines = 12;
  constexpr int64_t kLongLine = 32;
  cpu::Lines& lines = arranged.lines;
  if (lines.inner < kFewLines && lines.length >= kLongLine) {
    std::ranges::stable_partition(arranged.order, std::not_fn(is_along));
    lines.outer *= std::exchange(lines.inner, 1);
  }
  return arranged;
}

// The order that an array has if it lacks those axes.
AxisOrder WithoutAxes(const AxisOrder& order, const Shape& axes) {
  AxisOrder rest;
  for (const int64_t axis : order) {
    const auto next = std::ranges::lower_bound(axes, axis);
    if (next == axes.end() || *next != axis) rest.push_back(axis - (next - axes.begin()));
  }
  return rest;
}

Tensor DenseIn(PlanBuilder& plan, const SDVariable& x, const AxisOrder& order) {
  return plan.Dense(plan.Of(x), order);
}

// Whether an output of a forward op has been rounded to 16 bits on its way to the gradient, which
// then has to compute it again.
bool WasRounded(const SDVariable& output) { return output.op() == ops::kCast; }

void LowerSoftmax(PlanBuilder& plan, const NodeView& op) {
  const bool logarithmic = op.IsOneOf({ops::kLogSoftmax, ops::kLogSoftmaxGrad});
  const int64_t axis = NormalizeAxis(op.Get<int64_t>("axis"), op.input().rank());
  const auto [order, lines] = ArrangeLines(plan.Of(op.input()), {axis});
  const auto forward = [&](const Tensor& y) {
    plan.Call({DenseIn(plan, op.input(), order)}, {y},
              [lines, kernel = logarithmic ? cpu::LogSoftmax : cpu::Softmax](In x, Out out) {
                kernel(lines, x, out);
              });
    return y;
  };
  const Tensor result = plan.Define(op.output(), order);
  if (!IsGradient(op)) {
    forward(result);
    return;
  }
  const GradientView view(op);
  const Tensor y = WasRounded(view.output()) ? forward(plan.New(lines.dtype, result.shape(), order))
                                             : DenseIn(plan, view.output(), order);
  plan.Call({y, DenseIn(plan, view.cotangent(), order)}, {result},
            [lines, kernel = logarithmic ? cpu::LogSoftmaxGradient : cpu::SoftmaxGradient](
                In output, In g, Out dx) { kernel(lines, output, g, dx); });
}

void LowerLogSumExp(PlanBuilder& plan, const NodeView& op) {
  Shape axes = op.Ints("axes");
  for (int64_t& axis : axes) axis = NormalizeAxis(axis, op.input().rank());
  std::ranges::sort(axes);
  const auto [order, lines] = ArrangeLines(plan.Of(op.input()), axes);
  const AxisOrder reduced_order = op.Get<bool>("keep_dims") ? order : WithoutAxes(order, axes);
  const Tensor x = DenseIn(plan, op.input(), order);
  if (!IsGradient(op)) {
    return plan.Call({x}, {plan.Define(op.output(), reduced_order)},
                     [lines](In in, Out y) { cpu::LogSumExp(lines, in, y); });
  }
  plan.Call({x, DenseIn(plan, GradientView(op).cotangent(), reduced_order)},
            {plan.Define(op.output(), order)},
            [lines](In in, In g, Out dx) { cpu::LogSumExpGradient(lines, in, g, dx); });
}

Tensor LabelsOf(PlanBuilder& plan, const NodeView& op) {
  return plan.Dense(Converted(plan, plan.Of(op.input(1)), DataType::kInt64));
}

void CheckLabels(PlanBuilder& plan, const NodeView& op) {
  const Tensor labels = LabelsOf(plan, op);
  plan.Call({labels}, {},
            [name = op.ir().Label(op.node()), ignored = op.Ints("ignored_labels"),
             count = labels.size(), classes = op.input().dim(-1).value()](const int64_t* wanted) {
              Labelled(name, [&] { cpu::Labels{wanted, ignored}.Check(count, classes); });
            });
}

void LowerCrossEntropy(PlanBuilder& plan, const NodeView& op) {
  const int64_t classes = op.input().rank() - 1;
  Arrangement arranged = ArrangeLines(plan.Of(op.input()), {classes});
  // The examples stay in C order, as their labels are.
  if (!std::ranges::is_sorted(WithoutAxes(arranged.order, {classes}))) {
    arranged = ArrangeLines(plan.Dense(plan.Of(op.input())), {classes});
  }
  const cpu::Lines lines = arranged.lines;
  const Shape ignored = op.Ints("ignored_labels");
  const Tensor logits = DenseIn(plan, op.input(), arranged.order);
  const Tensor labels = LabelsOf(plan, op);
  if (!IsGradient(op)) {
    return plan.Call({logits, labels}, {plan.Define(op.output())},
                     [=](In x, const int64_t* wanted, Out losses) {
                       cpu::CrossEntropy(lines, x, {wanted, ignored}, losses);
                     });
  }
  plan.Call({logits, labels, plan.Dense(plan.Of(GradientView(op).cotangent()))},
            {plan.Define(op.output(), arranged.order)},
            [=](In x, const int64_t* wanted, In g, Out dx) {
              cpu::CrossEntropyGradient(lines, x, {wanted, ignored}, g, dx);
            });
}

// Layer norm and RMS norm.
void LowerLayerNorm(PlanBuilder& plan, const NodeView& op) {
  const bool centred = op.IsOneOf({ops::kLayerNorm, ops::kLayerNormGrad});
  Shape features = AxesInOrder(op.input().rank());
  features.erase(features.begin(), features.end() - op.input(1).rank());
  const auto [order, lines] = ArrangeLines(plan.Of(op.input()), features);
  const cpu::LayerNormProblem p = {lines, op.Get<double>("epsilon"), centred};
  const Tensor input = DenseIn(plan, op.input(), order);
  const Tensor weight = DenseInput(plan, op, 1);
  const Tensor result = plan.Define(op.output(), order);
  if (!IsGradient(op)) {
    return plan.Call(
        {input, weight, centred ? DenseInput(plan, op, 2) : weight}, {result},
        [p](In x, In scale, In bias, Out y) { cpu::LayerNorm(p, {x, scale, bias, y}); });
  }
  const GradientView view(op);
  const Tensors reads = {input, weight, DenseIn(plan, view.cotangent(), order)};
  const auto is_read = [&](const SDVariable& x) { return plan.cluster().IsOutput(x.id()); };
  if (std::ranges::none_of(Part(op.outputs(), 1), is_read)) {
    return plan.Call(reads, {result}, [p](In x, In scale, In g, Out dx) {
      cpu::LayerNormGradient(p, {x, scale, g, dx}, nullptr);
    });
  }
  plan.Call(reads,
            {result, plan.Define(view.gradient(1)),
             centred ? plan.Define(view.gradient(2)) : plan.Scratch(0),
             plan.Scratch(p.gradient_scratch_bytes())},
            [p](In x, In scale, In g, Out dx, Out dscale, Out dbias, void* scratch) {
              cpu::LayerNormGradient(p, {x, scale, g, dx, dscale, dbias}, scratch);
            });
}

// The problem of a batch, group or instance norm, and the memory order that it assumes.
std::pair<cpu::ChannelNormProblem, AxisOrder> ChannelNormOf(const NodeView& op, const Tensor& x) {
  const Shape& shape = x.shape();
  const int64_t positions = CountOf(shape, 2, shape.size());
  const bool channels_last = positions == 1 || (shape[1] > 1 && x.layout.strides[1] == 1);
  int64_t groups = cpu::ChannelNormProblem::kWholeBatch;
  if (op.IsOneOf({ops::kGroupNorm, ops::kGroupNormGrad})) groups = op.Get<int64_t>("groups");
  if (op.IsOneOf({ops::kInstanceNorm, ops::kInstanceNormGrad})) groups = shape[1];
  return {
      {x.dtype, shape[0], shape[1], positions, channels_last, groups, op.Get<double>("epsilon")},
      channels_last ? AxisLast(x.rank(), 1) : AxesInOrder(x.rank())};
}

void LowerChannelNorm(PlanBuilder& plan, const NodeView& op) {
  const auto [p, order] = ChannelNormOf(op, plan.Of(op.input()));
  const auto statistic = [&](int i) {
    return i < op.output_count() ? plan.Define(op.output(i)) : plan.Scratch(0);
  };
  CallAnchor(plan,
             {DenseIn(plan, op.input(), order), DenseInput(plan, op, 1), DenseInput(plan, op, 2)},
             {plan.Define(op.output(), order), statistic(1), statistic(2),
              plan.Scratch(p.scratch_bytes())},
             [p](const cpu::Epilogue& epilogue, In x, In scale, In bias, Out y, Out mean,
                 Out variance, void* scratch) {
               cpu::ChannelNorm(p, {x, scale, bias, y}, mean, variance, scratch, epilogue);
             });
}

void LowerChannelNormGradient(PlanBuilder& plan, const NodeView& op) {
  const GradientView view(op);
  const auto [p, order] = ChannelNormOf(op, plan.Of(view.input()));
  const bool saved = op.Is(ops::kBatchNormTrainingGrad) && !WasRounded(view.output(1));
  const Tensor weight = plan.Dense(plan.Of(view.input(1)));
  const auto statistic = [&](int i) {
    return saved ? plan.Dense(plan.Of(view.output(i))) : weight;
  };
  plan.Call({DenseIn(plan, view.input(), order), weight, DenseIn(plan, view.cotangent(), order),
             statistic(1), statistic(2)},
            {plan.Define(view.gradient(0), order), plan.Define(view.gradient(1)),
             plan.Define(view.gradient(2)), plan.Scratch(p.scratch_bytes())},
            [p, saved](In x, In scale, In g, In mean, In variance, Out dx, Out dscale, Out dbias,
                       void* scratch) {
              cpu::ChannelNormGradient(p, {x, scale, g, dx, dscale, dbias}, saved ? mean : nullptr,
                                       saved ? variance : nullptr, scratch);
            });
}

void LowerRotary(PlanBuilder& plan, const NodeView& op) {
  const Shape shape = plan.Of(op.input()).shape();
  const int64_t last = std::ssize(shape) - 1;
  Tensors operands;
  for (const SDVariable& input : op.inputs()) {
    Tensor x = plan.Of(input);
    Shape rows = x.rank() > 0 ? x.shape() : Shape{1};
    rows.back() = shape.back();
    x = x.View(x.layout.BroadcastTo(rows));
    operands.push_back(x.layout.strides.back() == 1 ? x : plan.Dense(x));
  }
  AxisOrder order = operands[0].layout.MemoryOrder();
  std::ranges::stable_partition(order, [&](int64_t axis) { return axis != last; });
  std::array<Layout, 3> starts;
  for (size_t i = 0; i < starts.size(); ++i) {
    starts[i] = operands[i].layout.BroadcastTo(shape).Sliced(last, 0, 1).Permuted(order);
  }
  Coalesce(starts);
  const cpu::RotaryProblem p = {op.input().dtype(), shape.back(), op.Get<bool>("interleaved"),
                                starts[0],          starts[1],    starts[2]};
  plan.Call(operands, {plan.Define(op.output(), order)},
            [p](In x, In cos, In sin, Out y) { cpu::Rotary(p, x, cos, sin, y); });
}

}  // namespace

KernelRules LayerRules() {
  using Fusion = KernelRule::Fusion;
  const auto rule = [](OpHandle op, LowerNode lower, Fusion fusion = Fusion::kNone) {
    return KernelRule{op, IsFloat32Or64, std::move(lower), fusion, /*widens=*/true};
  };
  const auto cross_entropy = [&](OpHandle op) {
    KernelRule checked = rule(op, LowerCrossEntropy);
    checked.check_integers = CheckLabels;
    return checked;
  };
  const auto channel_gradient = [&](OpHandle op) {
    KernelRule gradient = rule(op, LowerChannelNormGradient);
    gradient.reads_forward_result = false;
    return gradient;
  };
  return {
      rule(ops::kSoftmax, LowerSoftmax),
      rule(ops::kSoftmaxGrad, LowerSoftmax),
      rule(ops::kLogSoftmax, LowerSoftmax),
      rule(ops::kLogSoftmaxGrad, LowerSoftmax),
      rule(ops::kLogsumexp, LowerLogSumExp),
      rule(ops::kLogsumexpGrad, LowerLogSumExp),
      cross_entropy(ops::kSoftmaxCrossEntropy),
      cross_entropy(ops::kSoftmaxCrossEntropyGrad),
      rule(ops::kLayerNorm, LowerLayerNorm),
      rule(ops::kLayerNormGrad, LowerLayerNorm),
      rule(ops::kRmsNorm, LowerLayerNorm),
      rule(ops::kRmsNormGrad, LowerLayerNorm),
      rule(ops::kBatchNormTraining, LowerChannelNorm, Fusion::kEpilogue),
      channel_gradient(ops::kBatchNormTrainingGrad),
      rule(ops::kGroupNorm, LowerChannelNorm, Fusion::kEpilogue),
      channel_gradient(ops::kGroupNormGrad),
      rule(ops::kInstanceNorm, LowerChannelNorm, Fusion::kEpilogue),
      channel_gradient(ops::kInstanceNormGrad),
      rule(ops::kRotaryEmbedding, LowerRotary),
  };
}

}  // namespace cotangent
