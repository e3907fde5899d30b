// Arithmetic, comparisons, casts and activations.

#include "cotangent/ops/math/elementwise.h"

#include <cmath>
#include <numbers>

#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/logic.h"
#include "cotangent/ops/math/bitwise.h"
#include "cotangent/ops/math/predicates.h"
#include "cotangent/ops/math/trigonometry.h"
#include "cotangent/ops/sources.h"
#include "cotangent/ops/unary.h"
#include "cotangent/serialization/onnx/export/emitters.h"

namespace cotangent::onnx {
namespace {

constexpr DataType kBits = DataType::kUInt64;

auto Through(SDVariable (*rewriting)(const Variables&)) {
  return [rewriting](const Site& site) { return site.Rewrite(rewriting); };
}

// Ours saturates and turns NaN into 0, where ONNX leaves the result open.
Name Converted(const Site& site) {
  Builder& out = site.out;
  const DataType to = site.Get<DataType>("dtype");
  if (to == site.dtype()) return site.in[0];
  if (!IsFloat(site.dtype()) || !IsInteger(to)) return out.Cast(site.in[0], to);
  constexpr DataType kReal = DataType::kFloat64;
  const double end = std::ldexp(1, static_cast<int>(8 * SizeOf(to)) - (IsUnsigned(to) ? 0 : 1));
  const Name x = out.Cast(site.in[0], kReal);
  const Name number = out.Add("Where", {out.Add("IsNaN", {x}), out.Scalar(0, kReal), x});
  return out.Cast(out.Add("Clip", {number, out.Scalar(IsUnsigned(to) ? 0 : -end, kReal),
                                   out.Scalar(std::nextafter(end, 0), kReal)}),
                  to);
}

// Of integers, ours give 0 where ONNX's would stop the process.
Name Dividing(const Site& site, const char* op, const PlainAttributes& attributes = {}) {
  Builder& out = site.out;
  if (IsFloat(site.dtype())) return out.Add(op, site.in, attributes);
  const Name zero =
      out.Cast(out.Add("Equal", {site.in[1], out.Scalar(0, site.dtype())}), site.dtype());
  const Name result = out.Add(op, {site.in[0], out.Add("Add", {site.in[1], zero})}, attributes);
  return out.Add("Sub", {result, out.Add("Mul", {result, zero})});
}

Name Modulo(const Site& site) {
  if (!IsFloat(site.dtype())) return Dividing(site, "Mod");
  return site.Rewrite([](const Variables& x) {
    const SDVariable rest = Fmod(x[0], x[1]);
    return Select(And(NotEqual(rest, 0), Xor(rest < 0, x[1] < 0)), rest + x[1], rest);
  });
}

SDVariable FlooredQuotient(const Variables& x) {
  if (IsFloat(x[0].dtype())) return Floor(x[0] / x[1]);
  const SDVariable inexact = NotEqual(Mod(x[0], x[1]), 0);
  return (x[0] / x[1]) - Cast(And(inexact, Xor(x[0] < 0, x[1] < 0)), x[0].dtype());
}

// ONNX shifts only unsigned integers, by less than their width.
auto Shift(std::string direction) {
  return [direction](const Site& site) {
    Builder& out = site.out;
    const Name count = out.Cast(site.in[1], DataType::kInt64);
    const auto bound = [&](const char* op, int value) {
      return out.Add(op, {count, out.Scalar(value, DataType::kInt64)});
    };
    const Name within = out.Add("And", {bound("Greater", -1), bound("Less", 64)});
    const auto bits = [&](const Name& x) { return out.Cast(out.Cast(x, DataType::kInt64), kBits); };
    // To repeat the sign bit, a negative number is inverted before and after.
    Name flip = out.Scalar(0, kBits);
    if (direction == "RIGHT" && !IsUnsigned(site.dtype())) {
      const Name negative = out.Add("Less", {site.in[0], out.Scalar(0, site.dtype())});
      flip = bits(out.Add("Neg", {out.Cast(negative, DataType::kInt64)}));
    }
    const Name kept =
        out.Add("Mul", {out.Add("BitwiseXor", {bits(site.in[0]), flip}), bits(within)});
    const Name shifted = out.Add("BitShift", {kept, out.Add("Mul", {bits(count), bits(within)})},
                                 {{"direction", direction}});
    return out.Cast(out.Add("BitwiseXor", {shifted, flip}), site.dtype());
  };
}

// Sums neighbouring fields of 1, 2, 4, ... bits.
SDVariable CountedBits(const Variables& in) {
  const int64_t width = 8 * SizeOf(in[0].dtype());
  SDVariable x = BitwiseAnd(Cast(in[0], kBits), ~uint64_t{0} >> (64 - width));
  for (int field = 1; field < width; field *= 2) {
    const uint64_t mask = ~uint64_t{0} / ((uint64_t{1} << field) + 1);
    x = BitwiseAnd(x, mask) + BitwiseAnd(ShiftRight(x, field), mask);
  }
  return Cast(x, in[0].dtype());
}

SDVariable Angle(const Variables& in) {
  const SDVariable& y = in[0];
  const SDVariable& x = in[1];
  // 1 / 0 has the sign of the zero.
  const auto negative = [](const SDVariable& v) { return Or(v < 0, 1 / v < 0); };
  const SDVariable slope = Select(Equal(Abs(x), Abs(y)), Abs(Sign(y)), Abs(y / x));
  const SDVariable size = Select(negative(x), std::numbers::pi - Atan(slope), Atan(slope));
  return Select(negative(y), -size, size);
}

// Dividing by what was really added cancels the rounding of the sum.
SDVariable LogOfOnePlus(const Variables& x) {
  const SDVariable sum = 1 + x[0];
  return Select(Abs(x[0]) > 0.5, Log(sum),
                Select(Equal(sum, 1), x[0], Log(sum) * x[0] / (sum - 1)));
}

SDVariable ExpLessOne(const Variables& x) {
  const SDVariable half = Tanh(x[0] / 2);
  return Select(Abs(x[0]) < 0.5, 2 * half / (1 - half), Exp(x[0]) - 1);
}

Name Negated(const Site& site) {
  if (!IsUnsigned(site.dtype())) return site.out.Add("Neg", site.in);
  return site.out.Add("Sub", {site.out.Scalar(0, site.dtype()), site.in[0]});
}

// What only training would take is left out.
Name Selected(const Site& site) {
  const bool is_settled =
      site.input(0).op() == "is_training" && site.input(2).type() == site.output().type();
  return is_settled ? site.in[2] : site.out.Add("Where", site.in);
}

}  // namespace

Emitters ElementwiseEmitters() {
  using In = const Variables&;
  return {
      {"abs", Same("Abs")},
      {"acos", Same("Acos")},
      {"acosh", Same("Acosh")},
      {"add", Same("Add")},
      {"and", Same("And"), kAnyType},
      {"asin", Same("Asin")},
      {"asinh", Same("Asinh")},
      {"atan", Same("Atan")},
      {"atanh", Same("Atanh")},
      {"bitwise_and", Same("BitwiseAnd"), kAnyType},
      {"bitwise_or", Same("BitwiseOr"), kAnyType},
      {"bitwise_xor", Same("BitwiseXor"), kAnyType},
      {"ceil", Same("Ceil")},
      {"cos", Same("Cos")},
      {"cosh", Same("Cosh")},
      {"equal", Same("Equal")},
      {"erf", Same("Erf")},
      {"exp", Same("Exp")},
      {"floor", Same("Floor")},
      {"greater", Same("Greater")},
      {"greater_equal", Same("GreaterOrEqual")},
      {"less", Same("Less")},
      {"less_equal", Same("LessOrEqual")},
      {"log", Same("Log")},
      {"maximum", Same("Max")},
      {"minimum", Same("Min")},
      {"mul", Same("Mul")},
      {"not", Same("Not"), kAnyType},
      {"or", Same("Or"), kAnyType},
      {"pow", Same("Pow")},
      {"reciprocal", Same("Reciprocal")},
      {"round", Same("Round")},
      {"select", Selected},
      {"sigmoid", Same("Sigmoid")},
      {"sign", Same("Sign")},
      {"sin", Same("Sin")},
      {"sinh", Same("Sinh")},
      {"sqrt", Same("Sqrt")},
      {"sub", Same("Sub")},
      {"tan", Same("Tan")},
      {"tanh", Same("Tanh")},

      {"elu", Same("Elu", {{"alpha", "alpha"}})},
      {"gelu", Same("Gelu")},
      {"gelu_tanh",
       [](const Site& site) { return site.out.Add("Gelu", site.in, {{"approximate", "tanh"}}); }},
      {"hard_sigmoid", Same("HardSigmoid", {{"slope", "alpha"}, {"offset", "beta"}})},
      {"hard_swish", Same("HardSwish")},
      {"leaky_relu", Same("LeakyRelu", {{"slope", "alpha"}})},
      {"relu", Same("Relu")},

      {"cast", Converted, kAnyType},
      {"div", [](const Site& site) { return Dividing(site, "Div"); }},
      {"fmod", [](const Site& site) { return Dividing(site, "Mod", {{"fmod", 1}}); }},
      {"mod", Modulo},
      {"neg", Negated},
      {"shift_left", Shift("LEFT")},
      {"shift_right", Shift("RIGHT")},

      {"atan2", Through(Angle)},
      {"bit_count", Through(CountedBits), kAnyType},
      {"chain_mul", Through([](In x) { return Select(Equal(x[0], 0), 0, x[0] * x[1]); })},
      {"cotangent_mul",
       Through([](In x) { return Select(Or(Equal(x[0], 0), Equal(x[1], 0)), 0, x[0] * x[1]); })},
      {"erfc", Through([](In x) { return 1 - Erf(x[0]); })},
      {"expm1", Through(ExpLessOne)},
      {"floor_div", Through(FlooredQuotient)},
      {"log1p", Through(LogOfOnePlus)},
      {"not_equal", Through([](In x) { return Not(Equal(x[0], x[1])); })},
      {"rsqrt", Through([](In x) { return Reciprocal(Sqrt(x[0])); })},
      {"square", Through([](In x) { return x[0] * x[0]; })},
  };
}

}  // namespace cotangent::onnx
