// What the rows of the array ops cannot say: gradients at ties and zeros, and graph structure.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/sequences.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/control/tensor_array.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/indexing/searching.h"
#include "cotangent/ops/indexing/segments.h"
#include "cotangent/ops/indexing/sorting.h"
#include "cotangent/ops/indexing/subscripts.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using ArraysTest = EverywhereTest;
COTANGENT_ON_EACH_DEVICE(ArraysTest);

TEST_P(ArraysTest, OnlyTheLastUpdateGetsAGradient) {
  const SDVariable x = Fed("[1, 2, 3]");
  const SDVariable updates = Fed("[7, 8, 9]");
  const SDVariable y = Scatter(x, Ints("[2, 0, -1]"), updates);
  EXPECT_TRUE(Gives(Pullback(y, "[1, 10, 100]", x), "[0, 10, 0]"));
  EXPECT_TRUE(Gives(Pullback(y, "[1, 10, 100]", updates), "[0, 1, 100]"));
}

TEST_P(ArraysTest, AnOverwrittenNanLeavesNoTrace) {
  const SDVariable x = Fed("[-1, 4]");
  const SDVariable y = Put(Sqrt(x), {0}, 0);
  EXPECT_TRUE(Gives(y, "[0, 2]"));
  EXPECT_TRUE(Gives(Gradient(y, x), "[0, 0.25]"));
}

TEST_P(ArraysTest, ScatteredProductsAtZeros) {
  const SDVariable x = Fed("[2, 0, 3]");
  const SDVariable updates = Fed("[0, 5, 4, 0, 7, 0]");
  const SDVariable y = Scatter(x, Ints("[0, 0, 1, 2, 2, 2]"), updates, ScatterMode::kMul);
  EXPECT_TRUE(Gives(Gradient(y, x), "[0, 4, 0]"));
  const SDVariable slopes = Gradient(y, updates);
  EXPECT_TRUE(Gives(slopes, "[10, 0, 0, 0, 0, 0]"));
  EXPECT_TRUE(Gives(Gradient(At(slopes, 3), updates), "[0, 0, 0, 0, 0, 21]"));
}

TEST_P(ArraysTest, TheThirdDerivativeOfAProductOfThreeZeros) {
  const SDVariable x = Fed("[0, 5, 0, 0]");
  const SDVariable first = Gradient(SegmentProd(x, Ints("[0, 0, 0, 0]"), 1), x);
  const SDVariable second = Gradient(At(first, 0), x);
  EXPECT_TRUE(Gives(Gradient(At(second, 2), x), "[0, 0, 0, 5]"));
}

TEST_P(ArraysTest, AProductThatUnderflowsStillHasSlopes) {
  const SDVariable x = Fed("[1e-30, 1e-30]");
  EXPECT_TRUE(Gives(Gradient(SegmentProd(x, Ints("[0, 0]")), x) * 1e30, "[1, 1]"));
}

TEST_P(ArraysTest, ExtremesShareATie) {
  const SDVariable data = Fed("[4, 1, 4, -inf, -inf]");
  EXPECT_TRUE(
      Gives(Gradient(SegmentMax(data, Ints("[0, 0, 0, 2, 2]")), data), "[0.5, 0, 0.5, 0.5, 0.5]"));
  const SDVariable x = Fed("[1, 5]");
  const SDVariable updates = Fed("[1, 1, 1, 2]");
  const SDVariable y = Scatter(x, Ints("[0, 0, 0, 0]"), updates, ScatterMode::kMin);
  EXPECT_TRUE(Gives(Gradient(y, x), "[0.25, 1]"));
  EXPECT_TRUE(Gives(Gradient(y, updates), "[0.25, 0.25, 0.25, 0]"));
}

TEST_P(ArraysTest, ALongSegmentOfHalves) {
  const SDVariable ones = Fed(NDArray::Ones({70000}, DataType::kFloat16));
  EXPECT_TRUE(Gives(SegmentMean(ones, Fed(NDArray::Zeros({70000}, DataType::kInt32))), "[1]"));
}

TEST_P(ArraysTest, TiedElementsKeepTheirOwnGradients) {
  const SDVariable x = Fed("[4, 1, 4]");
  EXPECT_TRUE(Gives(Pullback(Sort(x), "[1, 10, 100]", x), "[10, 1, 100]"));
  EXPECT_TRUE(Gives(Gradient(TopK(x, 1).values, x), "[1, 0, 0]"));
  EXPECT_TRUE(Gives(Gradient(Unique(x).values, x), "[1, 1, 0]"));
}

TEST_P(ArraysTest, StringsSortByTheirBytes) {
  const SDVariable words = Fed(NDArray::FromStrings({4}, {"pear", "", "fig", "Pear"}));
  EXPECT_EQ(Eval(Sort(words)).ToStrings(), (std::vector<std::string>{"", "Pear", "fig", "pear"}));
}

TEST_P(ArraysTest, StitchingUndoesPartitioning) {
  const SDVariable x = Fed("[1, 2, 3, 4, 5]");
  const SDVariable ids = Ints("[1, 0, 0, 1, 0]");
  const std::vector<SDVariable> parts = DynamicPartition(x, ids, 2);
  const SDVariable y = DynamicStitch({parts[0], 10 * parts[1]},
                                     DynamicPartition(Arange(graph, x.dim(0)), ids, 2), x.dim(0));
  EXPECT_TRUE(Gives(y, "[10, 2, 3, 40, 5]"));
  EXPECT_TRUE(Gives(Gradient(y, x), "[10, 1, 1, 10, 1]"));
}

TEST_P(ArraysTest, ArraysFromNumbers) {
  EXPECT_TRUE(Gives(Arange(graph, 1, 3, 0.5), "[1, 1.5, 2, 2.5]"));
  EXPECT_TRUE(Gives(Arange(graph, 5, 0, -2, DataType::kInt32), "[5, 3, 1]"));
  EXPECT_TRUE(Gives(Linspace(graph, 3, 4, 3), "[3, 3.5, 4]"));
  EXPECT_TRUE(Gives(Eye(graph, 2, {.columns = 3}), "[[1, 0, 0], [0, 1, 0]]"));
  EXPECT_TRUE(Gives(Tri(graph, 2), "[[1, 0], [1, 1]]"));
  EXPECT_REFUSED(Arange(graph, 0, 1, 0), kInvalidArgument, "a step that is not 0");
}

TEST_P(ArraysTest, BothEndsOfALinspaceAreExact) {
  const NDArray values = Eval(Linspace(Fed("0.1"), Fed("0.7"), 50));
  EXPECT_EQ(values.Get<float>({0}), 0.1F);
  EXPECT_EQ(values.Get<float>({-1}), 0.7F);
}

// Only `as_dims` makes a plan depend on values.
TEST_P(ArraysTest, VariablePositionsShareOnePlan) {
  const SDVariable x = Fed("[[1, 2, 3], [4, 5, 6]]");
  const SDVariable i = Ints("1");
  EXPECT_TRUE(Gives(Get(x, {i, i + Arange(graph, 2)}), "[5, 6]"));
  EXPECT_TRUE(Gives(Put(x, {i, i}, 0), "[[1, 2, 3], [4, 0, 6]]"));
  const TensorArray list(x);
  EXPECT_TRUE(Gives(list.Insert(i, list.Read(i)).Remove(i - 1).Stack(), "[[4, 5, 6], [4, 5, 6]]"));
  EXPECT_EQ(graph.Summary().find("as_dims"), std::string::npos);
}

TEST_P(ArraysTest, AListCollectsTheStepsOfALoop) {
  const SDVariable x = Fed("2");
  const SDVariable steps = Ints("3");
  const TensorArray powers = TensorArray::Zeros(graph, 4, x.type());
  EXPECT_EQ(powers.size(), 4);
  EXPECT_EQ(powers.element_type(), x.type());
  const SDVariable y = While(
      {ZerosLike(steps), x, powers.Stack()}, [&](const auto& state) { return state[0] < steps; },
      [&](const auto& state) {
        const TensorArray written = TensorArray(state[2]).Write(state[0], state[1]);
        return std::vector{state[0] + 1, state[1] * x, written.Stack()};
      })[2];
  EXPECT_TRUE(Gives(y, "[2, 4, 8, 0]"));
  EXPECT_TRUE(Gives(Gradient(y, x), "17"));
  EXPECT_TRUE(Gives(Gradient(Gradient(y, x), x), "14"));
}

TEST_P(ArraysTest, ARefusedOpNamesItsCallerAndLeavesNoNodes) {
  const SDVariable x = Fed("[[1, 2, 3]]");
  const SDVariable ids = Ints("[[0, 1]]");
  const std::string before = graph.Summary();
  EXPECT_REFUSED(Put(x, {0, 3}, 1), kOutOfRange, "arrays_test.cc:");
  EXPECT_REFUSED(SegmentSum(x, ids), kShapeMismatch, "arrays_test.cc:");
  EXPECT_REFUSED(Compress(x, ids), kTypeMismatch, "arrays_test.cc:");
  EXPECT_REFUSED(TensorArray(x).Read(ids), kShapeMismatch, "must be a scalar");
  EXPECT_REFUSED(TensorArray(x).Write(0, x), kShapeMismatch, "arrays_test.cc:");
  EXPECT_REFUSED(Unstack(x), kShapeMismatch, "is not fixed");
  EXPECT_EQ(graph.Summary(), before);
}

}  // namespace
}  // namespace cotangent
