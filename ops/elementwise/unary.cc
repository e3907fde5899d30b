#include "cotangent/ops/elementwise/unary.h"

#include <numbers>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

using enum TypeClass;
using V = const SDVariable&;

const OpDescriptor& kIdentity =
    ElementwiseOp("identity", "x.", 1, kAny, [](V g, const NodeView&, int) { return g; });

const OpDescriptor& kStopGradient =
    ElementwiseOp("stop_gradient", "x, treated as a constant when differentiating.", 1, kAny);

const OpDescriptor& kCast = RegisterOp({
    .name = "cast",
    .summary = "x converted to another type.",
    .attributes = {{"dtype", AttributeType::kDataType}},
    .infer = [](const NodeView& op) -> Types {
      const DataType dtype = op.Get<DataType>("dtype");
      if ((dtype == DataType::kString) != (op.input().dtype() == DataType::kString)) {
        Fail(ErrorCode::kTypeMismatch, op.input(), ", which does not convert to ", dtype, ".");
      }
      return {{dtype, op.input().shape()}};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {Cast(op.cotangent(), op.input().dtype())};
    },
    .tangent = LinearTangent,
    .elementwise = true,
});

const OpDescriptor& kAbs =
    ElementwiseOp("abs", "|x|.", 1, kNumeric,
                  [](V g, const NodeView& op, int) { return ChainMul(g, Sign(op.input())); });

const OpDescriptor& kSign = ElementwiseOp("sign", "-1, 0 or 1, and NaN for NaN.", 1, kNumeric);

const OpDescriptor& kSquare = ElementwiseOp(
    "square", "x^2.", 1, kNumeric,
    [](V g, const NodeView& op, int) { return ChainMul(g, op.input() + op.input()); });

// Slopes are written from the output where they can be, so that the input need not stay alive.
const OpDescriptor& kSqrt =
    UnaryFloatOp("sqrt", "The square root.", [](V, V y) { return 0.5 / y; });

const OpDescriptor& kRsqrt =
    UnaryFloatOp("rsqrt", "1 / sqrt(x).", [](V, V y) { return -0.5 * y * Square(y); });

const OpDescriptor& kExp = UnaryFloatOp("exp", "e^x.", [](V, V y) { return y; });

const OpDescriptor& kExpm1 =
    UnaryFloatOp("expm1", "e^x - 1, accurate near 0.", [](V x, V) { return Exp(x); });

const OpDescriptor& kLog =
    UnaryFloatOp("log", "The natural logarithm.", [](V x, V) { return 1 / x; });

const OpDescriptor& kLog1p =
    UnaryFloatOp("log1p", "log(1 + x), accurate near 0.", [](V x, V) { return 1 / (1 + x); });

const OpDescriptor& kSin = UnaryFloatOp("sin", "The sine.", [](V x, V) { return Cos(x); });

const OpDescriptor& kCos = UnaryFloatOp("cos", "The cosine.", [](V x, V) { return -Sin(x); });

const OpDescriptor& kTanh =
    UnaryFloatOp("tanh", "The hyperbolic tangent.", [](V, V y) { return 1 - Square(y); });

const OpDescriptor& kSigmoid =
    UnaryFloatOp("sigmoid", "1 / (1 + exp(-x)).", [](V, V y) { return y * (1 - y); });

const OpDescriptor& kErf = UnaryFloatOp("erf", "The error function.", [](V x, V) {
  return 2 * std::numbers::inv_sqrtpi * Exp(-Square(x));
});

const OpDescriptor& kFloor = ElementwiseOp("floor", "Rounds down.", 1, kFloat);
const OpDescriptor& kCeil = ElementwiseOp("ceil", "Rounds up.", 1, kFloat);
const OpDescriptor& kRound =
    ElementwiseOp("round", "Rounds to nearest, halves to even.", 1, kFloat);

}  // namespace

SDVariable Cast(const Input& x, DataType dtype) { return Apply(kCast, {x}, {{"dtype", dtype}}); }
SDVariable Identity(const Input& x) { return Apply(kIdentity, {x}); }
SDVariable StopGradient(const Input& x) { return Apply(kStopGradient, {x}); }
SDVariable Abs(const Input& x) { return Apply(kAbs, {x}); }
SDVariable Sign(const Input& x) { return Apply(kSign, {x}); }
SDVariable Square(const Input& x) { return Apply(kSquare, {x}); }
SDVariable Sqrt(const Input& x) { return Apply(kSqrt, {x}); }
SDVariable Rsqrt(const Input& x) { return Apply(kRsqrt, {x}); }
SDVariable Exp(const Input& x) { return Apply(kExp, {x}); }
SDVariable Expm1(const Input& x) { return Apply(kExpm1, {x}); }
SDVariable Log(const Input& x) { return Apply(kLog, {x}); }
SDVariable Log1p(const Input& x) { return Apply(kLog1p, {x}); }
SDVariable Sin(const Input& x) { return Apply(kSin, {x}); }
SDVariable Cos(const Input& x) { return Apply(kCos, {x}); }
SDVariable Tanh(const Input& x) { return Apply(kTanh, {x}); }
SDVariable Sigmoid(const Input& x) { return Apply(kSigmoid, {x}); }
SDVariable Erf(const Input& x) { return Apply(kErf, {x}); }
SDVariable Floor(const Input& x) { return Apply(kFloor, {x}); }
SDVariable Ceil(const Input& x) { return Apply(kCeil, {x}); }
SDVariable Round(const Input& x) { return Apply(kRound, {x}); }

}  // namespace cotangent
