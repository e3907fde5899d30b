// Softmax and its relatives, the norms, and rotary embeddings.
//
// Each kernel takes its operand in the memory order that it already has, if it can, and gives its
// result the same order.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/nn/attention.h"
#include "cotangent/kernels/cpu/nn/lstm.h"
#include "cotangent/kernels/cpu/nn/normalization.h"
#include "cotangent/kernels/cpu/nn/rotary.h"
#include "cotangent/kernels/cpu/nn/softmax.h"
#include "cotangent/ops/nn/layer_handles.h"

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

void LowerCrossEntropy(PlanBuilder& plan, const NodeView& op) {
  const int64_t classes = op.input().rank() - 1;
  Arrangement arranged = ArrangeLines(plan.Of(op.input()), {classes});
  // The examples stay in C order, by which an error counts them.
  if (!std::ranges::is_sorted(WithoutAxes(arranged.order, {classes}))) {
    arranged = ArrangeLines(plan.Dense(plan.Of(op.input())), {classes});
  }
  const cpu::Lines lines = arranged.lines;
  const Shape ignored = op.Ints("ignored_labels");
  const std::string name = op.ir().Label(op.node());
  const Tensor logits = DenseIn(plan, op.input(), arranged.order);
  const Tensor labels = DenseAs(plan, plan.Of(op.input(1)), DataType::kInt64);
  if (!IsGradient(op)) {
    return plan.Call(
        {logits, labels}, {plan.Define(op.output())}, [=](In x, const int64_t* wanted, Out losses) {
          Labelled(name, [&] { cpu::CrossEntropy(lines, x, {wanted, ignored}, losses); });
        });
  }
  plan.Call(
      {logits, labels, plan.Dense(plan.Of(GradientView(op).cotangent()))},
      {plan.Define(op.output(), arranged.order)}, [=](In x, const int64_t* wanted, In g, Out dx) {
        Labelled(name, [&] { cpu::CrossEntropyGradient(lines, x, {wanted, ignored}, g, dx); });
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
  plan.Call({DenseIn(plan, op.input(), order), DenseInput(plan, op, 1), DenseInput(plan, op, 2)},
            {plan.Define(op.output(), order), statistic(1), statistic(2),
             plan.Scratch(p.scratch_bytes())},
            [p](In x, In scale, In bias, Out y, Out mean, Out variance, void* scratch) {
              cpu::ChannelNorm(p, {x, scale, bias, y}, mean, variance, scratch);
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

// Every output, the first in the given order, and then the scratch memory.
Tensors Results(PlanBuilder& plan, const NodeView& op, int64_t scratch_bytes,
                const std::optional<AxisOrder>& order = std::nullopt) {
  Tensors tensors;
  for (int i = 0; i < op.output_count(); ++i)
    tensors.push_back(plan.Define(op.output(i), i == 0 ? order : std::nullopt));
  tensors.push_back(plan.Scratch(scratch_bytes));
  return tensors;
}

bool IsUnmaskedFloat32(const NodeView& op) {
  return IsFloat32(op) && op.input_count() == op.descriptor().operands.least;
}

// Heads are usually a transposed view of [batch, tokens, heads, width]. They are read where they
// lie, and each result is laid out like its source, so that joining the heads again is a view too.
void LowerAttention(PlanBuilder& plan, const NodeView& op) {
  const auto with_dense_rows = [&](int i) {
    const Tensor& x = plan.Of(op.input(i));
    return x.layout.strides.back() == 1 ? x : plan.Dense(x);
  };
  const auto result_like = [&](int i, const Tensor& source) {
    AxisOrder order = source.layout.MemoryOrder();
    std::ranges::stable_partition(order, [&](int64_t axis) { return axis != source.rank() - 1; });
    return plan.Define(op.output(i), order);
  };
  const Tensor q = with_dense_rows(0);
  const Tensor k = with_dense_rows(1);
  const Tensor v = with_dense_rows(2);
  const double scale = op.Get<double>("scale");
  cpu::AttentionProblem p{op.Get<bool>("causal"),
                          static_cast<float>(scale > 0 ? scale : 1 / std::sqrt(q.shape().back())),
                          q.layout, k.layout, v.layout};
  const Tensor scratch = plan.Scratch(p.scratch_bytes());
  if (!IsGradient(op)) {
    const Tensor output = result_like(0, q);
    p.output = output.layout;
    return plan.Call({q, k, v}, {output, scratch},
                     [p](const float* query, const float* key, const float* value, float* y,
                         float* spare) { cpu::Attention(p, {query, key, value}, y, spare); });
  }
  const Tensor g = with_dense_rows(4);
  const Tensors writes = {result_like(0, q), result_like(1, k), result_like(2, v), scratch};
  p.output = g.layout;
  p.dquery = writes[0].layout;
  p.dkey = writes[1].layout;
  p.dvalue = writes[2].layout;
  plan.Call({q, k, v, g}, writes,
            [p](const float* query, const float* key, const float* value, const float* dy,
                float* dq, float* dk, float* dv, float* spare) {
              cpu::AttentionGradient(p, {query, key, value}, dy, {dq, dk, dv}, spare);
            });
}

cpu::LstmProblem LstmOf(const NodeView& op) {
  return {op.input(0).dim(0).value(), op.input(0).dim(1).value(), op.input(1).dim(0).value()};
}

void LowerLstm(PlanBuilder& plan, const NodeView& op) {
  const cpu::LstmProblem p = LstmOf(op);
  const Tensor hidden = plan.Define(op.output(0));
  const Tensor cells = plan.Define(op.output(3));
  const Layout last = *hidden.layout.Sliced(0, p.steps - 1, 1).Reshaped({p.batch, p.units});
  plan.Bind(op.output(1), hidden.View(last));
  plan.Bind(op.output(2), cells.View(last));
  plan.Call(DenseInputs(plan, op, {0, 1, 2, 3}),
            {hidden, cells, plan.Define(op.output(4)), plan.Scratch(p.scratch_bytes())},
            [p](const float* shares, const float* weights, const float* h0, const float* c0,
                float* h, float* c, float* gates,
                float* scratch) { cpu::Lstm(p, shares, {weights, h0, c0, h, c, gates}, scratch); });
}

void LowerLstmGradient(PlanBuilder& plan, const NodeView& op) {
  const cpu::LstmProblem p = LstmOf(op);
  plan.Call(
      DenseInputs(plan, op, {1, 2, 3, 4, 7, 8, 9, 10, 11}), Results(plan, op, p.scratch_bytes()),
      [p](const float* weights, const float* h0, const float* c0, const float* h, const float* c,
          const float* gates, const float* dh, const float* dh_last, const float* dc_last,
          float* dshares, float* dweights, float* dh0, float* dc0, float* scratch) {
        cpu::LstmGradient(p, {weights, h0, c0, h, c, gates},
                          {dh, dh_last, dc_last, dshares, dweights, dh0, dc0}, scratch);
      });
}

}  // namespace

KernelRules LayerRules() {
  const auto rule = [](OpHandle op, LowerNode lower) {
    return KernelRule{
        .op = op, .accepts = IsFloat32Or64, .lower = std::move(lower), .widens = true};
  };
  return {
      rule(ops::kSoftmax, LowerSoftmax),
      rule(ops::kSoftmaxGrad, LowerSoftmax),
      rule(ops::kLogSoftmax, LowerSoftmax),
      rule(ops::kLogSoftmaxGrad, LowerSoftmax),
      rule(ops::kLogsumexp, LowerLogSumExp),
      rule(ops::kLogsumexpGrad, LowerLogSumExp),
      rule(ops::kSoftmaxCrossEntropy, LowerCrossEntropy),
      rule(ops::kSoftmaxCrossEntropyGrad, LowerCrossEntropy),
      rule(ops::kLayerNorm, LowerLayerNorm),
      rule(ops::kLayerNormGrad, LowerLayerNorm),
      rule(ops::kRmsNorm, LowerLayerNorm),
      rule(ops::kRmsNormGrad, LowerLayerNorm),
      rule(ops::kBatchNormTraining, LowerChannelNorm),
      rule(ops::kBatchNormTrainingGrad, LowerChannelNormGradient),
      rule(ops::kGroupNorm, LowerChannelNorm),
      rule(ops::kGroupNormGrad, LowerChannelNormGradient),
      rule(ops::kInstanceNorm, LowerChannelNorm),
      rule(ops::kInstanceNormGrad, LowerChannelNormGradient),
      rule(ops::kRotaryEmbedding, LowerRotary),
      {ops::kAttention, IsUnmaskedFloat32, LowerAttention},
      {ops::kAttentionGrad, IsUnmaskedFloat32, LowerAttention},
      {ops::kLstm, IsFloat32, LowerLstm},
      {ops::kLstmGrad, IsFloat32, LowerLstmGradient},
  };
}

}  // namespace cotangent
