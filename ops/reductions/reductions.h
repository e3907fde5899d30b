// Ops that reduce axes: all of them unless some are named.
//
//   Sum(x);  Sum(x, -1);  Mean(x, {2, 3}, {.keep_dims = true});

#ifndef COTANGENT_OPS_REDUCTIONS_REDUCTIONS_H_
#define COTANGENT_OPS_REDUCTIONS_REDUCTIONS_H_

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>

#include "cotangent/graph/variable.h"

namespace cotangent {

// One axis, a list of them, or by default all. An empty `Dims` reduces nothing.
class Axes {
 public:
  Axes() = default;
  template <std::integral T>
  Axes(T axis) : list_(Dims{Dim(axis)}) {}
  Axes(std::initializer_list<Dim> axes) : list_(axes) {}
  Axes(Dims axes) : list_(std::move(axes)) {}

  // The axes of an array of that rank.
  Dims For(int rank) const;

 private:
  std::optional<Dims> list_;
};

struct ReduceOptions {
  // Whether reduced axes stay, with size 1.
  bool keep_dims = false;
};

// Of no elements, the sum is 0 and the mean is NaN.
SDVariable Sum(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
SDVariable Mean(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
// NaN if any element is. Elements that tie share the gradient equally.
SDVariable Max(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
SDVariable Min(const Input& x, const Axes& axes = {}, ReduceOptions options = {});
// log(sum(exp(x))), without overflow.
SDVariable LogSumExp(const Input& x, const Axes& axes = {}, ReduceOptions options = {});

struct VarianceOptions {
  bool keep_dims = false;
  // The divisor is the number of elements less this.
  int64_t correction = 1;
};

// sum((x - mean)^2) / (count - correction).
SDVariable Variance(const Input& x, const Axes& axes = {}, VarianceOptions options = {});

// The int64 position of the first extreme along one axis. NaN counts as the extreme.
SDVariable ArgMax(const Input& x, int64_t axis, ReduceOptions options = {});
SDVariable ArgMin(const Input& x, int64_t axis, ReduceOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_OPS_REDUCTIONS_REDUCTIONS_H_
