// Elementwise work inside products, convolutions and reductions, against the reference executor.

#include <gmock/gmock.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/kernels.h"

namespace cotangent {
namespace {

using ::testing::Contains;

class FusionTest : public ::testing::TestWithParam<DataType> {
 protected:
  // Small whole numbers, so that every order of summation gives the same result.
  SDVariable Whole(const Shape& shape) {
    std::vector<double> values(ElementCount(shape));
    for (double& value : values)
      value = static_cast<int>((state = state * 48271 % 2147483647) % 7) - 3;
    return graph.Variable("w" + std::to_string(state),
                          NDArray::From<double>(shape, values).Cast(GetParam()));
  }

  void ExpectFused(const std::string& kernel, const std::vector<SDVariable>& outputs) {
    const std::vector<NDArray> expected =
        Session(graph, {.device = Device::kReference}).Eval({}, outputs);
    for (const int threads : {1, 3}) {
      std::vector<NDArray> actual;
      EXPECT_THAT(
          KernelsOf([&] { actual = Session(graph, {.threads = threads}).Eval({}, outputs); }),
          Contains(kernel));
      for (size_t i = 0; i < outputs.size(); ++i) {
        EXPECT_EQ(DescribeDifference(actual[i], expected[i], {0, 0}), std::nullopt) << outputs[i];
      }
    }
  }

  Graph graph;
  int64_t state = 1;
};

INSTANTIATE_TEST_SUITE_P(Floats, FusionTest,
                         ::testing::Values(DataType::kFloat32, DataType::kFloat64),
                         [](const auto& type) { return std::string(NameOf(type.param)); });

TEST_P(FusionTest, EpiloguesOfProductsOfManyShapes) {
  for (const auto [rows, depth, columns] :
       {std::array{130, 20, 70}, {9, 40, 1100}, {20, 900, 33}}) {
    const SDVariable y = MatMul(Whole({rows, depth}), Whole({depth, columns}));
    const SDVariable residual = Transpose(Whole({columns, rows}));
    ExpectFused("matmul+fused", {Relu(y * Whole({rows, 1}) + Whole({columns})) - residual});
  }
}

TEST_P(FusionTest, AnEpilogueLeavesAResultThatOthersRead) {
  const SDVariable y = MatMul(Whole({70, 30}), Whole({30, 90}));
  const SDVariable z = Square(y) - y;
  ExpectFused("matmul+fused", {z, z > 5, y, MatMul(Transpose(Sign(z)), y)});
  ExpectFused("matmul+fused", {y < 0});
}

TEST_P(FusionTest, AnEpilogueReadsThroughAReshape) {
  const SDVariable y = Reshape(MatMul(Whole({60, 30}), Whole({30, 96})), {4, 15, 8, 12});
  ExpectFused("matmul+fused", {y * Whole({15, 1, 12}) + Whole({4, 1, 8, 1})});
}

TEST_P(FusionTest, AConvolutionTakesItsBiasAndResidual) {
  const SDVariable y = Conv2d(Whole({2, 8, 17, 19}), Whole({24, 8, 3, 3}), Whole({24}));
  ExpectFused("convolution+fused", {Relu(y + Whole(ToShape(y.shape())))});
}

TEST_P(FusionTest, ProloguesOfReductionsAlongAnyAxes) {
  const SDVariable x = Whole({3, 700, 5, 11}) * Whole({700, 1, 11});
  for (const Shape& axes : {Shape{3}, {0}, {1}, {1, 2}, {0, 2}, {0, 1, 3}, {0, 1, 2, 3}}) {
    const SDVariable sliced = axes == Shape{0} ? Square(Get(x, {kAll, Range{0, 9}})) : x;
    ExpectFused("fused+sum", {Sum(sliced, ToDims(axes))});
    ExpectFused("fused+max", {Max(sliced, ToDims(axes))});
  }
}

TEST_P(FusionTest, APrologueStoresWhatOthersRead) {
  const SDVariable h = Transpose(Whole({300, 77})) + 1;
  const SDVariable squares = Square(h);
  ExpectFused("fused+sum", {squares - Sum(squares, 0), h});
  ExpectFused("fused+sum", {Sum(Cast(h > 0, DataType::kInt32), 1)});
}

}  // namespace
}  // namespace cotangent
