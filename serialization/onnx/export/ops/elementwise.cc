// Arithmetic, comparisons, casts and activations.

#include <cmath>
#include <numbers>

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/bitwise.h"
#include "cotangent/ops/elementwise/functions.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/trigonometry.h"
#include "cotangent/ops/elementwise/unary.h"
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
  if (const Builder::Codes* codes = out.CodesOf(site.in[0]); codes && codes->dtype == to)
    return codes->name;
  if (IsInteger(site.dtype()) && SizeOf(site.dtype()) == 1 && IsFloat(to))
    return out.AsFloats({site.in[0], site.dtype()}, to);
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
      site.input(0).op() == ops::kIsTraining && site.input(2).type() == site.output().type();
  return is_settled ? site.in[2] : site.out.Add("Where", site.in);
}

}  // namespace

Emitters ElementwiseEmitters() {
  using In = const Variables&;
  return {
      {ops::kAbs, Same("Abs")},
      {ops::kAcos, Same("Acos")},
      {ops::kAcosh, Same("Acosh")},
      {ops::kAdd, Same("Add")},
      {ops::kAnd, Same("And"), kAnyType},
      {ops::kAsin, Same("Asin")},
      {ops::kAsinh, Same("Asinh")},
      {ops::kAtan, Same("Atan")},
      {ops::kAtanh, Same("Atanh")},
      {ops::kBitwiseAnd, Same("BitwiseAnd"), kAnyType},
      {ops::kBitwiseOr, Same("BitwiseOr"), kAnyType},
      {ops::kBitwiseXor, Same("BitwiseXor"), kAnyType},
      {ops::kCeil, Same("Ceil")},
      {ops::kCos, Same("Cos")},
      {ops::kCosh, Same("Cosh")},
      {ops::kEqual, Same("Equal")},
      {ops::kErf, Same("Erf")},
      {ops::kExp, Same("Exp")},
      {ops::kFloor, Same("Floor")},
      {ops::kGreater, Same("Greater")},
      {ops::kGreaterEqual, Same("GreaterOrEqual")},
      {ops::kLess, Same("Less")},
      {ops::kLessEqual, Same("LessOrEqual")},
      {ops::kLog, Same("Log")},
      {ops::kMaximum, Same("Max")},
      {ops::kMinimum, Same("Min")},
      {ops::kMul, Same("Mul")},
      {ops::kNot, Same("Not"), kAnyType},
      {ops::kOr, Same("Or"), kAnyType},
      {ops::kPow, Same("Pow")},
      {ops::kReciprocal, Same("Reciprocal")},
      {ops::kRound, Same("Round")},
      {ops::kSelect, Selected},
      {ops::kSigmoid, Same("Sigmoid")},
      {ops::kSign, Same("Sign")},
      {ops::kSin, Same("Sin")},
      {ops::kSinh, Same("Sinh")},
      {ops::kSqrt, Same("Sqrt")},
      {ops::kSub, Same("Sub")},
      {ops::kTan, Same("Tan")},
      {ops::kTanh, Same("Tanh")},

      {ops::kElu, Same("Elu", {{"alpha", "alpha"}})},
      {ops::kGelu, Same("Gelu")},
      {ops::kGeluTanh,
       [](const Site& site) { return site.out.Add("Gelu", site.in, {{"approximate", "tanh"}}); }},
      {ops::kHardSigmoid, Same("HardSigmoid", {{"slope", "alpha"}, {"offset", "beta"}})},
      {ops::kHardSwish, Same("HardSwish")},
      {ops::kLeakyRelu, Same("LeakyRelu", {{"slope", "alpha"}})},
      {ops::kRelu, Same("Relu")},

      {ops::kCast, Converted, kAnyType},
      {ops::kDiv, [](const Site& site) { return Dividing(site, "Div"); }},
      {ops::kFmod, [](const Site& site) { return Dividing(site, "Mod", {{"fmod", 1}}); }},
      {ops::kMod, Modulo},
      {ops::kNeg, Negated},
      {ops::kShiftLeft, Shift("LEFT")},
      {ops::kShiftRight, Shift("RIGHT")},

      {ops::kAtan2, Through(Angle)},
      {ops::kBitCount, Through(CountedBits), kAnyType},
      {ops::kChainMul, Through([](In x) { return Select(Equal(x[0], 0), 0, x[0] * x[1]); })},
      {ops::kCotangentMul,
       Through([](In x) { return Select(Or(Equal(x[0], 0), Equal(x[1], 0)), 0, x[0] * x[1]); })},
      {ops::kErfc, Through([](In x) { return 1 - Erf(x[0]); })},
      {ops::kExpm1, Through(ExpLessOne)},
      {ops::kFloorDiv, Through(FlooredQuotient)},
      {ops::kLog1p, Through(LogOfOnePlus)},
      {ops::kNotEqual, Through([](In x) { return Not(Equal(x[0], x[1])); })},
      {ops::kRsqrt, Through([](In x) { return Reciprocal(Sqrt(x[0])); })},
      {ops::kSquare, Through([](In x) { return x[0] * x[0]; })},
  };
}

}  // namespace cotangent::onnx
