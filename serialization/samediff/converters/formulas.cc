#include "cotangent/serialization/samediff/converters/formulas.h"

#include <array>
#include <cmath>
#include <numbers>

#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/serialization/samediff/op_call.h"

namespace cotangent::samediff {
namespace {

constexpr double kPi = std::numbers::pi;

// Stirling's series at x + 10, brought back by Gamma(x + 1) = x Gamma(x). For x > 0 its error is
// below 1e-13.
SDVariable LogGammaOfPositive(const SDVariable& x) {
  constexpr int kShift = 10;
  constexpr std::array kSeries = {1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12};
  const SDVariable z = x + kShift;
  SDVariable series = ZerosLike(z);
  for (const double coefficient : kSeries) series = series / Square(z) + coefficient;
  SDVariable result = (z - 0.5) * Log(z) - z + 0.5 * std::log(2 * kPi) + series / z;
  for (int i = 0; i < kShift; ++i) result -= Log(x + i);
  return result;
}

}  // namespace

SDVariable Meets(const SDVariable& given, double mode, const Operand& value, double epsilon) {
  const SDVariable x = IsFloat(given.dtype()) ? given : Cast(given, DataType::kFloat64);
  switch (mode >= 0 && mode < 16 ? static_cast<int>(mode) : -1) {
    case 0:
      return Abs(x - value) <= epsilon;
    case 1:
      return Abs(x - value) > epsilon;
    case 2:
      return x < value;
    case 3:
      return x > value;
    case 4:
      return x <= value;
    case 5:
      return x >= value;
    case 6:
      return Abs(x) < value;
    case 7:
      return Abs(x) > value;
    case 8:
      return IsInf(x);
    case 9:
      return IsNan(x);
    case 10:
      return Equal(x, value);
    case 11:
      return NotEqual(x, value);
    case 12:
      return Abs(x) >= value;
    case 13:
      return Abs(x) <= value;
    case 14:
      return IsFinite(x);
    case 15:
      return Not(IsFinite(x));
    default:
      Fail(ErrorCode::kUnsupported, "there is no condition with the number ", mode, ".");
  }
}

SDVariable LogPoisson(const SDVariable& count, const SDVariable& log_rate, bool full) {
  const SDVariable loss = Exp(log_rate) - count * log_rate;
  return full ? loss + count * Log(count) - count + 0.5 * Log(2 * kPi * count) : loss;
}

SDVariable LogGamma(const SDVariable& x) {
  const SDVariable wide = As(x, DataType::kFloat64);
  // Gamma(x) Gamma(1 - x) = pi / sin(pi x).
  const SDVariable positive = wide > 0;
  const SDVariable direct = LogGammaOfPositive(Select(positive, wide, 1 - wide));
  const SDVariable reflected = std::log(kPi) - Log(Abs(Sin(kPi * (wide - Round(wide))))) - direct;
  return As(Select(positive, direct, reflected), x.dtype());
}

// The sum over n of x^(a + n) exp(-x) / Gamma(a + n + 1), whose terms rise until a + n passes x.
SDVariable IncompleteGamma(const SDVariable& a, const SDVariable& x) {
  constexpr double kLogOfNegligible = -40;
  constexpr int kMostTerms = 1 << 20;
  const SDVariable shape = As(a, DataType::kFloat64);
  // Beyond this the function is 1 to the last bit.
  const SDVariable z = Minimum(As(x, DataType::kFloat64), shape + 10 * Sqrt(shape) + 50);
  const SDVariable log_first = shape * Log(z) - z - LogGamma(shape + 1);
  const Variables last = While(
      {Full(x.ir(), {DataType::kFloat64, {}}, 1), log_first, Exp(log_first)},
      [&](const Variables& state) {
        const SDVariable counts =
            Or(state[1] > Log(state[2]) + kLogOfNegligible, shape + state[0] < z);
        return And(Any(counts), state[0] < kMostTerms);
      },
      [&](const Variables& state) {
        const SDVariable log_term = state[1] + Log(z / (shape + state[0]));
        return Variables{state[0] + 1, log_term, state[2] + Exp(log_term)};
      });
  return As(last[2], x.dtype());
}

}  // namespace cotangent::samediff
