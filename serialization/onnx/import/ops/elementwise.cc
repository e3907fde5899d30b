// Arithmetic, comparisons, casts and activations.

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/bitwise.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/functions.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/trigonometry.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/serialization/onnx/import/quantized.h"

namespace cotangent::onnx {
namespace {

auto Unary(SDVariable (*function)(const Input&)) {
  return [function](const Op& op) { return function(op[0]); };
}

// Before opset 7, `axis` says where the axes of the second input lie among those of the first.
SDVariable Second(const Op& op) {
  if (op.version >= 7 || !op.Flag("broadcast") || !op.Has("axis")) return op[1];
  Dims shape = op[1].shape();
  shape.resize(std::max(op[0].rank() - NormalizeAxis(op.Int("axis"), op[0].rank()), op[1].rank()),
               1);
  return Reshape(op[1], shape);
}

auto Binary(SDVariable (*function)(const Operand&, const Operand&)) {
  return [function](const Op& op) { return function(op[0], Second(op)); };
}

auto Logical(SDVariable (*function)(const Input&, const Input&)) {
  return [function](const Op& op) { return function(op[0], Second(op)); };
}

auto Variadic(SDVariable (*function)(const Operand&, const Operand&)) {
  return [function](const Op& op) {
    SDVariable result = op[0];
    for (const SDVariable& next : op.Inputs(1)) result = function(result, next);
    return result;
  };
}

// Whether the exponent is a constant that the type holds, such as the 2 of a square.
bool HoldsExactly(const Op& op, DataType dtype) {
  const std::optional<NDArray> exponent = op.folder.ArrayOf(op[1]);
  return exponent && exponent->Cast(dtype).ToVector<double>() == exponent->ToVector<double>();
}

SDVariable Power(const Op& op) {
  const DataType dtype = op[0].dtype();
  if (IsFloat(dtype)) {
    // The base's type may not hold the exponent: float16 has no odd number above 2,048.
    const DataType exponent = op[1].dtype();
    const DataType common = exponent == dtype || HoldsExactly(op, dtype) ? dtype
                            : IsFloat(exponent) && SizeOf(exponent) <= 4 && SizeOf(dtype) <= 4
                                ? DataType::kFloat32
                                : DataType::kFloat64;
    return As(Pow(As(op[0], common), As(Second(op), common)), dtype);
  }
  const SDVariable power = Pow(Cast(op[0], DataType::kFloat64), As(op[1], DataType::kFloat64));
  // A whole power of a whole number must not come out just under it.
  return Cast(IsFloat(op[1].dtype()) ? power : Select(op[1] < 0, power, Round(power)), dtype);
}

SDVariable Clipped(const Op& op) {
  if (op.version < 11) return Clip(op[0], op.Float("min"), op.Float("max"));
  if (op.HasInput(1) && op.HasInput(2)) return Clip(op[0], op[1], op[2]);
  if (op.HasInput(1)) return Select(op[0] < op[1], op[1], op[0]);
  return op.HasInput(2) ? Select(op[0] > op[2], op[2], op[0]) : op[0];
}

SDVariable Infinite(const Op& op) {
  SDVariable infinite = IsInf(op[0]);
  if (!op.Flag("detect_negative")) infinite = And(infinite, op[0] > 0);
  return op.Flag("detect_positive") ? infinite : And(infinite, op[0] < 0);
}

SDVariable ParametricRelu(const Op& op) {
  const bool by_channel = op.version < 7 && op[1].rank() == 1 && op[0].rank() > 1;
  const SDVariable slope = by_channel ? Along(op[1], 1, op[0].rank()) : op[1];
  return IsFloat(slope.dtype()) ? PRelu(op[0], slope) : Select(op[0] < 0, op[0] * slope, op[0]);
}

// Between integers of one width, a cast keeps the bits.
SDVariable SameBits(const Op& op) {
  const DataType from = op[0].dtype();
  const DataType to = op.Type("to");
  if (from == to || (!IsFloat(from) && IsInteger(to) && SizeOf(from) == SizeOf(to)))
    return As(op[0], to);
  Fail(ErrorCode::kUnsupported, "the bits of ", from, " cannot be read as ", to, ".");
}

SDVariable Shift(const Op& op) {
  const auto shift = op.Choice("direction", {std::pair(std::string_view("LEFT"), &ShiftLeft),
                                             std::pair(std::string_view("RIGHT"), &ShiftRight)});
  return shift(op[0], op[1]);
}

}  // namespace

Converters ElementwiseConverters() {
  return {
      {"Abs", Unary(Abs)},
      {"Acos", Unary(Acos)},
      {"Acosh", Unary(Acosh)},
      {"Asin", Unary(Asin)},
      {"Asinh", Unary(Asinh)},
      {"Atan", Unary(Atan)},
      {"Atanh", Unary(Atanh)},
      {"BitwiseNot", Unary(BitwiseNot)},
      {"Ceil", Unary(Ceil)},
      {"Cos", Unary(Cos)},
      {"Cosh", Unary(Cosh)},
      {"Erf", Unary(Erf)},
      {"Exp", Unary(Exp)},
      {"Floor", Unary(Floor)},
      {"HardSwish", Unary(HardSwish)},
      {"IsNaN", Unary(IsNan)},
      {"Log", Unary(Log)},
      {"Mish", Unary(Mish)},
      {"Neg", Unary(operator-)},
      {"Not", Unary(Not)},
      {"Reciprocal", Unary(Reciprocal)},
      {"Round", Unary(Round)},
      {"Sigmoid", Unary(Sigmoid)},
      {"Sign", Unary(Sign)},
      {"Sin", Unary(Sin)},
      {"Sinh", Unary(Sinh)},
      {"Softplus", Unary(Softplus)},
      {"Softsign", Unary(Softsign)},
      {"Sqrt", Unary(Sqrt)},
      {"Tan", Unary(Tan)},
      {"Tanh", Unary(Tanh)},

      {"Add", Binary(operator+)},
      {"BitwiseAnd", Binary(BitwiseAnd)},
      {"BitwiseOr", Binary(BitwiseOr)},
      {"BitwiseXor", Binary(BitwiseXor)},
      {"Div", Binary(operator/)},
      {"Equal", Binary(Equal)},
      {"Greater", Binary(operator>)},
      {"GreaterOrEqual", Binary(operator>=)},
      {"Less", Binary(operator<)},
      {"LessOrEqual", Binary(operator<=)},
      {"Mul", Binary(operator*)},
      {"Sub", Binary(operator-)},
      {"And", Logical(And)},
      {"Or", Logical(Or)},
      {"Xor", Logical(Xor)},
      {"Max", Variadic(Maximum)},
      {"Min", Variadic(Minimum)},
      {"Sum", Variadic(operator+)},
      {"Mean", [](const Op& op) { return Variadic(operator+)(op) / op.items.size(); }},

      {"BitShift", Shift},
      {"Clip", Clipped},
      {"IsInf", Infinite},
      {"Mod", [](const Op& op) { return (op.Flag("fmod") ? Fmod : Mod)(op[0], op[1]); }},
      {"Pow", Power},
      {"Where", [](const Op& op) { return Select(op[0], op[1], op[2]); }},

      {"BitCast", SameBits},
      {"Cast", Converted},
      {"CastLike", Converted},
      {"Identity", [](const Op& op) { return op.items.front(); }},

      {"Celu", [](const Op& op) { return Celu(op[0], op.Float("alpha")); }},
      {"Elu", [](const Op& op) { return Elu(op[0], op.Float("alpha")); }},
      {"Gelu",
       [](const Op& op) {
         return Gelu(op[0], op.Choice<GeluForm>("approximate", {{"none", GeluForm::kExact},
                                                                {"tanh", GeluForm::kTanh}}));
       }},
      {"HardSigmoid",
       [](const Op& op) { return HardSigmoid(op[0], {op.Float("alpha"), op.Float("beta")}); }},
      {"LeakyRelu", [](const Op& op) { return LeakyRelu(op[0], op.Float("alpha")); }},
      {"PRelu", ParametricRelu},
      {"Relu",
       [](const Op& op) { return IsFloat(op[0].dtype()) ? Relu(op[0]) : Maximum(op[0], 0); }},
      {"Selu", [](const Op& op) { return Selu(op[0], {op.Float("alpha"), op.Float("gamma")}); }},
      {"Swish", [](const Op& op) { return Swish(op[0], op.Float("alpha")); }},
      {"ThresholdedRelu", [](const Op& op) { return ThresholdedRelu(op[0], op.Float("alpha")); }},
  };
}

}  // namespace cotangent::onnx
