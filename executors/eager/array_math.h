// Arithmetic on arrays. Each function is `Eager` around the op of its name, which documents it.
//
//   NDArray y = Softmax(MatMul(x, w) + b);
//   w -= 0.1 * gradient;
//   matrix.At(0) *= 2;

#ifndef COTANGENT_EXECUTORS_EAGER_ARRAY_MATH_H_
#define COTANGENT_EXECUTORS_EAGER_ARRAY_MATH_H_

#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>
#include <vector>

#include "cotangent/executors/eager/eager.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {

// An array as the argument of an op, or a number that takes the type of the array beside it. Like
// `Operand`, it notes the caller's source line for errors, and is never spelt out by callers.
class ArrayOperand {
 public:
  ArrayOperand(NDArray array, std::source_location location = std::source_location::current())
      : array_(std::move(array)), number_(0, location) {}

  template <typename T>
    requires std::is_arithmetic_v<T>
  ArrayOperand(T number, std::source_location location = std::source_location::current())
      : number_(number, location) {}

  const std::optional<NDArray>& array() const { return array_; }
  const Operand& number() const { return number_; }

 private:
  std::optional<NDArray> array_;
  Operand number_;
};

NDArray operator+(const ArrayOperand& a, const ArrayOperand& b);
NDArray operator-(const ArrayOperand& a, const ArrayOperand& b);
NDArray operator*(const ArrayOperand& a, const ArrayOperand& b);
NDArray operator/(const ArrayOperand& a, const ArrayOperand& b);
NDArray operator-(const ArrayOperand& x);

// These write into the elements of `a`, which may be a view and may overlap `b`. Its shape stays,
// and they return a view of it.
NDArray operator+=(const NDArray& a, const ArrayOperand& b);
NDArray operator-=(const NDArray& a, const ArrayOperand& b);
NDArray operator*=(const NDArray& a, const ArrayOperand& b);
NDArray operator/=(const NDArray& a, const ArrayOperand& b);

NDArray Pow(const ArrayOperand& base, const ArrayOperand& exponent);
NDArray Maximum(const ArrayOperand& a, const ArrayOperand& b);
NDArray Minimum(const ArrayOperand& a, const ArrayOperand& b);

NDArray Equal(const ArrayOperand& a, const ArrayOperand& b);
NDArray NotEqual(const ArrayOperand& a, const ArrayOperand& b);
NDArray operator<(const ArrayOperand& a, const ArrayOperand& b);
NDArray operator<=(const ArrayOperand& a, const ArrayOperand& b);
NDArray operator>(const ArrayOperand& a, const ArrayOperand& b);
NDArray operator>=(const ArrayOperand& a, const ArrayOperand& b);
NDArray And(const ArrayOperand& a, const ArrayOperand& b);
NDArray Or(const ArrayOperand& a, const ArrayOperand& b);
NDArray Not(const ArrayOperand& x);

// ND4J's replace-where is `x.Assign(Select(x < 0, y, x))`.
NDArray Select(const NDArray& condition, const ArrayOperand& a, const ArrayOperand& b);

NDArray Abs(const ArrayOperand& x);
NDArray Square(const ArrayOperand& x);
NDArray Sqrt(const ArrayOperand& x);
NDArray Exp(const ArrayOperand& x);
NDArray Log(const ArrayOperand& x);
NDArray Sin(const ArrayOperand& x);
NDArray Cos(const ArrayOperand& x);
NDArray Tanh(const ArrayOperand& x);
NDArray Sigmoid(const ArrayOperand& x);
NDArray Relu(const ArrayOperand& x);
NDArray Softmax(const ArrayOperand& x, int64_t axis = -1);
NDArray LogSoftmax(const ArrayOperand& x, int64_t axis = -1);

NDArray Sum(const ArrayOperand& x, const Axes& axes = {}, ReduceOptions options = {});
NDArray Mean(const ArrayOperand& x, const Axes& axes = {}, ReduceOptions options = {});
NDArray Max(const ArrayOperand& x, const Axes& axes = {}, ReduceOptions options = {});
NDArray Min(const ArrayOperand& x, const Axes& axes = {}, ReduceOptions options = {});
NDArray Variance(const ArrayOperand& x, const Axes& axes = {}, VarianceOptions options = {});
NDArray StandardDeviation(const ArrayOperand& x, const Axes& axes = {},
                          VarianceOptions options = {});
NDArray Norm(const ArrayOperand& x, const Axes& axes = {}, NormOptions options = {});
NDArray ArgMax(const ArrayOperand& x, int64_t axis, ReduceOptions options = {});
NDArray ArgMin(const ArrayOperand& x, int64_t axis, ReduceOptions options = {});

NDArray MatMul(const ArrayOperand& a, const ArrayOperand& b);

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_EAGER_ARRAY_MATH_H_
