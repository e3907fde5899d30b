// Attention and the LSTM: matrix products, with one kernel of ours between them.

#include <algorithm>
#include <cmath>

#include "cotangent/executors/cuda/lowering.h"
#include "cotangent/kernels/cuda/gemm.h"
#include "cotangent/ops/nn/attention_node.h"

namespace cotangent::cuda {
namespace {

Tensor Transposed(const Tensor& matrices) {
  return matrices.View(matrices.layout.Permuted(AxisLast(matrices.rank(), -2)));
}

Tensor NewProduct(Builder& plan, const Tensor& a, const Tensor& b) {
  Shape shape = a.shape();
  shape.back() = b.shape().back();
  Tensor c = plan.New(a.dtype, shape);
  AddProduct(plan, a, b, c);
  return c;
}

// Attention with no mask, dropout, causal offset or grouped keys, whose blind rows are zeros.
bool IsPlainAttention(const NodeView& op) {
  const AttentionSettings settings = AttentionSettings::Of(op);
  const bool is_grouped = op.input().rank() > 2 && op.input(0).dim(-3) != op.input(1).dim(-3);
  return IsFloat32Or64(op) && settings.masks.empty() && settings.dropout == 0 &&
         settings.causal_offset == 0 && !is_grouped && settings.zero_blind_rows &&
         !settings.zero_nan_rows;
}

// Runs one of the kernels that map rows of scores to rows of the same length.
Tensor OverScores(Builder& plan, const NodeView& op, const char* kernel, const Tensors& reads) {
  const double scale = op.Get<double>("scale");
  Tensor result = plan.New(reads[0].dtype, reads[0].shape());
  AddOverRows(plan, reads, {result}, Instance("softmax.cuh", kernel, result.dtype),
              result.shape().back(), scale > 0 ? scale : 1 / std::sqrt(op.input().dim(-1).value()),
              op.Get<bool>("causal") ? op.input().dim(-2).value() : 0);
  return result;
}

Tensor AttentionWeights(Builder& plan, const NodeView& op) {
  const Tensor scores = NewProduct(plan, plan.Of(op.input(0)), Transposed(plan.Of(op.input(1))));
  return OverScores(plan, op, "AttentionWeights", {scores});
}

// Output `i` is laid out like input `i`. Heads are usually a transposed view, and joining them
// again is then a view too.
Tensor DefineLikeInput(Builder& plan, const NodeView& op, int i) {
  const Tensor& source = plan.Of(op.input(i));
  AxisOrder order = source.layout.MemoryOrder();
  std::ranges::stable_partition(order, [&](int64_t axis) { return axis != source.rank() - 1; });
  return plan.Define(op.output(i), order);
}

// A query or a key as the other's gradient takes it: see `attention_scores`.
Tensor WithoutInfinities(Builder& plan, const Tensor& x) {
  const AxisOrder order = x.layout.MemoryOrder();
  Tensor finite = plan.New(x.dtype, x.shape(), order);
  AddOverRows(plan, {plan.Dense(x, order)}, {finite},
              Instance("softmax.cuh", "WithoutInfinities", x.dtype), x.shape().back());
  return finite;
}

void LowerAttention(Builder& plan, const NodeView& op) {
  const Tensor weights = AttentionWeights(plan, op);
  plan.Keep(op.output(), weights);
  AddProduct(plan, weights, plan.Of(op.input(2)), DefineLikeInput(plan, op, 0));
}

void LowerAttentionGradient(Builder& plan, const NodeView& op) {
  const std::optional<Tensor> kept = plan.KeptWith(GradientView(op).output());
  const Tensor weights = kept ? *kept : AttentionWeights(plan, op);
  const Tensor g = plan.Of(GradientView(op).cotangent());
  const Tensor dweights = NewProduct(plan, g, Transposed(plan.Of(op.input(2))));
  const Tensor dscores = OverScores(plan, op, "AttentionWeightsGradient", {weights, dweights});
  AddProduct(plan, Transposed(weights), g, DefineLikeInput(plan, op, 2));
  AddProduct(plan, dscores, WithoutInfinities(plan, plan.Of(op.input(1))),
             DefineLikeInput(plan, op, 0));
  AddProduct(plan, Transposed(dscores), WithoutInfinities(plan, plan.Of(op.input(0))),
             DefineLikeInput(plan, op, 1));
}

struct Recurrence {
  Recurrence(const Builder& plan, const NodeView& op)
      : dtype(op.input().dtype()),
        steps(op.input().dim(0).value()),
        batch(op.input().dim(1).value()),
        units(op.input(1).dim(0).value()),
        options{plan.settings().allow_tf32} {}

  Layout states() const { return Layout::Dense({batch, units}); }
  Layout gates() const { return Layout::Dense({batch, 4 * units}); }
  Layout weights() const { return Layout::Dense({units, 4 * units}); }

  Launch Kernel(Builder& plan, const char* name) const {
    return plan.Prepare(Instance("lstm.cuh", name, dtype), plan.grids().Over(batch * units),
                        ToWords(batch * units, units));
  }

  void* State(void* all, int64_t step) const {
    return static_cast<std::byte*>(all) + step * batch * units * SizeOf(dtype);
  }
  void* Gates(void* all, int64_t step) const { return State(all, 4 * step); }

  DataType dtype;
  int64_t steps;
  int64_t batch;
  int64_t units;
  Gemm::Options options;
};

void LowerLstm(Builder& plan, const NodeView& op) {
  const Recurrence r(plan, op);
  const Tensor hidden = plan.Define(op.output(0));
  const Tensor cells = plan.Define(op.output(3));
  const Layout last = *hidden.layout.Sliced(0, r.steps - 1, 1).Reshaped(r.states().shape);
  plan.Bind(op.output(1), hidden.View(last));
  plan.Bind(op.output(2), cells.View(last));

  const Gemm recur(r.dtype, r.states(), r.weights(), r.gates(), r.options);
  plan.Call(DenseInputs(plan, op, {0, 1, 2, 3}),
            {hidden, cells, plan.Define(op.output(4)), plan.New(r.dtype, r.gates().shape),
             plan.Scratch(recur.workspace_bytes())},
            [r, recur, advance = r.Kernel(plan, "LstmStep")](
                void* shares, void* weights, void* h, void* c, void* all_h, void* all_c,
                void* gates, void* product, void* workspace) {
              for (int64_t t = 0; t < r.steps; ++t) {
                recur(h, weights, product, workspace);
                h = r.State(all_h, t);
                advance(std::array{r.Gates(shares, t), product, c, h, r.State(all_c, t),
                                   r.Gates(gates, t)});
                c = r.State(all_c, t);
              }
            });
}

// The weights' gradient pairs each step's gates with the hidden state before it.
void AddRecurrentWeightGradient(Builder& plan, const NodeView& op, const Recurrence& r,
                                const Tensor& dshares) {
  const auto over = [&](int64_t steps, bool adds) {
    return Gemm(r.dtype, Layout::Dense({r.units, steps * r.batch}, Order::kF),
                Layout::Dense({steps * r.batch, 4 * r.units}), r.weights(),
                {r.options.allow_tf32, adds});
  };
  const Gemm first = over(1, false);
  const Gemm rest = over(std::max<int64_t>(r.steps - 1, 1), true);
  plan.Call({DenseInput(plan, op, 2), plan.Dense(plan.Of(GradientView(op).output(0))), dshares},
            {plan.Define(op.output(1)), plan.Scratch(rest.workspace_bytes())},
            [=](void* h0, void* all_h, void* dgates, void* dweights, void* workspace) {
              first(h0, dgates, dweights, workspace);
              if (r.steps > 1) rest(all_h, r.Gates(dgates, 1), dweights, workspace);
            });
}

// The initial states' cotangents carry those of each step on the way back.
void LowerLstmGradient(Builder& plan, const NodeView& op) {
  const Recurrence r(plan, op);
  const Tensor dshares = plan.Define(op.output(0));
  const Gemm recur(r.dtype, r.gates(), r.weights().Permuted(AxesInOrder(2, Order::kF)), r.states(),
                   r.options);
  const GradientView lstm(op);
  plan.Call(DenseValues(plan, {lstm.input(1), lstm.input(3), lstm.output(3), lstm.output(4),
                               lstm.cotangent(0), lstm.cotangent(1), lstm.cotangent(2)}),
            {dshares, plan.Define(op.output(2)), plan.Define(op.output(3)),
             plan.Scratch(recur.workspace_bytes())},
            [r, recur, retreat = r.Kernel(plan, "LstmStepGradient")](
                void* weights, void* c0, void* all_c, void* gates, void* doutputs, void* dh,
                void* dc, void* dgates, void* dh0, void* dc0, void* workspace) {
              for (int64_t t = r.steps - 1; t >= 0; --t) {
                retreat(std::array{r.Gates(gates, t), t > 0 ? r.State(all_c, t - 1) : c0,
                                   r.State(all_c, t), r.State(doutputs, t), dh, dc,
                                   r.Gates(dgates, t), dc0});
                recur(r.Gates(dgates, t), weights, dh0, workspace);
                dh = dh0;
                dc = dc0;
              }
            });
  AddRecurrentWeightGradient(plan, op, r, dshares);
}

}  // namespace

KernelRules SequenceRules() {
  return {
      Rule(ops::kAttention, IsPlainAttention, LowerAttention),
      Rule(ops::kAttentionGrad, IsPlainAttention, LowerAttentionGradient),
      Rule(ops::kLstm, IsFloat32Or64, LowerLstm),
      Rule(ops::kLstmGrad, IsFloat32Or64, LowerLstmGradient),
  };
}

}  // namespace cotangent::cuda
