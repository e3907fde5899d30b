// The accuracy of the vector functions, against the C library's in long double.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"
#include "tests/cpu/each_instruction_set.h"
#include "tests/cpu/edge_values.h"

namespace cotangent {
namespace {

using enum ScalarOp;

using ElementwiseFunctionsTest = OnEachInstructionSet;
INSTANTIATE_TEST_SUITE_P(Targets, ElementwiseFunctionsTest, InstructionSets(), InstructionSetName);

// The special values, a dense sample of those that are neither tiny nor huge, and floats of both
// signs spread evenly over their bit patterns.
template <typename T>
std::vector<T> SampleOfAllFloats() {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr int kCount = 3000;
  std::vector<T> sample = EdgeValues(DataTypeOf<T>()).template ToVector<T>();
  const T largest = std::numeric_limits<T>::max();
  sample.insert(sample.end(), {largest, std::numeric_limits<T>::denorm_min(), std::log(largest)});
  std::mt19937_64 random(1);
  for (int i = 1; i < kCount; ++i) {
    const T unit = std::uniform_real_distribution<T>(0, 1)(random);
    const T spread = std::bit_cast<T>(std::bit_cast<Bits>(largest) / kCount * i);
    const auto quarter_turns = static_cast<T>(i * i * std::numbers::pi / 2);
    for (const T x : {spread, unit, 1 + unit, 1 + unit / 64, 30 * unit,
                      T{1.1} * std::log(largest) * unit, quarter_turns})
      sample.insert(sample.end(), {x, -x});
  }
  return sample;
}

template <typename T>
double UlpsApart(T actual, long double exact) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(rounded)) return std::isnan(actual) ? 0 : HUGE_VAL;
  if (actual == rounded) return std::signbit(actual) == std::signbit(rounded) ? 0 : HUGE_VAL;
  if (!std::isfinite(actual) || std::isinf(rounded)) return HUGE_VAL;
  const int exponent = std::ilogb(std::max(std::abs(rounded), Limits::min()));
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

// `exact` takes two long doubles, and an op of one operand gets only `a`.
template <typename T, typename Exact>
void ExpectWithin(double ulps, ScalarOp op, const std::vector<T>& a, const std::vector<T>& b,
                  const Exact& exact) {
  std::vector<T> y(a.size());
  cpu::FindElementwiseLoop(op, DataTypeOf<T>())(a.data(), b.data(), nullptr, y.data(),
                                                std::ssize(y));
  std::vector<double> errors(y.size());
  for (size_t i = 0; i < y.size(); ++i) errors[i] = UlpsApart(y[i], exact(a[i], b[i]));
  const size_t worst = std::ranges::max_element(errors) - errors.begin();
  EXPECT_LE(errors[worst], ulps) << NameOf(op) << " of the " << DataTypeOf<T>() << ' ' << a[worst]
                                 << " (and " << b[worst] << ") is " << y[worst];
}

template <typename T>
void ExpectAccurateFunctions() {
  struct Row {
    ScalarOp op;
    double ulps;
    long double (*exact)(long double);
  };
  const std::vector<T> x = SampleOfAllFloats<T>();
  for (const Row& row : std::initializer_list<Row>{
           {kExp, 3, std::exp},
           {kExpm1, 3, std::expm1},
           {kLog, 3, std::log},
           {kLog1p, 3, std::log1p},
           {kTanh, 3, std::tanh},
           {kErf, 3, std::erf},
           {kErfc, 5, std::erfc},
           {kSin, 3, std::sin},
           {kCos, 3, std::cos},
           {kAsin, 3, std::asin},
           {kAcos, 3, std::acos},
           {kSinh, 3, std::sinh},
           {kCosh, 3, std::cosh},
           {kAsinh, 3, std::asinh},
           {kAcosh, 3, std::acosh},
           {kSigmoid, 3, [](long double a) { return 1 / (1 + std::exp(-a)); }}}) {
    ExpectWithin(row.ulps, row.op, x, x, [&](long double a, long double) { return row.exact(a); });
  }
}

// Several functions take a shortcut in a vector that has no special argument. If that changed any
// bit, results would depend on where the threads divide an array.
TEST_P(ElementwiseFunctionsTest, ResultsDoNotDependOnTheirNeighbours) {
  const std::vector<float> x = SampleOfAllFloats<float>();
  for (const ScalarOp op : {kExp, kLog, kSigmoid, kSin, kPow}) {
    const cpu::ElementwiseLoop loop = cpu::FindElementwiseLoop(op, DataType::kFloat32);
    std::vector<float> mixed(x.size());
    loop(x.data(), x.data(), nullptr, mixed.data(), std::ssize(x));
    for (size_t i = 0; i < x.size(); i += 3) {
      std::array<float, 16> alone;
      alone.fill(x[i]);
      loop(alone.data(), alone.data(), nullptr, alone.data(), std::ssize(alone));
      if (UlpsApart(alone[0], mixed[i]) > 0) FAIL() << NameOf(op) << " of " << x[i];
    }
  }
}

TEST_P(ElementwiseFunctionsTest, FunctionsAreWithinAFewUlpOverTheWholeRange) {
  ExpectAccurateFunctions<float>();
  ExpectAccurateFunctions<double>();
}

template <typename T>
void ExpectAccurateFunctionsOfTwo() {
  std::vector<T> a = SampleOfAllFloats<T>();
  std::vector<T> b = a;
  std::ranges::shuffle(b, std::mt19937(1));
  // Every other power is made to lie anywhere in the range of the type.
  for (size_t i = 0; i < a.size(); i += 2)
    b[i] = T{1.1} * std::log(std::numeric_limits<T>::max()) * std::sin(b[i]) /
           std::log(std::abs(a[i]));
  const std::vector<T> edges = EdgeValues(DataTypeOf<T>()).template ToVector<T>();
  for (const T edge : edges) {
    a.insert(a.end(), edges.size(), edge);
    b.insert(b.end(), edges.begin(), edges.end());
  }
  // Old versions of glibc's powl take -2^63 for an odd number when the base is infinite.
  ExpectWithin(1, kPow, a, b,
               [](T x, T y) -> long double { return std::isinf(x) ? std::pow(x, y) : powl(x, y); });
  ExpectWithin(3, kAtan2, a, b, [](long double y, long double x) { return std::atan2(y, x); });
}

TEST_P(ElementwiseFunctionsTest, FunctionsOfTwoAreAccurateAndHaveTheirSpecialCases) {
  ExpectAccurateFunctionsOfTwo<float>();
  ExpectAccurateFunctionsOfTwo<double>();
}

}  // namespace
}  // namespace cotangent
