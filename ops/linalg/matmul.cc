#include "cotangent/ops/linalg/matmul.h"

#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/overflow_rules.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

Dims BatchShape(const SDVariable& x) { return {x.shape().begin(), x.shape().end() - 2}; }

void CheckInnerSizes(const SDVariable& a, const SDVariable& b) {
  for (const SDVariable& x : {a, b}) RequireRank(x, 1, Arity::kAny, "[..., rows, columns]");
  if (!MayBeEqual(a.dim(-1), b.dim(b.rank() > 1 ? -2 : 0))) {
    Fail(ErrorCode::kShapeMismatch, "the inner sizes differ: ", a, ", ", b,
         ".\nTranspose one operand, or give ", b.name(), " ", a.dim(-1), " rows.");
  }
}

Types MatMulType(const NodeView& op) {
  const SDVariable a = op.input(0);
  const SDVariable b = op.input(1);
  RequireType(a, TypeClass::kNumeric);
  RequireSameType(a, b);
  for (const SDVariable& x : {a, b}) RequireRank(x, 2, Arity::kAny, "[..., rows, columns]");
  CheckInnerSizes(a, b);
  std::optional<Dims> shape = BroadcastShapes(BatchShape(a), BatchShape(b));
  if (!shape) {
    Fail(ErrorCode::kShapeMismatch, "the axes before the last two do not broadcast: ", a, ", ", b,
         ".");
  }
  shape->insert(shape->end(), {a.dim(-2), b.dim(-1)});
  return {{a.dtype(), *std::move(shape)}};
}

// da = g b^T and db = a^T g.
SDVariable MatMulGradient(const Backward& op, int i) {
  SDVariable a = op.input(0);
  SDVariable g = op.cotangent();
  const SDVariable b = op.input(1);
  if (i == 0) return SumTo(MatMul(g, SwapAxes(b, -1, -2)), a.shape());
  if (b.rank() == 2 && a.rank() > 2) {
    // The batch joins the rows, and the product does the summing.
    a = Flatten(a, -1);
    g = Flatten(g, -1);
  }
  return SumTo(MatMul(SwapAxes(a, -1, -2), g), b.shape());
}

const OpDescriptor& kMatMul = RegisterOp({
    .name = "matmul",
    .summary = "The matrix product, batched over leading axes.",
    .operands = {2},
    .infer = MatMulType,
    .gradient = PerInput(MatMulGradient),
    .tangent = MultilinearTangent,
    .batch = BatchByBroadcasting,
    .multiplies = true,
});

const OpDescriptor& kLinear = RegisterOp({
    .name = "linear",
    .summary = "x weights + bias.",
    .operands = {3},
    .decompose = [](const NodeView&, const Variables& in) -> Variables {
      RequireFloats(in);
      RequireRank(in[1], 2, 2, "[inputs, outputs]");
      RequireShape(in[2], {in[1].dim(1)}, "the bias");
      return {MatMul(in[0], in[1]) + in[2]};
    },
    .multiplies = true,
});

}  // namespace

SDVariable MatMul(const Input& a, const Input& b) {
  if (a.rank() != 1 && b.rank() != 1) return WithoutOverflow(Apply(kMatMul, {a, b}));
  BeforeNode(kMatMul, a.location(), [&] { CheckInnerSizes(a, b); });
  const Ir::Transaction transaction(a.ir());
  const Ir::ScopedOrigin origin(a.ir(), a.location());
  if (b.rank() == 1) return Squeeze(MatMul(a, ExpandDims(b, {1})), {-1});
  return Squeeze(MatMul(ExpandDims(a, {0}), b), {-2});
}

SDVariable Linear(const Input& x, const Input& weights, const Input& bias) {
  return Apply(kLinear, {x, weights, bias});
}

}  // namespace cotangent
