#include "cotangent/ops/elementwise/logic.h"

#include <limits>
#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

using enum TypeClass;

const OpDescriptor& kEqual = PredicateOp("equal", "a == b.", 2, kAny);
const OpDescriptor& kNotEqual = PredicateOp("not_equal", "a != b.", 2, kAny);
const OpDescriptor& kLess = PredicateOp("less", "a < b.", 2, kNumeric);
const OpDescriptor& kLessEqual = PredicateOp("less_equal", "a <= b.", 2, kNumeric);
const OpDescriptor& kGreater = PredicateOp("greater", "a > b.", 2, kNumeric);
const OpDescriptor& kGreaterEqual = PredicateOp("greater_equal", "a >= b.", 2, kNumeric);
const OpDescriptor& kAnd = PredicateOp("and", "a and b.", 2, kBool);
const OpDescriptor& kOr = PredicateOp("or", "a or b.", 2, kBool);
const OpDescriptor& kNot = PredicateOp("not", "Not x.", 1, kBool);

const OpDescriptor& kIsNan = RegisterOp({
    .name = "is_nan",
    .summary = "Whether x is NaN.",
    .decompose = [](const NodeView&, const Variables& x) -> Variables {
      RequireFloats(x);
      return {NotEqual(x[0], x[0])};
    },
    .differentiable = false,
});

const OpDescriptor& kIsFinite = RegisterOp({
    .name = "is_finite",
    .summary = "Whether x is neither infinite nor NaN.",
    .decompose = [](const NodeView&, const Variables& x) -> Variables {
      RequireFloats(x);
      return {Abs(x[0]) < std::numeric_limits<double>::infinity()};
    },
    .differentiable = false,
});

const OpDescriptor& kSelect = RegisterOp({
    .name = "select",
    .summary = "a where the condition holds, and b elsewhere.",
    .operands = {3},
    .infer = [](const NodeView& op) -> Types {
      RequireType(op.input(0), kBool);
      RequireSameType(op.input(1), op.input(2));
      return {{op.input(1).dtype(), ElementwiseShape(op)}};
    },
    .gradient = PerInput([](const Backward& op, int i) {
      const SDVariable& g = op.cotangent();
      return SumTo(i == 1 ? Select(op.input(), g, 0) : Select(op.input(), 0, g),
                   op.input(i).shape());
    }),
    .tangent = LinearTangent,
    .elementwise = true,
});

const OpDescriptor& kCheck = RegisterOp({
    .name = "check",
    .summary = "x, after checking that a condition holds everywhere.",
    .operands = {2},
    .attributes = {{"message", AttributeType::kString}},
    .infer = [](const NodeView& op) -> Types {
      RequireType(op.input(1), kBool);
      return {op.input().type()};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {Check(op.cotangent(), op.input(1), op.Get<std::string>("message"))};
    },
    .tangent = LinearTangent,
    .batch = [](const BatchedNode& op) { return Reapply(op, {op.Batched(0), op.Current(1)}); },
});

}  // namespace

SDVariable Equal(const Operand& a, const Operand& b) { return ApplyBinary(kEqual, a, b); }
SDVariable NotEqual(const Operand& a, const Operand& b) { return ApplyBinary(kNotEqual, a, b); }
SDVariable operator<(const Operand& a, const Operand& b) { return ApplyBinary(kLess, a, b); }
SDVariable operator<=(const Operand& a, const Operand& b) { return ApplyBinary(kLessEqual, a, b); }
SDVariable operator>(const Operand& a, const Operand& b) { return ApplyBinary(kGreater, a, b); }
SDVariable operator>=(const Operand& a, const Operand& b) {
  return ApplyBinary(kGreaterEqual, a, b);
}
SDVariable IsNan(const Input& x) { return Apply(kIsNan, {x}); }
SDVariable IsFinite(const Input& x) { return Apply(kIsFinite, {x}); }
SDVariable And(const Input& a, const Input& b) { return Apply(kAnd, {a, b}); }
SDVariable Or(const Input& a, const Input& b) { return Apply(kOr, {a, b}); }
SDVariable Not(const Input& x) { return Apply(kNot, {x}); }

SDVariable Select(const Input& condition, const Operand& a, const Operand& b) {
  return ApplyToOperands(kSelect, {condition}, {a, b});
}

SDVariable Check(const Input& x, const Input& condition, std::string message) {
  return Apply(kCheck, {x, condition}, {{"message", std::move(message)}});
}

}  // namespace cotangent
