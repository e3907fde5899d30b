#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

TEST(InitializersTest, EachSchemeHasItsVarianceAndItsBounds) {
  const Shape shape = {50, 100, 3, 1};
  const Fans fans = FansOf(shape);
  EXPECT_EQ(std::pair(fans.in, fans.out), std::pair(int64_t{300}, int64_t{150}));
  const std::vector<std::pair<VarianceScaling, double>> rows = {
      {kXavierNormal, 2.0 / 450},
      {kXavierUniform, 2.0 / 450},
      {kSigmoidUniform, 32.0 / 450},
      {kHeNormal, 2.0 / 300},
      {kHeUniform, 2.0 / 300},
      {kLecunNormal, 1.0 / 300},
      {kLecunUniform, 1.0 / 300},
      {kFanInUniform, 1.0 / 900},
      {{.fan = VarianceScaling::Fan::kOut}, 1.0 / 150}};
  for (const auto& [scheme, variance] : rows) {
    const NDArray weights = RandomWeights(shape, scheme, 7) / std::sqrt(variance);
    EXPECT_NEAR(Eager([](SDVariable x) { return Mean(x); }, weights).Item(), 0, 0.03);
    EXPECT_NEAR(Eager([](SDVariable x) { return Variance(x); }, weights).Item(), 1, 0.04);
    const double largest = Eager([](SDVariable x) { return Max(Abs(x)); }, weights).Item();
    EXPECT_TRUE(scheme.uniform ? std::abs(largest - std::sqrt(3)) < 0.002 : largest > 3) << largest;
  }
  EXPECT_TRUE(Identical(RandomWeights({6}, kHeNormal, 1, {.fans = Fans{2, 3}}),
                        RandomWeights({2, 3}, kHeNormal, 1).Reshape({6})));
}

TEST(InitializersTest, OrthogonalAndIdentityWeights) {
  const auto gram = [](SDVariable x) { return MatMul(x, Transpose(x)); };
  const NDArray identity = IdentityWeights({3, 3});
  EXPECT_TRUE(
      AllClose(Eager(gram, OrthogonalWeights({3, 2, 2}, 1).Reshape({3, 4})), identity, {0, 1e-6}));
  EXPECT_TRUE(AllClose(Eager(gram, OrthogonalWeights({5, 3}, 1).Transpose()), identity, {0, 1e-6}));
  EXPECT_TRUE(IsClose(IdentityWeights({2, 3}), "[[1, 0, 0], [0, 1, 0]]"));
}

TEST(InitializersTest, RefusesWhatHasNoMeaning) {
  EXPECT_REFUSED(RandomWeights({5}, kHeNormal, 1), kShapeMismatch, "Give the fans");
  EXPECT_REFUSED(RandomWeights({5}, kHeNormal, 1, {.fans = Fans{0, 0}}), kInvalidArgument, "fans");
  EXPECT_REFUSED(RandomWeights({2, 2}, kHeNormal, 1, {.dtype = DataType::kInt32}), kTypeMismatch,
                 "floats");
  EXPECT_REFUSED(IdentityWeights({2}), kShapeMismatch, "matrix");
}

}  // namespace
}  // namespace cotangent
