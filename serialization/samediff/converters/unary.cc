// Elementwise functions of one array.

#include "cotangent/ops/elementwise/unary.h"

#include <cmath>
#include <numbers>

#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/bitwise.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/functions.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/trigonometry.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/activations/derivatives.h"
#include "cotangent/serialization/samediff/converters/converter.h"
#include "cotangent/serialization/samediff/converters/formulas.h"

namespace cotangent::samediff {
namespace {

using Function = SDVariable (*)(const Input&);

template <Function kFunction>
SDVariable OfNumbers(const OpCall& op) {
  return kFunction(op.input());
}

template <Function kFunction>
SDVariable OfFloats(const OpCall& op) {
  return kFunction(op.real());
}

// Integers are whole already.
template <Function kFunction>
SDVariable Rounding(const OpCall& op) {
  return IsFloat(op.input().dtype()) ? kFunction(op.input()) : op.input();
}

SDVariable RoundHalfAway(const Input& x) {
  const SDVariable whole = Floor(Abs(x));
  return Sign(x) * (whole + As(Abs(x) - whole >= 0.5, x.dtype()));
}

// The operand of a scalar op, or the first tArg of its custom twin.
double Setting(const OpCall& op, double fallback) {
  return op.node().scalar ? op.node().scalar->Item() : op.Float(0, fallback);
}

SDVariable ReluAbove(const SDVariable& x, double cutoff) {
  return cutoff == 0 && IsFloat(x.dtype()) ? Relu(x) : Select(x <= cutoff, cutoff, x);
}

SDVariable Indicator(const OpCall& op, const SDVariable& condition) {
  return As(condition, op.float_type());
}

SDVariable SigmoidSlope(const Input& x) { return TimesOneMinus(Sigmoid(x)); }
SDVariable TanhSlope(const Input& x) { return 1 - Square(Tanh(x)); }
SDVariable SwishSlope(const Input& x) { return Sigmoid(x) + x * SigmoidSlope(x); }

SDVariable MishSlope(const Input& x) {
  return Tanh(Softplus(x)) + x * TanhSlope(Softplus(x)) * Sigmoid(x);
}

SDVariable SeluSlope(const Input& x) {
  constexpr SeluOptions kSelu;
  return kSelu.scale * Select(x > 0, 1, kSelu.alpha * Exp(x));
}

SDVariable RationalTanhSlope(const Input& x) {
  const SDVariable u = 2 * Abs(x) / 3;
  const SDVariable divisor = 1 + u + Square(u) + 1.41645 * Square(Square(u));
  return 1.7159 * 2 / 3 * (1 + 2 * u + 4 * 1.41645 * Cube(u)) / Square(divisor);
}

// libnd4j cubes the coefficients along with x, so these two are not those of `GeluForm::kTanh`.
SDVariable PreciseGelu(const Input& x) {
  return x / 2 * (1 + Tanh(std::sqrt(2 / std::numbers::pi) * (x + Cube(0.044715 * x))));
}

SDVariable PreciseGeluSlope(const Input& x) {
  const SDVariable u = 0.797885 * x + Cube(0.0356774 * x);
  return 0.5 + (0.398942 * x + Cube(0.0535161 * x)) * TanhSlope(u) + 0.5 * Tanh(u);
}

// Keeps k x within a range where exp is safe.
SDVariable Stabilize(const OpCall& op) {
  const double limit = std::abs(3.79297773665 / op.Float(0));
  return Clip(op.real(), -limit, limit);
}

SDVariable ClipByValue(const OpCall& op) {
  const SDVariable x = op.input();
  if (op.has_input(2)) return Clip(x, As(op.input(1), x.dtype()), As(op.input(2), x.dtype()));
  return Clip(op.real(), op.Float(0), op.Float(1));
}

}  // namespace

Converters UnaryConverters() {
  return {
      {"identity TransformSame:15 TransformSame:21 TransformAny:0",
       [](const OpCall& op) { return op.input(); }},
      {"identity_n", [](const OpCall& op) { return op.inputs(); }},
      {"stop_gradient", OfNumbers<StopGradient>},
      {"cast", [](const OpCall& op) { return As(op.input(), op.dtype()); }},
      {"toggle_bits", OfNumbers<BitwiseNot>},

      {"TransformSame:0", OfNumbers<Abs>},
      {"TransformSame:1", OfNumbers<Sign>},
      {"TransformSame:3", [](const OpCall& op) { return -op.input(); }},
      {"TransformSame:4", Rounding<RoundHalfAway>},
      {"TransformSame:5 TransformStrict:18", OfFloats<TimesOneMinus>},
      {"cube TransformSame:6", OfNumbers<Cube>},
      {"TransformSame:7", [](const OpCall& op) { return 1 - op.input(); }},
      {"TransformSame:11", OfFloats<Reciprocal>},
      {"square TransformSame:12", OfNumbers<Square>},
      {"TransformSame:13",
       [](const OpCall& op) {
         return Select(Meets(op.input(), op.Float(3), op.Float(0), op.Float(2)), op.Float(1),
                       op.real());
       }},
      {"TransformSame:17", Rounding<Ceil>},
      {"Floor TransformSame:18", Rounding<Floor>},
      {"rint TransformStrict:48", Rounding<Round>},
      {"clipbyvalue ClipByValue TransformSame:19", ClipByValue},
      {"TransformFloat:1", OfFloats<Sqrt>},
      {"TransformFloat:3", OfFloats<Rsqrt>},

      {"TransformBool:1", OfFloats<IsInf>},
      {"TransformBool:2", OfFloats<IsNan>},
      {"TransformBool:3", OfFloats<IsFinite>},
      {"TransformBool:4", [](const OpCall& op) { return Not(IsFinite(op.real())); }},
      {"TransformBool:5",
       [](const OpCall& op) { return Meets(op.input(), op.Float(2), op.Float(0), op.Float(1)); }},
      {"TransformBool:6", [](const OpCall& op) { return op.input() > 0; }},
      {"boolean_not TransformBool:7", [](const OpCall& op) { return Not(op.truth()); }},
      {"TransformBool:8", [](const OpCall& op) { return op.input() < 0; }},

      {"TransformStrict:2",
       [](const OpCall& op) { return op.Float(0) * Tanh(op.Float(1) * op.real()); }},
      {"TransformStrict:3", [](const OpCall& op) { return op.Float(0) * op.real() + op.Float(1); }},
      {"TransformStrict:19", Stabilize},
      {"TransformStrict:20",
       [](const OpCall& op) { return Select(op.real() <= 0, 0x1p-14, op.real()); }},
      {"TransformStrict:22", OfFloats<Cos>},
      {"TransformStrict:23", OfFloats<Exp>},
      {"TransformStrict:24", OfFloats<Log>},
      {"TransformStrict:25",
       [](const OpCall& op) { return SetRange(op.real(), op.Float(0), op.Float(1)); }},
      {"TransformStrict:27", OfFloats<Sin>},
      {"TransformStrict:30", OfFloats<Acos>},
      {"TransformStrict:31", OfFloats<Asin>},
      {"TransformStrict:32", OfFloats<Atan>},
      {"TransformStrict:39", OfFloats<Sinh>},
      {"TransformStrict:40", OfFloats<Cosh>},
      {"TransformStrict:41", OfFloats<Tan>},
      {"Log1p TransformStrict:44", OfFloats<Log1p>},
      {"TransformStrict:45", OfFloats<Erf>},
      {"TransformStrict:46", OfFloats<Acosh>},
      {"TransformStrict:47", OfFloats<Asinh>},
      {"TransformStrict:50", OfFloats<Erfc>},
      {"TransformStrict:51", OfFloats<Expm1>},
      {"TransformStrict:52", OfFloats<Atanh>},
      {"lgamma", [](const OpCall& op) { return LogGamma(op.real()); }},

      // Activations. Those that have a setting are also scalar ops.
      {"sigmoid TransformStrict:26", OfFloats<Sigmoid>},
      {"softplus TransformStrict:28", OfFloats<Softplus>},
      {"tanh TransformStrict:29", OfFloats<Tanh>},
      {"hardtanh TransformStrict:33", [](const OpCall& op) { return HardTanh(op.real()); }},
      {"softsign TransformStrict:34", OfFloats<Softsign>},
      {"hardsigmoid TransformStrict:36", [](const OpCall& op) { return HardSigmoid(op.real()); }},
      {"rationaltanh TransformStrict:37", OfFloats<RationalTanh>},
      {"rectifiedtanh TransformStrict:38", OfFloats<RectifiedTanh>},
      {"selu TransformStrict:42", [](const OpCall& op) { return Selu(op.real()); }},
      {"TransformStrict:43", [](const OpCall& op) { return Swish(op.real()); }},
      {"TransformStrict:49", OfFloats<LogSigmoid>},
      {"TransformStrict:53", [](const OpCall& op) { return Gelu(op.real(), GeluForm::kSigmoid); }},
      {"TransformStrict:55", OfFloats<PreciseGelu>},
      {"TransformStrict:57", OfFloats<Mish>},
      {"relu Scalar:39", [](const OpCall& op) { return ReluAbove(op.input(), Setting(op, 0)); }},
      {"relu6 Scalar:40", [](const OpCall& op) { return HardTanh(op.real(), Setting(op, 0), 6); }},
      {"lrelu Scalar:35", [](const OpCall& op) { return LeakyRelu(op.real(), Setting(op, 0.01)); }},
      {"elu Scalar:7 TransformStrict:35",
       [](const OpCall& op) { return Elu(op.real(), Setting(op, 1)); }},
      {"thresholdedrelu",
       [](const OpCall& op) { return ThresholdedRelu(op.real(), Setting(op, 0)); }},
      {"crelu", [](const OpCall& op) { return CRelu(op.real()); }},

      // Their slopes, and those of other functions.
      {"TransformStrict:4", OfFloats<TanhSlope>},
      {"TransformStrict:5", [](const OpCall& op) { return Indicator(op, Abs(op.real()) <= 1); }},
      {"TransformStrict:6", OfFloats<SigmoidSlope>},
      {"TransformStrict:7", OfFloats<SoftsignDerivative>},
      {"TransformStrict:8", [](const OpCall& op) { return 1 / Square(Cos(op.real())); }},
      {"TransformStrict:9", OfFloats<SeluSlope>},
      {"TransformStrict:10",
       [](const OpCall& op) { return 0.2 * Indicator(op, Abs(op.real()) <= 2.5); }},
      {"TransformStrict:11", OfFloats<RationalTanhSlope>},
      {"TransformStrict:12",
       [](const OpCall& op) { return Select(op.real() > 0, TanhSlope(op.real()), 0); }},
      {"TransformStrict:13", OfFloats<SwishSlope>},
      {"TransformStrict:14",
       [](const OpCall& op) { return Rsqrt(op.real() - 1) * Rsqrt(op.real() + 1); }},
      {"TransformStrict:15", [](const OpCall& op) { return Rsqrt(Square(op.real()) + 1); }},
      {"TransformStrict:16", OfFloats<Cosh>},
      {"TransformStrict:17", [](const OpCall& op) { return Sigmoid(-op.real()); }},
      {"TransformStrict:21", [](const OpCall& op) { return 3 * Square(op.real()); }},
      {"TransformStrict:54", [](const OpCall& op) { return SwishSlope(1.702 * op.real()); }},
      {"TransformStrict:56", OfFloats<PreciseGeluSlope>},
      {"TransformStrict:58", OfFloats<MishSlope>},
      {"Scalar:8",
       [](const OpCall& op) { return Select(op.real() >= 0, 1, Setting(op, 1) * Exp(op.real())); }},
      {"Scalar:36",
       [](const OpCall& op) {
         return Select(op.real() >= 0, OnesLike(op.real()), Setting(op, 0.01));
       }},
      {"Scalar:41 Scalar:49", [](const OpCall& op) { return UnitStep(op.real(), Setting(op, 0)); }},
      {"sigmoid_bp", [](const OpCall& op) { return SigmoidDerivative(op.real(), op.real(1)); }},
      {"tanh_bp", [](const OpCall& op) { return TanhSlope(op.real()) * op.real(1); }},
  };
}

}  // namespace cotangent::samediff
