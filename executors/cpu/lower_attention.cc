// Attention and its gradient. Heads are usually a transposed view of [batch, tokens, heads, width].
// They are read where they lie, and each result is laid out like its source, so that joining the
// heads again is a view too.

#include <algorithm>
#include <cmath>
#include <span>

#include "cotangent/core/parallel.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/kernels/cpu/nn/attention/attention.h"
#include "cotangent/ops/nn/attention_node.h"

namespace cotangent {
namespace {

static_assert(cpu::kMostAttentionMasks == AttentionSettings::kMostMasks);

Tensor WithDenseRows(PlanBuilder& plan, const SDVariable& value) {
  const Tensor& x = plan.Of(value);
  return x.layout.strides.back() == 1 ? x : plan.Dense(x);
}

Tensor DefineLike(PlanBuilder& plan, const SDVariable& value, const Tensor& source) {
  AxisOrder order = source.layout.MemoryOrder();
  std::ranges::stable_partition(order, [&](int64_t axis) { return axis != source.rank() - 1; });
  return plan.Define(value, order);
}

// What both directions read: the query, the key, the value and the masks, and then with dropout the
// random key and the flag.
struct Operands {
  Operands(PlanBuilder& plan, const NodeView& op);

  // A layout with the query's leading axes, whose heads become [key heads, group].
  Layout Grouped(Layout layout) const;
  // The layout of a mask, or of its gradient, over all the scores.
  Layout OverScores(const Layout& mask) const;

  Tensors reads;
  int64_t group;
  cpu::AttentionProblem problem;
};

Operands::Operands(PlanBuilder& plan, const NodeView& op) {
  const AttentionSettings settings = AttentionSettings::Of(op);
  for (int i = 0; i < 3; ++i) reads.push_back(WithDenseRows(plan, op.input(i)));
  const Layout query = reads[0].layout;
  const Layout key = reads[1].layout;
  const int64_t keys = key.shape.end()[-2];
  group = query.rank() < 3 ? 1 : query.shape.end()[-3] / key.shape.end()[-3];
  const int64_t offset = settings.causal ? settings.causal_offset.value() : keys;
  problem = {.query = Grouped(query),
             .key = key,
             .value = reads[2].layout,
             .scale = settings.scale > 0 ? settings.scale : 1 / std::sqrt(query.shape.back()),
             .causal_offset = std::clamp(offset, -query.shape.end()[-2], keys),
             .hidden_score = settings.hidden_score,
             .dropout = settings.dropout,
             .blind_rows_are_zero = settings.zero_blind_rows || settings.zero_nan_rows,
             .nan_rows_are_zero = settings.zero_nan_rows,
             .threads = ThreadCount()};
  for (const SDVariable& mask : settings.masks) {
    reads.push_back(plan.Of(mask));
    problem.masks.push_back({OverScores(reads.back().layout), mask.dtype() == DataType::kBool});
  }
  if (settings.dropout != 0) {
    reads.push_back(plan.Dense(plan.Of(settings.random_key)));
    reads.push_back(plan.Of(settings.training));
  }
}

Layout Operands::Grouped(Layout layout) const {
  int64_t member_stride = 0;
  if (layout.rank() > 2) {
    member_stride = layout.strides.end()[-3];
    layout.shape.end()[-3] /= group;
    layout.strides.end()[-3] *= group;
  }
  layout.shape.insert(layout.shape.end() - 2, group);
  layout.strides.insert(layout.strides.end() - 2, member_stride);
  return layout;
}

Layout Operands::OverScores(const Layout& mask) const {
  Shape scores = reads[0].shape();
  scores.back() = reads[1].shape().end()[-2];
  return Grouped(mask.BroadcastTo(scores));
}

// Hands out a step's operands in the order in which the step lists them.
class OperandQueue {
 public:
  explicit OperandQueue(std::span<void* const> operands) : next_(operands.begin()) {}

  template <typename T>
  T* Take() {
    return static_cast<T*>(*next_++);
  }

  template <typename T>
  cpu::AttentionInputs<T> TakeInputs(const cpu::AttentionProblem& problem) {
    cpu::AttentionInputs<T> inputs = {Take<T>(), Take<T>(), Take<T>()};
    for (size_t i = 0; i < problem.masks.size(); ++i) inputs.masks[i] = Take<void>();
    if (problem.dropout != 0) {
      const auto* random_key = Take<uint64_t>();
      inputs.random_key = *Take<bool>() ? random_key : nullptr;
    }
    return inputs;
  }

 private:
  std::span<void* const>::iterator next_;
};

template <typename T>
void LowerAttention(PlanBuilder& plan, const NodeView& op) {
  Operands in(plan, op);
  const Tensor output = DefineLike(plan, op.output(), in.reads[0]);
  in.problem.output = in.Grouped(output.layout);
  plan.AddStep(in.reads, {output, plan.Scratch(cpu::AttentionScratchBytes<T>(in.problem))},
               [problem = in.problem](std::span<void* const> operands) {
                 OperandQueue queue(operands);
                 const cpu::AttentionInputs<T> inputs = queue.TakeInputs<T>(problem);
                 T* y = queue.Take<T>();
                 cpu::Attention(problem, inputs, y, queue.Take<void>());
               });
}

// Defines the gradients that something reads, and lists them in `writes`.
cpu::AttentionGradientLayouts DefineGradients(PlanBuilder& plan, const GradientView& view,
                                              const Operands& in, Tensors& writes) {
  const auto define = [&](int input) -> std::optional<Layout> {
    if (!IsFloat(view.input(input).dtype())) return std::nullopt;
    const SDVariable gradient = view.gradient(input);
    if (!plan.cluster().IsOutput(gradient.id())) return std::nullopt;
    writes.push_back(input < 3 ? DefineLike(plan, gradient, in.reads[input])
                               : plan.Define(gradient));
    return writes.back().layout;
  };
  cpu::AttentionGradientLayouts wanted = {define(0), define(1), define(2)};
  if (wanted.query) wanted.query = in.Grouped(*wanted.query);
  for (int i = 0; i < std::ssize(in.problem.masks); ++i) {
    if (const std::optional<Layout> mask = define(3 + i)) wanted.masks[i] = in.OverScores(*mask);
  }
  return wanted;
}

template <typename T>
void LowerAttentionGradient(PlanBuilder& plan, const NodeView& op) {
  const GradientView view(op);
  Operands in(plan, op);
  in.reads.push_back(WithDenseRows(plan, view.cotangent()));
  in.problem.output = in.Grouped(in.reads.back().layout);
  Tensors writes;
  const cpu::AttentionGradientLayouts wanted = DefineGradients(plan, view, in, writes);
  writes.push_back(plan.Scratch(cpu::AttentionGradientScratchBytes<T>(in.problem, wanted)));
  plan.AddStep(in.reads, writes, [problem = in.problem, wanted](std::span<void* const> operands) {
    OperandQueue queue(operands);
    const cpu::AttentionInputs<T> inputs = queue.TakeInputs<T>(problem);
    const T* cotangent = queue.Take<T>();
    const auto take = [&](const std::optional<Layout>& layout) {
      return layout ? queue.Take<T>() : nullptr;
    };
    const cpu::AttentionGradients<T*> gradients = {take(wanted.query),
                                                   take(wanted.key),
                                                   take(wanted.value),
                                                   {take(wanted.masks[0]), take(wanted.masks[1])}};
    cpu::AttentionGradient(problem, wanted, inputs, cotangent, gradients, queue.Take<void>());
  });
}

}  // namespace

KernelRules AttentionRules() {
  return {
      {ops::kAttention, IsFloat32, LowerAttention<float>},
      {ops::kAttention, IsFloat32Or64, LowerAttention<double>},
      {ops::kAttentionGrad, IsFloat32, LowerAttentionGradient<float>},
      {ops::kAttentionGrad, IsFloat32Or64, LowerAttentionGradient<double>},
  };
}

}  // namespace cotangent
