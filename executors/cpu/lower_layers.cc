// The fused layers.

#include <algorithm>
#include <cmath>

#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/kernels/cpu/nn/attention.h"
#include "cotangent/kernels/cpu/nn/lstm.h"
#include "cotangent/kernels/cpu/nn/normalization.h"
#include "cotangent/kernels/cpu/nn/softmax.h"

namespace cotangent {
namespace {

using In = const float*;
using Out = float*;

// Every output, the first in the given order, and then the scratch memory.
Tensors Results(PlanBuilder& plan, const NodeView& op, int64_t scratch_bytes,
                const std::optional<AxisOrder>& order = std::nullopt) {
  Tensors tensors;
  for (int i = 0; i < op.output_count(); ++i)
    tensors.push_back(plan.Define(op.output(i), i == 0 ? order : std::nullopt));
  tensors.push_back(plan.Scratch(scratch_bytes));
  return tensors;
}

cpu::SoftmaxProblem RowsAlong(const SDVariable& x, int64_t axis) {
  const int64_t columns = x.dim(axis).value();
  return {ElementCount(ToShape(x.shape())) / columns, columns};
}

void LowerSoftmax(PlanBuilder& plan, const NodeView& op) {
  const int64_t axis = op.Get<int64_t>("axis");
  const AxisOrder order = AxisLast(op.input().rank(), axis);
  cpu::SoftmaxProblem p = RowsAlong(op.input(), axis);
  p.logarithmic = op.IsOneOf({ops::kLogSoftmax, ops::kLogSoftmaxGrad});
  const Tensor result = plan.Define(op.output(), order);
  if (!IsGradient(op)) {
    return plan.Call({DenseInput(plan, op, 0, order)}, {result},
                     [p](In x, Out y) { cpu::Softmax(p, x, y); });
  }
  plan.Call({DenseInput(plan, op, 1, order), DenseInput(plan, op, 2, order)}, {result},
            [p](In y, In g, Out dx) { cpu::SoftmaxGradient(p, y, g, dx); });
}

void LowerCrossEntropy(PlanBuilder& plan, const NodeView& op) {
  const cpu::SoftmaxProblem p = RowsAlong(op.input(), -1);
  const Shape ignored = op.Ints("ignored_labels");
  const std::string label = op.ir().Label(op.node());
  const Tensor logits = DenseInput(plan, op, 0);
  const Tensor labels = DenseAs(plan, plan.Of(op.input(1)), DataType::kInt64);
  const Tensor result = plan.Define(op.output());
  if (!IsGradient(op)) {
    return plan.Call({logits, labels}, {result}, [=](In x, const int64_t* classes, Out losses) {
      Labelled(label, [&] { cpu::CrossEntropy(p, x, {classes, ignored}, losses); });
    });
  }
  plan.Call({logits, labels, DenseInput(plan, op, 3)}, {result},
            [=](In x, const int64_t* classes, In g, Out dx) {
              Labelled(label, [&] { cpu::CrossEntropyGradient(p, x, {classes, ignored}, g, dx); });
            });
}

cpu::NormProblem NormOf(const NodeView& op) {
  const int64_t columns = ElementCount(ToShape(op.input(1).shape()));
  return {ElementCount(ToShape(op.input(0).shape())) / columns, columns, op.Get<double>("epsilon")};
}

void LowerLayerNorm(PlanBuilder& plan, const NodeView& op) {
  const cpu::NormProblem p = NormOf(op);
  if (!IsGradient(op)) {
    return plan.Call(
        DenseInputs(plan, op, {0, 1, 2}), {plan.Define(op.output())},
        [p](In x, In scale, In bias, Out y) { cpu::LayerNorm(p, {x, scale, bias, y}); });
  }
  plan.Call(DenseInputs(plan, op, {0, 1, 4}), Results(plan, op, p.scratch_bytes()),
            [p](In x, In scale, In g, Out dx, Out dscale, Out dbias, void* scratch) {
              cpu::LayerNormGradient(p, {x, scale, g, dx, dscale, dbias}, scratch);
            });
}

void LowerBatchNorm(PlanBuilder& plan, const NodeView& op) {
  const cpu::NormProblem p = NormOf(op);
  const AxisOrder order = AxisLast(op.input().rank(), 1);
  Tensors reads = IsGradient(op) ? DenseInputs(plan, op, {1, 4, 5}) : DenseInputs(plan, op, {1, 2});
  reads.push_back(DenseInput(plan, op, 0, order));
  const Tensors writes = Results(plan, op, p.scratch_bytes(), order);
  if (!IsGradient(op)) {
    return plan.Call(reads, writes,
                     [p](In scale, In bias, In x, Out y, Out mean, Out variance, void* scratch) {
                       cpu::BatchNorm(p, {x, scale, bias, y}, mean, variance, scratch);
                     });
  }
  reads.push_back(DenseInput(plan, op, 6, order));
  plan.Call(reads, writes,
            [p](In scale, In mean, In variance, In x, In g, Out dx, Out dscale, Out dbias,
                void* scratch) {
              cpu::BatchNormGradient(p, {x, scale, g, dx, dscale, dbias}, mean, variance, scratch);
            });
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
                     [p](In query, In key, In value, Out y, Out spare) {
                       cpu::Attention(p, {query, key, value}, y, spare);
                     });
  }
  const Tensor g = with_dense_rows(4);
  const Tensors writes = {result_like(0, q), result_like(1, k), result_like(2, v), scratch};
  p.output = g.layout;
  p.dquery = writes[0].layout;
  p.dkey = writes[1].layout;
  p.dvalue = writes[2].layout;
  plan.Call({q, k, v, g}, writes,
            [p](In query, In key, In value, In dy, Out dq, Out dk, Out dv, Out spare) {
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
            [p](In shares, In weights, In h0, In c0, Out h, Out c, Out gates, Out scratch) {
              cpu::Lstm(p, shares, {weights, h0, c0, h, c, gates}, scratch);
            });
}

void LowerLstmGradient(PlanBuilder& plan, const NodeView& op) {
  const cpu::LstmProblem p = LstmOf(op);
  plan.Call(DenseInputs(plan, op, {1, 2, 3, 4, 7, 8, 9, 10, 11}),
            Results(plan, op, p.scratch_bytes()),
            [p](In weights, In h0, In c0, In h, In c, In gates, In dh, In dh_last, In dc_last,
                Out dshares, Out dweights, Out dh0, Out dc0, Out scratch) {
              cpu::LstmGradient(p, {weights, h0, c0, h, c, gates},
                                {dh, dh_last, dc_last, dshares, dweights, dh0, dc0}, scratch);
            });
}

}  // namespace

KernelRules LayerRules() {
  return {
      {ops::kSoftmax, IsFloat32, LowerSoftmax},
      {ops::kSoftmaxGrad, IsFloat32, LowerSoftmax},
      {ops::kLogSoftmax, IsFloat32, LowerSoftmax},
      {ops::kLogSoftmaxGrad, IsFloat32, LowerSoftmax},
      {ops::kSoftmaxCrossEntropy, IsFloat32, LowerCrossEntropy},
      {ops::kSoftmaxCrossEntropyGrad, IsFloat32, LowerCrossEntropy},
      {ops::kLayerNorm, IsFloat32, LowerLayerNorm},
      {ops::kLayerNormGrad, IsFloat32, LowerLayerNorm},
      {ops::kBatchNormTraining, IsFloat32, LowerBatchNorm},
      {ops::kBatchNormTrainingGrad, IsFloat32, LowerBatchNorm},
      {ops::kAttention, IsUnmaskedFloat32, LowerAttention},
      {ops::kAttentionGrad, IsUnmaskedFloat32, LowerAttention},
      {ops::kLstm, IsFloat32, LowerLstm},
      {ops::kLstmGrad, IsFloat32, LowerLstmGradient},
  };
}

}  // namespace cotangent
