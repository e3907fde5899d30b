#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

NDArray Counting(Shape shape, DataType dtype = DataType::kFloat32) {
  const int64_t count = ElementCount(shape);
  return NDArray::Linspace(1, static_cast<double>(count), count, dtype).Reshape(std::move(shape));
}

TEST(EagerTest, NumbersTakeTheTypeOfTheArrayOnEitherSide) {
  const NDArray x = Array("[1, 2, 4]", DataType::kFloat16);
  EXPECT_TRUE(IsClose(8 / x - x * 0.5 + 1, "[8.5, 4, 1]"));
  EXPECT_EQ((2 - x).dtype(), DataType::kFloat16);
  EXPECT_TRUE(IsClose(-Array("[7]", DataType::kInt32) / 2, "[-3]"));
  EXPECT_TRUE(IsClose(And(x > 1, x <= 2), "[0, 1, 0]"));
  EXPECT_TRUE(IsClose(Select(x < 2, 0, x), "[0, 2, 4]"));
  EXPECT_TRUE(IsClose(Select(x < 2, -1, 1), "[-1, 1, 1]"));
}

TEST(EagerTest, ErrorsAreThoseOfTheOpsAndNameTheCallersLine) {
  const NDArray flags = Array("[1, 0]", DataType::kBool);
  const NDArray words = NDArray::FromStrings({1}, {"a"});
  EXPECT_REFUSED(Array("[1, 2]") + Array("[1, 2, 3]"), kShapeMismatch, "eager_test.cc");
  EXPECT_REFUSED(flags + flags, kTypeMismatch,
                 "add \"add\": it needs numbers, but array_0 is bool[2]");
  EXPECT_REFUSED(words * words, kTypeMismatch, "it needs numbers, but array_0 is string[1]");
  EXPECT_REFUSED(Not(Array("[1]")), kTypeMismatch, "it needs bools");
  EXPECT_REFUSED(Array("[1]", DataType::kInt32) * 0.5, kTypeMismatch, "does not fit");
}

TEST(EagerTest, AFailedUpdateLeavesTheArrayAsItWas) {
  const NDArray row = Array("[1, 2]");
  EXPECT_REFUSED(row += Counting({2, 2}), kShapeMismatch, "the array to hold it is float32[2]");
  EXPECT_REFUSED(EagerInto(
                     row, [](SDVariable a, SDVariable i) { return Gather(a, i); }, row,
                     Array("[0, 2]", DataType::kInt64)),
                 kOutOfRange, "index 2");
  EXPECT_TRUE(IsClose(row, "[1, 2]"));
}

TEST(EagerTest, ACachedPlanIsNotTakenForAnotherFunction) {
  const NDArray x = Counting({2, 2});
  for (const int64_t k : {0, 1, 0}) {
    EXPECT_TRUE(IsClose(Sum(x, k), k == 0 ? "[4, 6]" : "[3, 7]"));
    EXPECT_EQ(Eager([&](SDVariable a) { return Sum(a) * k; }, x).Item(), 10 * k);
    EXPECT_TRUE(Identical(Eager([&](SDVariable a, SDVariable b) { return k == 0 ? a : b; }, x, -x),
                          k == 0 ? x : -x));
  }
  EXPECT_EQ(Eager([](SDVariable a) { return Split(a, 2, 0); }, x).size(), 2);
  EXPECT_TRUE(
      IsClose(Eager([](SDVariable a) { return Gradient(Square(a), a); }, x), "[[2, 4], [6, 8]]"));
}

TEST(EagerTest, AnUpdateMayOverlapItsOperand) {
  const NDArray a = Array("[[1, 2], [5, 7]]");
  EXPECT_TRUE(IsClose(a += a.Transpose(), "[[2, 7], [7, 14]]"));
  const NDArray v = Counting({4});
  v.Slice(0, {.start = 1}) += v.Slice(0, {.stop = -1});
  EXPECT_TRUE(IsClose(v, "[1, 3, 5, 7]"));

  const NDArray large = Counting({200, 200});
  large += large.Transpose();
  const NDArray long_vector = Counting({40000});
  long_vector.Slice(0, {.start = 1}) += long_vector.Slice(0, {.stop = -1});
  for (int64_t i = 0; i < 40000; ++i) {
    ASSERT_EQ(large.data<float>()[i], i + 1 + i % 200 * 200 + i / 200 + 1);
    ASSERT_EQ(long_vector.data<float>()[i], 2 * i + 1);
  }
}

TEST(EagerTest, ProductsInversesAndArithmeticAgreeOnAllPairsOfLayouts) {
  const NDArray a = Array("[[4, 1, 0], [2, 3, 1], [0, 1, 2]]");
  const NDArray b = Counting({3, 3});
  for (const auto& [x, x_layout] : AllLayouts(a)) {
    for (const auto& [y, y_layout] : AllLayouts(b)) {
      SCOPED_TRACE(x_layout + " with " + y_layout);
      ASSERT_TRUE(IsClose(MatMul(x, y), "[[8, 13, 18], [21, 27, 33], [18, 21, 24]]"));
      ASSERT_TRUE(IsClose(x - y, "[[3, -1, -3], [-2, -2, -5], [-7, -7, -7]]"));
      EagerInto(y, [](SDVariable m) { return Inverse(m) * 16; }, x);
      ASSERT_TRUE(IsClose(y, "[[5, -2, 1], [-4, 8, -4], [2, -4, 10]]"));
    }
  }
}

TEST(EagerTest, UpdatesInPlaceWorkOnEveryLayoutOfRanksUpTo6) {
  for (int rank = 0; rank <= 6; ++rank) {
    Shape shape = {2, 3, 1, 2, 3, 2};
    shape.resize(rank);
    const NDArray values = Counting(shape);
    std::vector<float> expected = values.ToVector<float>();
    for (float& x : expected) x = x * x + 1;
    const std::vector<LaidOutArray> others = AllLayouts(values);
    size_t other = 0;
    for (const auto& [x, layout] : AllLayouts(values)) {
      (x *= others[(other += 5) % others.size()].array) += 1;
      ASSERT_EQ(x.ToVector<float>(), expected) << layout;
    }
  }
}

TEST(EagerTest, RowAndColumnVectorsAndBroadcastsAlongAxes) {
  const NDArray m = Counting({2, 3});
  m += Array("[10, 20, 30]");
  m *= Array("[1, -1]").BroadcastAlong(m.shape(), {0});
  EXPECT_TRUE(IsClose(m, "[[11, 22, 33], [-14, -25, -36]]"));
  m.Assign(Select(m < -20, 0, m));
  EXPECT_TRUE(IsClose(m, "[[11, 22, 33], [-14, 0, 0]]"));

  const NDArray x = Counting({2, 3, 5});
  const NDArray masked =
      x * Array("[[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]]").BroadcastAlong(x.shape(), {0, 2});
  std::vector<int> zeroed;
  for (int i = 0; i < 30; ++i) {
    if (masked.data<float>()[i] == 0) zeroed.push_back(i + 1);
  }
  EXPECT_THAT(zeroed, testing::ElementsAre(19, 20, 24, 25, 29, 30));
}

TEST(EagerTest, ReductionsGiveTheValuesThatNd4jUsersRelyOn) {
  EXPECT_TRUE(IsClose(Norm(Counting({2, 4}), 1), "[5.47722558, 13.19090596]"));
  const NDArray table = Counting({150, 4});
  EXPECT_TRUE(IsClose(Sum(table, 0), "[44850, 45000, 45150, 45300]", {0, 0}));
  EXPECT_TRUE(IsClose(Variance(table, 0), "[30200, 30200, 30200, 30200]"));
  EXPECT_TRUE(IsClose(StandardDeviation(table, 0), "[173.78147, 173.78147, 173.78147, 173.78147]"));
  EXPECT_TRUE(IsClose(StandardDeviation(Array("[0.9296161, 0.31637555, 0.1839188]")), "0.397843"));
  EXPECT_TRUE(IsClose(Sum(Counting({1, 2, 2, 2, 2, 2}), {2, 3}).Reshape({-1}),
                      "[28, 32, 36, 40, 92, 96, 100, 104]"));
  EXPECT_EQ(Sum(NDArray::Full({100, 100}, 131)).Item(), 1310000);
  EXPECT_TRUE(IsClose(ArgMax(Array("[[1, 9, 3], [7, 2, 7]]"), 1), "[1, 0]"));
  EXPECT_TRUE(IsClose(ArgMin(Array("[[1, 9, 3], [7, 2, 7]]"), 0), "[0, 1, 0]"));
}

TEST(EagerTest, SoftmaxGivesTheValuesThatNd4jUsersRelyOn) {
  EXPECT_TRUE(
      IsClose(LogSoftmax(Counting({4})), "[-3.4401898, -2.4401898, -1.4401897, -0.44018975]"));
  EXPECT_TRUE(
      IsClose(Softmax(Counting({6})),
              "[0.0042697787, 0.011606461, 0.031549633, 0.085760795, 0.23312202, 0.6336913]"));
  const NDArray logits = NDArray::Zeros({256, 3000});
  logits.Put({kAll, 0}, 2 * NDArray::Arange(256, DataType::kFloat32) + 0.5);
  EXPECT_THAT(Sum(Softmax(logits), 1), IsCloseTo(NDArray::Ones({256})));
}

TEST(EagerTest, StringsAreMovedAndCompared) {
  const NDArray words = NDArray::FromStrings({2, 2}, {"één", "", "three", "four"});
  const NDArray picked = Eager(
      [](SDVariable w, SDVariable i) { return Concat({Gather(Reshape(w, {4}), i), At(w, 1)}, 0); },
      words, Array("[1, 0]", DataType::kInt64));
  EXPECT_THAT(picked.ToStrings(), testing::ElementsAre("", "één", "three", "four"));
  EXPECT_TRUE(IsClose(Equal(words, NDArray::FromStrings({}, {"three"})), "[[0, 0], [1, 0]]"));
}

TEST(EagerTest, ResultsLieInTheWorkspaceWhileItsScopeLives) {
  Workspace workspace;
  const NDArray total = NDArray::Zeros({});
  const NDArray x = Counting({100});
  for (int round = 0; round < 3; ++round) {
    const Workspace::Scope scope(workspace);
    const NDArray squares = Square(x - round);
    total += Min(squares);
    EXPECT_EQ(workspace.Holds(squares), round > 0);
  }
  EXPECT_EQ(total.Item(), 1);
}

}  // namespace

}  // namespace cotangent
