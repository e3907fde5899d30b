#include "cotangent/executors/eager/array_math.h"

#include <functional>

#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/reductions/statistics.h"

namespace cotangent {
namespace {

using Array = const ArrayOperand&;

// Every operand must be an array.
NDArray OfArrays(const std::vector<ArrayOperand>& operands,
                 const std::function<SDVariable(const Variables&)>& op) {
  const std::source_location location = operands.front().number().location();
  std::vector<NDArray> arrays;
  for (const ArrayOperand& x : operands) {
    if (!x.array())
      Fail(ErrorCode::kInvalidArgument, LocationPrefix(location),
           "this needs an array, not a number.");
    arrays.push_back(*x.array());
  }
  const auto build = [&](const Variables& in) -> Variables {
    const Ir::ScopedOrigin origin(in[0].ir(), location);
    return {op(in)};
  };
  return std::move(EagerAll(build, arrays).front());
}

NDArray OfArray(Array x, SDVariable (*op)(const Input&)) {
  return OfArrays({x}, [op](const Variables& in) { return op(in[0]); });
}

template <typename Options>
NDArray Reduced(Array x, SDVariable (*op)(const Input&, const Axes&, Options), const Axes& axes,
                Options options) {
  return OfArrays({x}, [&](const Variables& in) { return op(in[0], axes, options); });
}

// Beside floats, a number is fed as an array, so that another value needs no other plan. Beside
// anything else it stays a number, for the op to check that it fits.
ArrayOperand Beside(Array x, Array other) {
  if (x.array() || !other.array() || !IsFloat(other.array()->dtype())) return x;
  const Operand::Value& value = x.number().value();
  const NDArray number =
      std::holds_alternative<double>(value) ? NDArray::Scalar(std::get<double>(value))
      : std::holds_alternative<Dim>(value)  ? NDArray::Scalar(std::get<Dim>(value).value())
                                            : NDArray::Scalar(std::get<uint64_t>(value));
  return {number.Cast(other.array()->dtype()), x.number().location()};
}

// `op` is also handed the placeholders, of which the first are those for `arrays`.
NDArray OfOperands(
    std::vector<ArrayOperand> arrays, Array first, Array second,
    const std::function<SDVariable(const Variables&, const Operand&, const Operand&)>& op) {
  const ArrayOperand a = Beside(first, second);
  const ArrayOperand b = Beside(second, first);
  const size_t place = arrays.size();
  if (a.array() || (arrays.empty() && !b.array())) arrays.push_back(a);
  if (b.array()) arrays.push_back(b);
  return OfArrays(arrays, [&](const Variables& in) {
    return op(in, a.array() ? in[place] : a.number(), b.array() ? in.back() : b.number());
  });
}

NDArray OfOperands(Array a, Array b, SDVariable (*op)(const Operand&, const Operand&)) {
  return OfOperands(
      {}, a, b, [op](const Variables&, const Operand& x, const Operand& y) { return op(x, y); });
}

NDArray InPlace(const NDArray& a, Array b, SDVariable (*op)(const Operand&, const Operand&)) {
  internal::StoreResult(OfOperands({a, b.number().location()}, b, op), a);
  return a;
}

}  // namespace

NDArray operator+(Array a, Array b) { return OfOperands(a, b, operator+); }
NDArray operator-(Array a, Array b) { return OfOperands(a, b, operator-); }
NDArray operator*(Array a, Array b) { return OfOperands(a, b, operator*); }
NDArray operator/(Array a, Array b) { return OfOperands(a, b, operator/); }
NDArray operator-(Array x) { return OfArray(x, operator-); }

NDArray operator+=(const NDArray& a, Array b) { return InPlace(a, b, operator+); }
NDArray operator-=(const NDArray& a, Array b) { return InPlace(a, b, operator-); }
NDArray operator*=(const NDArray& a, Array b) { return InPlace(a, b, operator*); }
NDArray operator/=(const NDArray& a, Array b) { return InPlace(a, b, operator/); }

NDArray Pow(Array base, Array exponent) { return OfOperands(base, exponent, Pow); }
NDArray Maximum(Array a, Array b) { return OfOperands(a, b, Maximum); }
NDArray Minimum(Array a, Array b) { return OfOperands(a, b, Minimum); }
NDArray Equal(Array a, Array b) { return OfOperands(a, b, Equal); }
NDArray NotEqual(Array a, Array b) { return OfOperands(a, b, NotEqual); }
NDArray operator<(Array a, Array b) { return OfOperands(a, b, operator<); }
NDArray operator<=(Array a, Array b) { return OfOperands(a, b, operator<=); }
NDArray operator>(Array a, Array b) { return OfOperands(a, b, operator>); }
NDArray operator>=(Array a, Array b) { return OfOperands(a, b, operator>=); }

NDArray And(Array a, Array b) {
  return OfArrays({a, b}, [](const Variables& in) { return And(in[0], in[1]); });
}

NDArray Or(Array a, Array b) {
  return OfArrays({a, b}, [](const Variables& in) { return Or(in[0], in[1]); });
}

NDArray MatMul(Array a, Array b) {
  return OfArrays({a, b}, [](const Variables& in) { return MatMul(in[0], in[1]); });
}

NDArray Select(const NDArray& condition, Array a, Array b) {
  return OfOperands(
      {{condition, a.number().location()}}, a, b,
      [](const Variables& in, const Operand& x, const Operand& y) { return Select(in[0], x, y); });
}

NDArray Not(Array x) { return OfArray(x, Not); }
NDArray Abs(Array x) { return OfArray(x, Abs); }
NDArray Square(Array x) { return OfArray(x, Square); }
NDArray Sqrt(Array x) { return OfArray(x, Sqrt); }
NDArray Exp(Array x) { return OfArray(x, Exp); }
NDArray Log(Array x) { return OfArray(x, Log); }
NDArray Sin(Array x) { return OfArray(x, Sin); }
NDArray Cos(Array x) { return OfArray(x, Cos); }
NDArray Tanh(Array x) { return OfArray(x, Tanh); }
NDArray Sigmoid(Array x) { return OfArray(x, Sigmoid); }
NDArray Relu(Array x) { return OfArray(x, Relu); }

NDArray Softmax(Array x, int64_t axis) {
  return OfArrays({x}, [&](const Variables& in) { return Softmax(in[0], axis); });
}

NDArray LogSoftmax(Array x, int64_t axis) {
  return OfArrays({x}, [&](const Variables& in) { return LogSoftmax(in[0], axis); });
}

NDArray Sum(Array x, const Axes& axes, ReduceOptions options) {
  return Reduced<ReduceOptions>(x, Sum, axes, options);
}

NDArray Mean(Array x, const Axes& axes, ReduceOptions options) {
  return Reduced<ReduceOptions>(x, Mean, axes, options);
}

NDArray Max(Array x, const Axes& axes, ReduceOptions options) {
  return Reduced<ReduceOptions>(x, Max, axes, options);
}

NDArray Min(Array x, const Axes& axes, ReduceOptions options) {
  return Reduced<ReduceOptions>(x, Min, axes, options);
}

NDArray Variance(Array x, const Axes& axes, VarianceOptions options) {
  return Reduced<VarianceOptions>(x, Variance, axes, options);
}

NDArray StandardDeviation(Array x, const Axes& axes, VarianceOptions options) {
  return Reduced<VarianceOptions>(x, StandardDeviation, axes, options);
}

NDArray Norm(Array x, const Axes& axes, NormOptions options) {
  return Reduced<NormOptions>(x, Norm, axes, options);
}

NDArray ArgMax(Array x, int64_t axis, ReduceOptions options) {
  return OfArrays({x}, [&](const Variables& in) { return ArgMax(in[0], axis, options); });
}

NDArray ArgMin(Array x, int64_t axis, ReduceOptions options) {
  return OfArrays({x}, [&](const Variables& in) { return ArgMin(in[0], axis, options); });
}

}  // namespace cotangent
