#include "cotangent/ops/reductions/cumulative.h"

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/overflow_rules.h"
#include "cotangent/ops/rules/reduction_rules.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

const auto& kCumulativeAttributes =
    *new std::vector<AttributeSpec>{{"axis", AttributeType::kDim},
                                    {"exclusive", AttributeType::kBool},
                                    {"reverse", AttributeType::kBool}};

const Dim& AxisOf(const NodeView& op) { return op.Get<Dim>("axis"); }

Types RunningType(const NodeView& op) {
  RequireType(op.input(), TypeClass::kNumeric);
  MarkAxes({AxisOf(op)}, op.input().rank());
  return {op.input().type()};
}

const OpDescriptor& kCumSum = RegisterOp({
    .name = "cumsum",
    .summary = "The running sum along an axis.",
    .attributes = kCumulativeAttributes,
    .infer = RunningType,
    .gradient = [](const Backward& op) -> Variables {
      return {CumSum(op.cotangent(), AxisOf(op),
                     {op.Get<bool>("exclusive"), !op.Get<bool>("reverse")})};
    },
    .tangent = LinearTangent,
    .batch = BatchByShiftingAxes,
});

SDVariable ChainScanBack(const NodeView& op, const SDVariable& terms, const SDVariable& factors);

// y[i] is the sum over j < i of terms[j] times the factors strictly between j and i. So its adjoint
// is the same scan in the other direction, and its slope by a factor is the product of the two.
const OpDescriptor& kChainScan = RegisterOp({
    .name = "chain_scan",
    .summary = "y[0] = 0 and y[i + 1] = terms[i] + chain_mul(y[i], factors[i]), along an axis.",
    .operands = {2},
    .attributes = {{"axis", AttributeType::kDim}, {"reverse", AttributeType::kBool}},
    .infer =
        [](const NodeView& op) {
          RequireFloats(op.inputs());
          RequireShape(op.input(1), op.input(0).shape(), "to match the terms, the factors");
          return RunningType(op);
        },
    .gradient = [](const Backward& op) -> Variables {
      const SDVariable back = ChainScanBack(op, op.cotangent(), op.input(1));
      return {back, Apply(ops::kCotangentMul, {back, op.output()})};
    },
    .batch = BatchByShiftingAxes,
});

// Along the op's axis, against its direction.
SDVariable ChainScanBack(const NodeView& op, const SDVariable& terms, const SDVariable& factors) {
  return Apply(kChainScan, {terms, factors},
               {{"axis", AxisOf(op)}, {"reverse", !op.Get<bool>("reverse")}});
}

// The slope of a product by one factor is the product of those before it and those after it. Either
// may leave the range of a narrow type where the slope does not.
Variables CumProdGradient(const Backward& op) {
  const SDVariable x = Cast(op.input(), DataType::kFloat64);
  const SDVariable g = Cast(op.cotangent(), DataType::kFloat64);
  const SDVariable before =
      CumProd(x, AxisOf(op), {.exclusive = true, .reverse = op.Get<bool>("reverse")});
  const SDVariable after = op.Get<bool>("exclusive") ? ChainScanBack(op, g, x)
                                                     : g + ChainScanBack(op, ChainMul(g, x), x);
  return {CastLike(ChainMul(after, before), op.input())};
}

const OpDescriptor& kCumProd = RegisterOp({
    .name = "cumprod",
    .summary = "The running product along an axis.",
    .attributes = kCumulativeAttributes,
    .infer = RunningType,
    .gradient = CumProdGradient,
    .batch = BatchByShiftingAxes,
});

const OpDescriptor& kProd = FusedOp({
    .name = "prod",
    .summary = "The product along axes.",
    .attributes = ReduceAttributes(),
    .decompose = OverNumbers([](const NodeView& op, const Variables& x) {
      const SDVariable rows = WithoutEmptyAxes(AsRows(x[0], ReducedAxes(op)), {-1}, 1);
      return AsResult(op, At(CumProd(rows, -1), -1, -1));
    }),
});

SDVariable Accumulate(const OpDescriptor& op, const Input& x, const Dim& axis,
                      CumulativeOptions options) {
  return Apply(op, {x},
               {{"axis", axis}, {"exclusive", options.exclusive}, {"reverse", options.reverse}});
}

}  // namespace

SDVariable CumSum(const Input& x, const Dim& axis, CumulativeOptions options) {
  return WithoutOverflow(Accumulate(kCumSum, x, axis, options));
}

SDVariable CumProd(const Input& x, const Dim& axis, CumulativeOptions options) {
  return WithoutOverflow(Accumulate(kCumProd, x, axis, options));
}

SDVariable Prod(const Input& x, const Axes& axes, ReduceOptions options) {
  return WithoutOverflow(ApplyReduction(kProd, {x}, axes, options).front());
}

}  // namespace cotangent
