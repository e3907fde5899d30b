// The elementwise primitives that the C library's functions define.

#include <algorithm>
#include <cmath>

#include "cotangent/executors/reference/primitives.h"

namespace cotangent {
namespace {

ReferenceKernel OfFloat(double (*function)(double)) {
  return [function](const NodeView& op, Arrays inputs) {
    std::vector<double> x = inputs[0].ToVector<double>();
    std::ranges::transform(x, x.begin(), function);
    return MakeOutput(op, x);
  };
}

NDArray Angles(const NodeView& op, Arrays inputs) {
  std::vector<double> y = inputs[0].BroadcastTo(OutputShape(op)).ToVector<double>();
  const std::vector<double> x = inputs[1].BroadcastTo(OutputShape(op)).ToVector<double>();
  for (size_t i = 0; i < y.size(); ++i) y[i] = std::atan2(y[i], x[i]);
  return MakeOutput(op, y);
}

const KernelFamily kKernels({
    {"asin", OfFloat([](double x) { return std::asin(x); })},
    {"acos", OfFloat([](double x) { return std::acos(x); })},
    {"atan2", Angles},
    {"sinh", OfFloat([](double x) { return std::sinh(x); })},
    {"cosh", OfFloat([](double x) { return std::cosh(x); })},
    {"asinh", OfFloat([](double x) { return std::asinh(x); })},
    {"acosh", OfFloat([](double x) { return std::acosh(x); })},
    {"erfc", OfFloat([](double x) { return std::erfc(x); })},
});

}  // namespace
}  // namespace cotangent
