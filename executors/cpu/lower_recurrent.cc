// The LSTM's recurrence and its gradient.

#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/kernels/cpu/nn/lstm.h"

namespace cotangent {
namespace {

// The op's inputs, and its outputs, of which the last two are saved for the gradient.
enum LstmInput : uint8_t { kShares, kWeights, kInitialHidden, kInitialCell };
enum LstmOutput : uint8_t { kHidden, kLastHidden, kLastCell, kCells, kGates };

cpu::LstmProblem LstmOf(const NodeView& op) {
  const SDVariable shares = op.input(kShares);
  return {shares.dim(0).value(), shares.dim(1).value(), op.input(kWeights).dim(0).value()};
}

template <typename T>
void LowerLstm(PlanBuilder& plan, const NodeView& op) {
  using In = const T*;
  const cpu::LstmProblem p = LstmOf(op);
  const Tensor hidden = plan.Define(op.output(kHidden));
  const Tensor cells = plan.Define(op.output(kCells));
  const Layout last = *hidden.layout.Sliced(0, p.steps - 1, 1).Reshaped({p.batch, p.units});
  plan.Bind(op.output(kLastHidden), hidden.View(last));
  plan.Bind(op.output(kLastCell), cells.View(last));
  plan.Call(
      DenseInputs(plan, op, {kShares, kWeights, kInitialHidden, kInitialCell}),
      {hidden, cells, plan.Define(op.output(kGates)), plan.Scratch(cpu::LstmScratchBytes<T>(p))},
      [p](In shares, In weights, In h0, In c0, T* h, T* c, T* gates, T* scratch) {
        cpu::Lstm<T>(p, shares, {weights, h0, c0, h, c, gates}, scratch);
      });
}

template <typename T>
void LowerLstmGradient(PlanBuilder& plan, const NodeView& op) {
  using In = const T*;
  const cpu::LstmProblem p = LstmOf(op);
  const GradientView view(op);
  const Tensors reads = DenseValues(
      plan, {view.input(kWeights), view.input(kInitialHidden), view.input(kInitialCell),
             view.output(kHidden), view.output(kCells), view.output(kGates),
             view.cotangent(kHidden), view.cotangent(kLastHidden), view.cotangent(kLastCell)});
  Tensors writes;
  for (const SDVariable& gradient : op.outputs()) writes.push_back(plan.Define(gradient));
  writes.push_back(plan.Scratch(cpu::LstmScratchBytes<T>(p)));
  plan.Call(reads, writes,
            [p](In weights, In h0, In c0, In h, In c, In gates, In dh, In dh_last, In dc_last,
                T* dshares, T* dweights, T* dh0, T* dc0, T* scratch) {
              cpu::LstmGradient<T>(p, {weights, h0, c0, h, c, gates},
                                   {dh, dh_last, dc_last, dshares, dweights, dh0, dc0}, scratch);
            });
}

}  // namespace

KernelRules RecurrentRules() {
  return {
      {ops::kLstm, IsFloat32, LowerLstm<float>},
      {ops::kLstm, IsFloat32Or64, LowerLstm<double>},
      {ops::kLstmGrad, IsFloat32, LowerLstmGradient<float>},
      {ops::kLstmGrad, IsFloat32Or64, LowerLstmGradient<double>},
  };
}

}  // namespace cotangent
