#include "cotangent/ops/elementwise/trigonometry.h"

#include <limits>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/composite_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

const OpDescriptor& kTan =
    UnaryFloatComposite("tan", "The tangent.", [](V x) { return Sin(x) / Cos(x); });

// 1 / sqrt(1 - x^2), factored so that it stays accurate near 1.
SDVariable AsinSlope(V x, V /*y*/) { return Rsqrt((1 - x) * (1 + x)); }

const OpDescriptor& kAsin = UnaryFloatOp("asin", "The inverse sine.", AsinSlope);

const OpDescriptor& kAcos =
    UnaryFloatOp("acos", "The inverse cosine.", [](V x, V y) { return -AsinSlope(x, y); });

const OpDescriptor& kAtan =
    UnaryFloatComposite("atan", "The inverse tangent.", [](V x) { return Atan2(x, 1); });

// d atan2(y, x) = (x dy - y dx) / (x^2 + y^2). Any scale cancels, and this one keeps the squares in
// range.
SDVariable Atan2Chain(V g, const NodeView& op, int i) {
  const SDVariable scale = StopGradient(Maximum(Abs(op.input(0)), Abs(op.input(1))));
  const SDVariable y = op.input(0) / scale;
  const SDVariable x = op.input(1) / scale;
  const SDVariable flat =
      Or(Equal(scale, 0), Equal(scale, std::numeric_limits<double>::infinity()));
  return ChainMul(g, Select(flat, 0, (i == 0 ? x : -y) / (Square(x) + Square(y)) / scale));
}

const OpDescriptor& kAtan2 =
    ElementwiseOp("atan2", "The angle of the point (x, y).", 2, TypeClass::kFloat, Atan2Chain);

const OpDescriptor& kSinh =
    UnaryFloatOp("sinh", "The hyperbolic sine.", [](V x, V) { return Cosh(x); });

const OpDescriptor& kCosh =
    UnaryFloatOp("cosh", "The hyperbolic cosine.", [](V x, V) { return Sinh(x); });

const OpDescriptor& kAsinh = UnaryFloatOp("asinh", "The inverse hyperbolic sine.", [](V x, V) {
  return InWideFloat(x, [](V wide) { return Rsqrt(1 + Square(wide)); });
});

const OpDescriptor& kAcosh = UnaryFloatOp("acosh", "The inverse hyperbolic cosine.",
                                          [](V x, V) { return Rsqrt(x - 1) * Rsqrt(x + 1); });

const OpDescriptor& kAtanh = UnaryFloatComposite("atanh", "The inverse hyperbolic tangent.",
                                                 [](V x) { return 0.5 * (Log1p(x) - Log1p(-x)); });

}  // namespace

SDVariable Tan(const Input& x) { return Apply(kTan, {x}); }
SDVariable Asin(const Input& x) { return Apply(kAsin, {x}); }
SDVariable Acos(const Input& x) { return Apply(kAcos, {x}); }
SDVariable Atan(const Input& x) { return Apply(kAtan, {x}); }
SDVariable Atan2(const Operand& y, const Operand& x) { return ApplyBinary(kAtan2, y, x); }
SDVariable Sinh(const Input& x) { return Apply(kSinh, {x}); }
SDVariable Cosh(const Input& x) { return Apply(kCosh, {x}); }
SDVariable Asinh(const Input& x) { return Apply(kAsinh, {x}); }
SDVariable Acosh(const Input& x) { return Apply(kAcosh, {x}); }
SDVariable Atanh(const Input& x) { return Apply(kAtanh, {x}); }

}  // namespace cotangent
