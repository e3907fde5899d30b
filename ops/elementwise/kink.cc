#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/transform_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

// The NaN is 0 / 0 at the kinks alone, so that a run which has none holds no NaN anywhere.
SDVariable KinkChain(const SDVariable& g, const NodeView& op, int input) {
  if (input == 0) return g;
  const SDVariable where = op.input(2);
  return ChainMul(Select(where, g, 0), 0 / CastLike(Not(where), g));
}

// The op expands to its first input, so the mask is computed only for a higher derivative.
const OpDescriptor& kKink = RegisterOp({
    .name = "kink",
    .summary = "A derivative, whose own derivatives by x are NaN where a mask holds.",
    .operands = {3},
    .infer = [](const NodeView& op) -> Types {
      RequireFloats({op.input(0), op.input(1)});
      RequireType(op.input(2), TypeClass::kBool);
      RequireShape(op.input(0), ElementwiseShape(op), "the derivative");
      return {op.input(0).type()};
    },
    .decompose = [](const NodeView&, const Variables& in) -> Variables { return {in[0]}; },
    .gradient = PerInput([](const Backward& op, int i) {
      return SumTo(KinkChain(op.cotangent(), op, i), op.input(i).shape());
    }),
    .tangent =
        [](const ForwardNode& op) {
          return SumOverInputs(op, [&](int i) { return KinkChain(op.tangent(i), op, i); });
        },
    .batch = [](const BatchedNode& op) -> Variables {
      const int rank = op.output().rank();
      return {MarkKink(op.Batched(0), Aligned(op, 1, rank), Aligned(op, 2, rank))};
    },
});

}  // namespace

SDVariable MarkKink(const SDVariable& derivative, const SDVariable& x, const SDVariable& where) {
  return Apply(kKink, {derivative, x, where});
}

}  // namespace cotangent
