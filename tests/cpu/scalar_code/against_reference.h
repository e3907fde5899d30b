// A graph whose results on the CPU are held to those of the reference executor.

#ifndef COTANGENT_TESTS_CPU_SCALAR_CODE_AGAINST_REFERENCE_H_
#define COTANGENT_TESTS_CPU_SCALAR_CODE_AGAINST_REFERENCE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/tests/support/kernels.h"

namespace cotangent {

using Unrolling = PlanOptions::Unrolling;

// Floats may differ by that share of their size, or of 1 if `are_sums`. With no tolerance, zeros
// must have the same sign. Any NaN is as good as another.
inline testing::AssertionResult SameNumbers(const NDArray& actual, const NDArray& expected,
                                            double tolerance = 0, bool are_sums = false) {
  if (!IsFloat(expected.dtype())) {
    return testing::AssertionResult(Identical(actual, expected))
           << DescribeDifference(actual, expected, {0, 0}).value_or("");
  }
  const std::vector<double> ours = actual.ToVector<double>();
  const std::vector<double> theirs = expected.ToVector<double>();
  const double least = are_sums ? 1 : expected.dtype() == DataType::kFloat32 ? 0x1p-126 : 0x1p-1022;
  for (size_t i = 0; i < theirs.size(); ++i) {
    const double x = ours.at(i);
    const double y = theirs[i];
    if (std::isnan(x) && std::isnan(y)) continue;
    if (x == y && (tolerance > 0 || std::signbit(x) == std::signbit(y))) continue;
    if (std::isfinite(y) && std::abs(x - y) < tolerance * (std::abs(y) + least)) continue;
    return testing::AssertionFailure() << "element " << i << " is " << x << ", and not " << y;
  }
  return testing::AssertionSuccess();
}

class AgainstReference {
 public:
  SDVariable Fed(const NDArray& value) {
    const std::string name = "x" + std::to_string(feeds.size());
    feeds[name] = value;
    return graph.Placeholder(name, value.dtype(), ToDims(value.shape()));
  }

  SDVariable Normal(const Shape& shape, DataType dtype = DataType::kFloat64) {
    return Fed(NDArray::RandomNormal(shape, feeds.size() + 1, {0, 1}, dtype));
  }

  // Returns the names of the steps that the CPU ran.
  std::vector<std::string> Expect(const Variables& outputs, double tolerance = 0,
                                  bool are_sums = false) const {
    std::vector<NDArray> actual;
    std::vector<std::string> kernels =
        KernelsOf([&] { actual = Session(graph).Eval(feeds, outputs); });
    const std::vector<NDArray> expected =
        Session(graph, {.device = Device::kReference}).Eval(feeds, outputs);
    for (size_t i = 0; i < outputs.size(); ++i)
      EXPECT_TRUE(SameNumbers(actual[i], expected[i], tolerance, are_sums)) << outputs[i];
    return kernels;
  }

  // Both executors have to throw, in the same words.
  void ExpectSameError(const SDVariable& output) const {
    const auto error_on = [&](Device device) -> std::string {
      try {
        Session(graph, {.device = device}).Eval(feeds, output);
      } catch (const Error& error) {
        return std::to_string(static_cast<int>(error.code())) + ": " + error.what();
      }
      ADD_FAILURE() << "nothing was thrown for " << output;
      return "";
    };
    EXPECT_EQ(error_on(Device::kCpu), error_on(Device::kReference));
  }

  Graph graph;
  Feeds feeds;
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_CPU_SCALAR_CODE_AGAINST_REFERENCE_H_
