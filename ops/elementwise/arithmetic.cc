#include "cotangent/ops/elementwise/arithmetic.h"

#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/op_families.h"

namespace cotangent {
namespace {

using enum TypeClass;

const OpDescriptor& kAdd = ElementwiseOp(
    "add", "a + b.", 2, kNumeric, [](const SDVariable& g, const NodeView&, int) { return g; });

const OpDescriptor& kSub =
    ElementwiseOp("sub", "a - b.", 2, kNumeric,
                  [](const SDVariable& g, const NodeView&, int i) { return i == 0 ? g : -g; });

const OpDescriptor& kNeg = ElementwiseOp(
    "neg", "-x.", 1, kNumeric, [](const SDVariable& g, const NodeView&, int) { return -g; });

SDVariable ProductRule(const SDVariable& g, const NodeView& op, int i) {
  return ChainMul(g, op.input(1 - i));
}

const OpDescriptor& kMul = ElementwiseOp("mul", "a * b.", 2, kNumeric, ProductRule);

// In the slope of a `chain_mul` by its second input, both factors are cotangents.
const OpDescriptor& kCotangentMul =
    ElementwiseOp("cotangent_mul", "a * b, but 0 wherever either is 0.", 2, kFloat,
                  [](const SDVariable& g, const NodeView& op, int i) {
                    return Apply(op.descriptor(), {g, op.input(1 - i)});
                  });

const OpDescriptor& kChainMul = ElementwiseOp(
    "chain_mul", "a * b, but 0 wherever a is 0.", 2, kFloat,
    [](const SDVariable& g, const NodeView& op, int i) {
      return i == 0 ? ChainMul(g, op.input(1)) : Apply(kCotangentMul, {g, op.input(0)});
    });

// d(a / b) = da / b - (a / b) db / b.
const OpDescriptor& kDiv =
    ElementwiseOp("div", "a / b.", 2, kNumeric, [](const SDVariable& g, const NodeView& op, int i) {
      return ChainMul(g, i == 0 ? 1 / op.input(1) : -op.output() / op.input(1));
    });

const OpDescriptor& kFloorDiv = ElementwiseOp("floor_div", "floor(a / b).", 2, kNumeric);

const OpDescriptor& kMod = ElementwiseOp(
    "mod", "a - b floor(a / b).", 2, kNumeric, [](const SDVariable& g, const NodeView& op, int i) {
      return i == 0 ? g : ChainMul(g, -FloorDiv(op.input(0), op.input(1)));
    });

// d(a^b) = b a^(b-1) da + a^b log(a) db. At a = 0 both terms can read 0 * infinity where the limit
// is 0, so a harmless argument stands in there.
const OpDescriptor& kPow = ElementwiseOp(
    "pow", "a to the power b.", 2, kFloat, [](const SDVariable& g, const NodeView& op, int i) {
      const SDVariable a = op.input(0);
      const SDVariable b = op.input(1);
      if (i == 1) return ChainMul(g, op.output() * Log(Select(Equal(a, 0), 1, a)));
      return ChainMul(g, b * Pow(a, Select(And(Equal(a, 0), Equal(b, 0)), 1, b - 1)));
    });

SDVariable ToTheWinner(const SDVariable& g, const NodeView& op, int i) {
  const SDVariable share = Select(Equal(op.input(0), op.input(1)), g * 0.5, g);
  return Select(Equal(op.input(i), op.output()), share, 0);
}

const OpDescriptor& kMaximum =
    ElementwiseOp("maximum", "The greater of a and b.", 2, kNumeric, ToTheWinner);

const OpDescriptor& kMinimum =
    ElementwiseOp("minimum", "The lesser of a and b.", 2, kNumeric, ToTheWinner);

}  // namespace

SDVariable operator+(const Operand& a, const Operand& b) { return ApplyBinary(kAdd, a, b); }
SDVariable operator-(const Operand& a, const Operand& b) { return ApplyBinary(kSub, a, b); }
SDVariable operator*(const Operand& a, const Operand& b) { return ApplyBinary(kMul, a, b); }
SDVariable operator/(const Operand& a, const Operand& b) { return ApplyBinary(kDiv, a, b); }
SDVariable operator-(const Input& x) { return Apply(kNeg, {x}); }

SDVariable& operator+=(SDVariable& a, const Operand& b) { return a = Input(a, b.location()) + b; }
SDVariable& operator-=(SDVariable& a, const Operand& b) { return a = Input(a, b.location()) - b; }
SDVariable& operator*=(SDVariable& a, const Operand& b) { return a = Input(a, b.location()) * b; }
SDVariable& operator/=(SDVariable& a, const Operand& b) { return a = Input(a, b.location()) / b; }

SDVariable FloorDiv(const Operand& a, const Operand& b) { return ApplyBinary(kFloorDiv, a, b); }
SDVariable Mod(const Operand& a, const Operand& b) { return ApplyBinary(kMod, a, b); }
SDVariable Maximum(const Operand& a, const Operand& b) { return ApplyBinary(kMaximum, a, b); }
SDVariable Minimum(const Operand& a, const Operand& b) { return ApplyBinary(kMinimum, a, b); }

SDVariable Pow(const Operand& base, const Operand& exponent) {
  return ApplyBinary(kPow, base, exponent);
}

SDVariable ChainMul(const Operand& cotangent, const Operand& slope) {
  return ApplyBinary(kChainMul, cotangent, slope);
}

}  // namespace cotangent
