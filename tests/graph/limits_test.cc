// What a small graph or file could otherwise make slow, or deep enough to overflow the stack.

#include <gtest/gtest.h>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

Dim Repeated(int times, Dim (*step)(const Dim&)) {
  Dim size = Dim::Symbol("n");
  for (int i = 0; i < times; ++i) size = step(size);
  return size;
}

TEST(LimitsTest, RanksGoUpTo64) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, Dims(64, 1));
  EXPECT_EQ(
      Session(graph).Eval({{"x", NDArray::Ones(Shape(64, 1))}}, Gradient(Square(x), x)).Item(), 2);
  EXPECT_REFUSED(ExpandDims(x, {0}), kLimitExceeded, "64 axes, and not 65");
  EXPECT_REFUSED(graph.Placeholder("y", DataType::kFloat32, Dims(65, 1)), kLimitExceeded,
                 "64 axes");
}

TEST(LimitsTest, ArraysHaveUpToTwoToThe56Elements) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {});
  EXPECT_EQ(BroadcastTo(x, {1 << 28, 1 << 28}).rank(), 2);
  EXPECT_REFUSED(BroadcastTo(x, {2, 1 << 28, 1 << 28}), kLimitExceeded, "2^56 elements");
}

TEST(LimitsTest, SymbolicSizesAreBoundedInDepthAndMayShareParts) {
  const auto deeper = [](const Dim& size) { return (size + 1) / Dim::Symbol("k"); };
  const auto doubled = [](const Dim& size) {
    return size / Dim::Symbol("k") + size / Dim::Symbol("m");
  };
  EXPECT_REFUSED(Repeated(1001, deeper), kLimitExceeded, "1000 deep");
  EXPECT_TRUE(Repeated(60, doubled) == Repeated(60, doubled));
  EXPECT_LT(Text(Repeated(60, doubled)).size(), 10'000);
}

TEST(LimitsTest, EinsumTakesUpTo128Operands) {
  Graph graph;
  std::string equation = "i";
  for (int i = 0; i < 128; ++i) equation += ",i";
  const std::vector operands(129, graph.Placeholder("x", DataType::kFloat32, {2}));
  EXPECT_REFUSED(Einsum(equation, operands), kLimitExceeded, "128 operands");
}

}  // namespace
}  // namespace cotangent
