#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

// Builds a random expression, and works out its value in plain integers on the way.
class Expressions {
 public:
  struct Both {
    Dim symbolic;
    int64_t value;
  };

  explicit Expressions(uint64_t seed) : random_(seed) {
    binding_ = {{"m", Draw(0, 6)}, {"n", Draw(0, 6)}, {"$0", Draw(-6, 6)}};
  }

  const Binding& binding() const { return binding_; }

  Both Make(int depth) {
    if (depth == 0) {
      const auto& [name, value] = *std::next(binding_.begin(), Draw(0, 2));
      const int64_t constant = Draw(-4, 4);
      return Draw(0, 2) ? Both{Dim::Symbol(name), value.value()} : Both{constant, constant};
    }
    const auto [a, x] = Make(depth - 1);
    const auto [b, y] = Make(static_cast<int>(Draw(0, depth - 1)));
    switch (Draw(0, 7)) {
      case 0:
        return {a + b, x + y};
      case 1:
        return {a - b, x - y};
      case 2:
        return {a * b, x * y};
      case 3:
        return y == 0 ? Both{a, x} : Both{a / b, std::llround(std::floor(1.0 * x / y))};
      case 4:
        return {MaxDim(a, b), std::max(x, y)};
      case 5:
        return {MinDim(a, b), std::min(x, y)};
      case 6:
        return {IsEqual(a, b), x == y};
      default:
        return {Choose(IsNegative(a), b, a), x < 0 ? y : x};
    }
  }

 private:
  int64_t Draw(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % (most - least + 1));
  }

  std::mt19937_64 random_;
  Binding binding_;
};

TEST(DimTest, AgreesWithPlainIntegers) {
  for (uint64_t seed = 0; seed < 5000; ++seed) {
    Expressions expressions(seed);
    const auto [dim, value] = expressions.Make(3);
    ASSERT_EQ(Substitute(dim, expressions.binding()), value) << dim;
    ASSERT_TRUE(MayBeEqual(dim, value)) << dim;
    Dim stepwise = dim;
    for (const auto& entry : expressions.binding()) stepwise = Substitute(stepwise, {entry});
    ASSERT_EQ(stepwise, value) << dim;
  }
}

TEST(DimTest, EqualPolynomialsHaveOneForm) {
  const Dim m = "m";
  const Dim n = "n";
  EXPECT_EQ((m + n) * (m - n), m * m - n * n);
  EXPECT_EQ((6 * m * n + 3 * m) / (3 * m), 2 * n + 1);
  EXPECT_EQ((4 * n + 3) / 2, 2 * n + 1);
  EXPECT_EQ(MaxDim(n + 1, n), n + 1);
  EXPECT_EQ(MaxDim(m, n), MaxDim(n, m));
  EXPECT_TRUE((n - n).is_constant());
  EXPECT_FALSE(MayBeEqual(n, n + 1));
}

TEST(DimTest, UsesThatSizesAreNotNegative) {
  const Dim m = "m";
  const Dim n = "n";
  EXPECT_EQ(MaxDim(m * n + n, n), m * n + n);
  EXPECT_EQ(MaxDim(n / 2, -1), n / 2);
  EXPECT_EQ(MinDim(0 - n, m), 0 - n);
  EXPECT_NE(MaxDim(n - 1, 0), n - 1);
}

TEST(DimTest, BroadcastsOnceSizesAreKnown) {
  const Dim both = BroadcastDim("m", "n");
  EXPECT_EQ(BroadcastDim(both, "m"), both);
  EXPECT_EQ(BroadcastDim(both, 1), both);
  EXPECT_EQ(BroadcastDim(both, 3), 3);
  EXPECT_EQ(Substitute(both, {{"m", 1}, {"n", 0}}), 0);
  EXPECT_EQ(Substitute(both, {{"m", 5}, {"n", 1}}), 5);
}

TEST(DimTest, PrintsAsAFormula) {
  const Dim n = "n";
  EXPECT_EQ(Text(2 * n * n - n + 3), "-n+2*n*n+3");
  EXPECT_EQ(Text(MaxDim(n / 2, 1)), "max(floordiv(n, 2), 1)");
  EXPECT_EQ(Text(2 * MinDim(n, 512) - 1), "2*min(512, n)-1");
  EXPECT_EQ(Text(0 - MinDim(n, 512)), "max(-512, -n)");
  EXPECT_EQ(Text(BroadcastDim(n, MinDim(n, 512))), "n");
  EXPECT_EQ(Text(3 * BroadcastDim(n + 1, MinDim(n + 1, 512))), "3*n+3");
  EXPECT_EQ(Text(BroadcastDim(n, MinDim(n, "m"))).substr(0, 9), "broadcast");
}

TEST(DimTest, NeverTrapsOrWraps) {
  EXPECT_EQ(Dim(7) / 0, 0);
  EXPECT_REFUSED(Dim(INT64_MAX) + 1, kOutOfRange, "overflows");
  EXPECT_REFUSED(Dim(INT64_MIN) / -1, kOutOfRange, "overflows");
  EXPECT_REFUSED(Dim("n").value(), kInvalidArgument, "not known until");
}

}  // namespace
}  // namespace cotangent
