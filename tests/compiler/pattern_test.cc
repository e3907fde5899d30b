#include "cotangent/compiler/pattern.h"

#include <gtest/gtest.h>

#include "cotangent/graph/graph.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"

namespace cotangent::patterns {
namespace {

class PatternTest : public ::testing::Test {
 protected:
  // The name of the value that `part` matches, or "" if the pattern does not fit.
  static std::string Found(const Pattern& pattern, const SDVariable& y, const Pattern& part,
                           const MatchOptions& options = {}) {
    std::string name;
    FindMatch(pattern, y, options, [&](const Match& match) {
      name = match[part].valid() ? match[part].name() : "unmatched";
      return true;
    });
    return name;
  }

  Graph graph;
  SDVariable a = graph.Placeholder("a", DataType::kFloat32, {2});
  SDVariable b = graph.Placeholder("b", DataType::kFloat32, {2});
  Pattern x = Any();
  Pattern y = Any();
};

TEST_F(PatternTest, ARepeatedPatternMatchesOneValue) {
  const Pattern silu = x * Op(ops::kSigmoid, {x});
  EXPECT_EQ(Found(silu, a * Sigmoid(a), x), "a");
  EXPECT_EQ(Found(silu, Sigmoid(b) * b, x), "b");
  EXPECT_EQ(Found(silu, a * Sigmoid(b), x), "");
}

TEST_F(PatternTest, OnlyCommutativeOpsMatchInEitherOrder) {
  EXPECT_EQ(Found(x + Splat(2), 2 + a, x), "a");
  EXPECT_EQ(Found(x - Splat(2), 2 - a, x), "");
  EXPECT_EQ(Found(x + Splat(2), a + 3, x), "");
}

TEST_F(PatternTest, ALaterMismatchUndoesAnEarlierChoice) {
  EXPECT_EQ(Found((x + y) / x, (a + b) / b, y), "a");
  EXPECT_EQ(Found((Op(ops::kExp, {y}) | x) / x, Exp(a) / b, x), "b");
  EXPECT_EQ(Found((Op(ops::kExp, {y}) | x) / x, b / b, y), "unmatched");
}

TEST_F(PatternTest, CopiesAreSkippedOnRequest) {
  const SDVariable z = Exp(Identity(Cast(Tanh(a), DataType::kFloat32)));
  const Pattern both = Op(ops::kExp, {Op(ops::kTanh, {x})});
  EXPECT_EQ(Found(both, z, x), "");
  EXPECT_EQ(Found(both, z, x, {.skip_copies = true}), "a");
  EXPECT_EQ(Found(both, Exp(Cast(Tanh(a), DataType::kFloat64)), x, {.skip_copies = true}), "");
}

TEST_F(PatternTest, SharedPartsAreNotInterior) {
  const Pattern pattern = Op(ops::kExp, {x}) / MayBeShared(Op(ops::kTanh, {Op(ops::kAbs)}));
  EXPECT_TRUE(FindMatch(pattern, Exp(a) / Tanh(Abs(b)), {},
                        [](const Match& match) { return match.interior().size() == 2; }));
}

}  // namespace
}  // namespace cotangent::patterns
