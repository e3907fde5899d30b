// Every kernel for matrix products. Whole numbers make each sum exact, in any order.

#include <gtest/gtest.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/kernels.h"
#include "tests/cpu/exact_sums.h"

namespace cotangent {
namespace {

using ProductsTest = ExactSumsTest;
INSTANTIATE_TEST_SUITE_P(Targets, ProductsTest, ExactSumsTest::Cases(), ExactSumsTest::Name);

// a b, with each operand lying as given, transposed and reversed in memory.
void ExpectExactProducts(const Shape& batch, const Shape& size, DataType dtype) {
  Graph graph;
  Feeds feeds;
  const auto layouts = [&](const std::string& name, int64_t rows, int64_t columns) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, columns});
    feeds[name] = WholeNumbers(shape, dtype);
    const SDVariable x = graph.Placeholder(name, dtype, Dims(shape.begin(), shape.end()));
    std::swap(shape.end()[-2], shape.back());
    feeds[name + "t"] = WholeNumbers(shape, dtype);
    const SDVariable t = graph.Placeholder(name + "t", dtype, Dims(shape.begin(), shape.end()));
    return std::vector{x, SwapAxes(t, -1, -2), Reverse(x, -1)};
  };
  const std::vector<SDVariable> a = layouts("a", size[0], size[2]);
  const std::vector<SDVariable> b = layouts("b", size[2], size[1]);
  SCOPED_TRACE(::testing::PrintToString(size));
  ExpectExact(graph, feeds, {MatMul(a[0], b[0]), MatMul(a[1], b[1]), MatMul(a[2], b[2]) * 2 + 1},
              3);
}

TEST_P(ProductsTest, BatchesOfSmallMatricesAreRight) {
  for (const Shape& size : std::vector<Shape>{{1, 1, 1},
                                              {3, 3, 3},
                                              {4, 4, 4},
                                              {3, 1, 3},
                                              {1, 6, 6},
                                              {5, 7, 2},
                                              {16, 16, 16},
                                              {7, 31, 9}}) {
    ExpectExactProducts({2, 3}, size, dtype());
  }
  ExpectExactProducts({2100}, {3, 3, 3}, dtype());
}

TEST_P(ProductsTest, TallProductsWithATinyRightOperandAreRight) {
  ExpectExactProducts({}, {20011, 3, 3}, dtype());
  ExpectExactProducts({3}, {2500, 2, 16}, dtype());
  ExpectExactProducts({5}, {700, 4, 1}, dtype());
}

TEST_P(ProductsTest, TransposedOperandsOfAnyStrideAreRight) {
  // The columns of the second are a multiple of 8 KiB apart, and so are copied.
  ExpectExactProducts({}, {530, 20, 400}, dtype());
  ExpectExactProducts({}, {2048, 18, 50}, dtype());
}

TEST_P(ProductsTest, ProductsWithVectorsAreRight) {
  for (const Shape& size : std::vector<Shape>{
           {1, 1, 70001}, {1, 19, 4500}, {7, 1, 9999}, {1, 4200, 17}, {4203, 1, 18}, {300, 1, 1}}) {
    ExpectExactProducts({}, size, dtype());
  }
  ExpectExactProducts({5}, {131, 1, 121}, dtype());
  ExpectExactProducts({5}, {1, 131, 121}, dtype());
}

TEST_P(ProductsTest, ProductsThatGoInBlocksAreRight) {
  for (const Shape& size :
       std::vector<Shape>{{101, 70, 60}, {5, 1100, 70}, {14, 40, 1300}, {9, 330, 530}})
    ExpectExactProducts({}, size, dtype());
  ExpectExactProducts({4}, {37, 41, 43}, dtype());
  ExpectExactProducts({2}, {50, 67, 40}, dtype());
}

TEST_P(ProductsTest, ABiasAndWhatFollowsItRunInsideTheProduct) {
  for (const Shape& size : std::vector<Shape>{{2, 3, 4}, {100, 150, 20}, {5, 300, 530}}) {
    Graph graph;
    const auto variable = [&](const char* name, const Shape& shape) {
      return graph.Variable(name, WholeNumbers(shape, dtype()));
    };
    const SDVariable product =
        MatMul(variable("x", {size[0], size[2]}), variable("w", {size[2], size[1]}));
    const SDVariable y =
        Relu(product + variable("b", {size[1]})) + variable("r", {size[0], size[1]});
    ExpectExact(graph, {}, {y}, 3);
    EXPECT_EQ(KernelsOf([&] { Session(graph).Eval({}, y); }),
              std::vector<std::string>{"linear+fused"});
  }
}

TEST(IntegerProductsTest, EveryWidthIsRight) {
  for (const DataType dtype : {DataType::kInt32, DataType::kInt64}) {
    ExpectExactProducts({2}, {3, 5, 7}, dtype);
    ExpectExactProducts({}, {7, 530, 131}, dtype);
  }
  for (const DataType dtype : {DataType::kInt8, DataType::kUInt8, DataType::kInt16}) {
    Graph graph;
    const NDArray bits = NDArray::RandomUniform({70, 101}, /*seed=*/1, {0, 2}, DataType::kInt32);
    const SDVariable x = graph.Placeholder("x", dtype, {70, 101});
    ExpectExact(graph, {{"x", bits.Cast(dtype)}}, {MatMul(x, Transpose(x))}, 3);
  }
}

}  // namespace
}  // namespace cotangent
