// Factorisations and triangular solves of small matrices. Larger ones are left to the reference
// kernels.

#include <algorithm>
#include <functional>
#include <utility>

#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/kernels/cpu/small_factorizations.h"

namespace cotangent {
namespace {

bool HasSmallMatrices(const NodeView& op) {
  const SDVariable a = op.input();
  return IsFloat32Or64(op) && std::max(a.dim(-2).value(), a.dim(-1).value()) <= cpu::kMostSmallSide;
}

bool IsSmallSvdWithVectors(const NodeView& op) {
  return HasSmallMatrices(op) && op.Get<bool>("vectors");
}

// With many right-hand sides, the BLAS makes up for its copies.
bool IsSmallSystem(const NodeView& op) {
  constexpr int64_t kMostWork = 1 << 15;
  const int64_t side = op.output().dim(-2).value();
  return HasSmallMatrices(op) &&
         (side <= 8 || side * side * op.output().dim(-1).value() <= kMostWork);
}

cpu::MatrixStack StackOf(const SDVariable& x) {
  const Shape shape = ToShape(x.shape());
  return {CountOf(shape, 0, shape.size() - 2), shape.end()[-2], shape.back()};
}

Tensors DefineOutputs(PlanBuilder& plan, const NodeView& op) {
  Tensors outputs;
  for (const SDVariable& y : op.outputs()) outputs.push_back(plan.Define(y));
  return outputs;
}

template <typename T>
void LowerLu(PlanBuilder& plan, const NodeView& op) {
  plan.Call({DenseInput(plan, op, 0)}, DefineOutputs(plan, op),
            [stack = StackOf(op.input())](const T* a, T* l, T* u, int64_t* order, bool* odd) {
              cpu::FactorSmallLu(stack, a, l, u, order, odd);
            });
}

template <typename T>
void LowerCholesky(PlanBuilder& plan, const NodeView& op) {
  plan.Call({DenseInput(plan, op, 0)}, DefineOutputs(plan, op),
            [stack = StackOf(op.input()), throws = op.Get<bool>("throws"),
             label = op.ir().Label(op.node())](const T* a, T* l) {
              Labelled(label, [&] { cpu::FactorSmallCholesky(stack, throws, a, l); });
            });
}

template <typename T>
void LowerQr(PlanBuilder& plan, const NodeView& op) {
  plan.Call({DenseInput(plan, op, 0)}, DefineOutputs(plan, op),
            [stack = StackOf(op.input())](const T* a, T* q, T* r) {
              cpu::FactorSmallQr(stack, a, q, r);
            });
}

template <typename T>
void LowerSvd(PlanBuilder& plan, const NodeView& op) {
  plan.Call({DenseInput(plan, op, 0)}, DefineOutputs(plan, op),
            [stack = StackOf(op.input()), label = op.ir().Label(op.node())](const T* a, T* s, T* u,
                                                                            T* v) {
              Labelled(label, [&] { cpu::FactorSmallSvd(stack, a, s, u, v); });
            });
}

template <typename T>
void LowerTriangularSolve(PlanBuilder& plan, const NodeView& op) {
  const auto spread = [&](int input, const Shape& shape) {
    const Tensor& x = plan.Of(op.input(input));
    return plan.Dense(x.View(x.layout.BroadcastTo(shape)));
  };
  const Shape shape = ToShape(op.output().shape());
  Shape square = shape;
  square.back() = square.end()[-2];
  const bool is_shared = StackOf(op.input()).count == 1;
  const cpu::Triangle triangle = {op.Get<bool>("lower"), op.Get<bool>("transpose"),
                                  op.Get<bool>("unit_diagonal")};
  plan.Call({is_shared ? DenseInput(plan, op, 0) : spread(0, square), spread(1, shape)},
            DefineOutputs(plan, op),
            [stack = StackOf(op.output()), triangle, is_shared, label = op.ir().Label(op.node())](
                const T* a, const T* b, T* x) {
              Labelled(label,
                       [&] { cpu::SolveSmallTriangular(stack, triangle, is_shared, a, b, x); });
            });
}

LowerNode ByType(LowerNode narrow, LowerNode wide) {
  return [narrow = std::move(narrow), wide = std::move(wide)](
             PlanBuilder& plan, const NodeView& op) { (IsFloat32(op) ? narrow : wide)(plan, op); };
}

}  // namespace

KernelRules FactorizationRules() {
  return {
      {ops::kLu, HasSmallMatrices, ByType(LowerLu<float>, LowerLu<double>)},
      {ops::kCholesky, HasSmallMatrices, ByType(LowerCholesky<float>, LowerCholesky<double>)},
      {ops::kQr, HasSmallMatrices, ByType(LowerQr<float>, LowerQr<double>)},
      {ops::kSvd, IsSmallSvdWithVectors, ByType(LowerSvd<float>, LowerSvd<double>)},
      {ops::kTriangularSolve, IsSmallSystem,
       ByType(LowerTriangularSolve<float>, LowerTriangularSolve<double>)},
  };
}

}  // namespace cotangent
