#include "cotangent/ops/elementwise/functions.h"

#include <cmath>
#include <numbers>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/rules/composite_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

const OpDescriptor& kCube = RegisterOp({
    .name = "cube",
    .summary = "x^3.",
    .decompose = [](const NodeView&, const Variables& x) -> Variables {
      RequireType(x[0], TypeClass::kNumeric);
      return {x[0] * Square(x[0])};
    },
});

const OpDescriptor& kSquaredDifference = RegisterOp({
    .name = "squared_difference",
    .summary = "(a - b)^2.",
    .operands = {2},
    .decompose = [](const NodeView&, const Variables& in) -> Variables {
      return {Square(in[0] - in[1])};
    },
});

const OpDescriptor& kFmod = RegisterOp({
    .name = "fmod",
    .summary = "The remainder of a / b that has the sign of a.",
    .operands = {2},
    .decompose = [](const NodeView&, const Variables& in) -> Variables {
      const SDVariable& a = in[0];
      const SDVariable& b = in[1];
      if (!IsFloat(a.dtype())) return {Select(Equal(b, 0), 0, a - a / b * b)};
      // Of two positive numbers, `Mod` is exact.
      const SDVariable negative = a < 0;
      const SDVariable size = Mod(Select(negative, -a, a), Abs(b));
      return {Select(negative, -size, size)};
    },
});

const OpDescriptor& kUnitStep = RegisterOp({
    .name = "unit_step",
    .summary = "1 where x is above a cutoff, and 0 elsewhere.",
    .operands = {2},
    .decompose = [](const NodeView&, const Variables& in) -> Variables {
      return {CastLike(in[0] > in[1], in[0])};
    },
    .differentiable = false,
});

const OpDescriptor& kReciprocal =
    UnaryFloatComposite("reciprocal", "1 / x.", [](V x) { return 1 / x; });

const OpDescriptor& kLogBase = RegisterOp({
    .name = "log_base",
    .summary = "The logarithm to a given base.",
    .attributes = {{"base", AttributeType::kFloat}},
    .decompose = OverFloats([](const NodeView& op, const Variables& x) {
      const double base = op.Get<double>("base");
      if (!std::isnormal(std::log(base))) {
        Fail(ErrorCode::kInvalidArgument, "the base must be positive, finite and not 1, but is ",
             base, ".");
      }
      return Log(x[0]) / std::log(base);
    }),
});

const OpDescriptor& kErfc = UnaryFloatOp("erfc", "1 - erf(x), accurate for large x.", [](V x, V) {
  return InWideFloat(x, [](V wide) { return -2 * std::numbers::inv_sqrtpi * Exp(-Square(wide)); });
});

const OpDescriptor& kTimesOneMinus =
    UnaryFloatComposite("times_one_minus", "x (1 - x).", [](V x) { return x * (1 - x); });

const OpDescriptor& kRectifiedTanh =
    UnaryFloatComposite("rectified_tanh", "max(tanh(x), 0).", [](V x) { return Relu(Tanh(x)); });

// With the sign taken into the numerator, and |t| as a branch, so that the derivatives at 0 are
// right.
const OpDescriptor& kRationalTanh = UnaryFloatComposite(
    "rational_tanh", "A rational function that is close to 1.7159 tanh(2 x / 3).", [](V x) {
      constexpr double kSaturated = 1e5;  // The fourth power has not overflowed yet.
      const SDVariable t = Minimum(Maximum(x * (2.0 / 3), -kSaturated), kSaturated);
      const SDVariable u = Select(t < 0, -t, t);
      const SDVariable factor = 1 + u * (1 + 1.41645 * Square(u));
      return 1.7159 * t * factor / (1 + u * factor);
    });

const OpDescriptor& kSetRange = RegisterOp({
    .name = "set_range",
    .summary = "x inside [low, high], and floor(x (high - low)) + low outside.",
    .attributes = {{"low", AttributeType::kFloat}, {"high", AttributeType::kFloat}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      RequireFloats(in);
      const SDVariable& x = in[0];
      const double low = op.Get<double>("low");
      const double high = op.Get<double>("high");
      if (!(low <= high)) {
        Fail(ErrorCode::kInvalidArgument, "the range [", low, ", ", high,
             "] is empty.\nGive the lower bound first.");
      }
      const SDVariable outside = InWideFloat(x, [&](V wide) {
        return Floor(low == 0 && high == 1 ? Sigmoid(wide) : wide * (high - low)) + low;
      });
      return {Select(And(x >= low, x <= high), x, outside)};
    },
});

}  // namespace

SDVariable Cube(const Input& x) { return Apply(kCube, {x}); }

SDVariable SquaredDifference(const Operand& a, const Operand& b) {
  return ApplyBinary(kSquaredDifference, a, b);
}

SDVariable Fmod(const Operand& a, const Operand& b) { return ApplyBinary(kFmod, a, b); }

SDVariable UnitStep(const Input& x, const Operand& cutoff) {
  return ApplyBinary(kUnitStep, x, cutoff);
}

SDVariable Reciprocal(const Input& x) { return Apply(kReciprocal, {x}); }
SDVariable Log(const Input& x, double base) { return Apply(kLogBase, {x}, {{"base", base}}); }
SDVariable Erfc(const Input& x) { return Apply(kErfc, {x}); }
SDVariable TimesOneMinus(const Input& x) { return Apply(kTimesOneMinus, {x}); }
SDVariable RectifiedTanh(const Input& x) { return Apply(kRectifiedTanh, {x}); }
SDVariable RationalTanh(const Input& x) { return Apply(kRationalTanh, {x}); }

SDVariable SetRange(const Input& x, double low, double high) {
  return Apply(kSetRange, {x}, {{"low", low}, {"high", high}});
}

}  // namespace cotangent
