// The vector kernels on each instruction set that they are compiled for and this processor has.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "cotangent/cotangent.h"
#include "tests/cpu/each_instruction_set.h"

namespace cotangent {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kSmallest = std::numeric_limits<float>::min();

class InstructionSetTest : public OnEachInstructionSet {};

INSTANTIATE_TEST_SUITE_P(Targets, InstructionSetTest, InstructionSets(), InstructionSetName);

// The special values, and floats of both signs spread evenly over their bit patterns.
std::vector<float> SampleOfAllFloats() {
  std::vector<float> sample = {0, -0.0F, kInfinity, -kInfinity, std::nanf("")};
  for (uint32_t bits = 1; bits < std::bit_cast<uint32_t>(kInfinity); bits += 9973) {
    sample.insert(sample.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
  }
  return sample;
}

double UlpsApart(float actual, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (std::isnan(rounded)) return std::isnan(actual) ? 0 : kInfinity;
  if (actual == rounded) return std::signbit(actual) == std::signbit(rounded) ? 0 : kInfinity;
  if (!std::isfinite(actual) || std::isinf(rounded)) return kInfinity;
  return std::abs(actual - exact) /
         std::ldexp(1.0, std::ilogb(std::max(std::abs(rounded), kSmallest)) - 23);
}

TEST_P(InstructionSetTest, FunctionsAreWithinThreeUlpOverTheWholeRange) {
  struct Row {
    SDVariable (*op)(const Input&);
    double (*exact)(double);
  };
  const std::vector<float> sample = SampleOfAllFloats();
  for (const Row& row : {Row{Exp, std::exp}, Row{Log, std::log}, Row{Tanh, std::tanh},
                         Row{Erf, std::erf}, Row{Expm1, std::expm1}, Row{Log1p, std::log1p},
                         Row{Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }}}) {
    Graph graph;
    const SDVariable y =
        row.op(graph.Variable("x", NDArray::From<float>({std::ssize(sample)}, sample)));
    const std::vector<float> results = Session(graph).Eval({}, y).ToVector<float>();
    for (size_t i = 0; i < sample.size(); ++i) {
      const double exact = row.exact(sample[i]);
      if (UlpsApart(results[i], exact) > 3)
        FAIL() << y.name() << "(" << sample[i] << ") = " << results[i] << ", not " << exact;
    }
  }
}

// Whole numbers make every sum exact, in any order.
NDArray Whole(const Shape& shape) {
  return NDArray::RandomUniform(shape, ElementCount(shape), {-8, 9}, DataType::kInt32)
      .Cast(DataType::kFloat32);
}

void ExpectExact(const Graph& graph, const std::vector<SDVariable>& outputs, int threads) {
  const std::vector<NDArray> actual = Session(graph, {.threads = threads}).Eval({}, outputs);
  const std::vector<NDArray> expected =
      Session(graph, {.device = Device::kReference}).Eval({}, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    ASSERT_EQ(DescribeDifference(actual[i], expected[i], {0, 0}), std::nullopt)
        << outputs[i].name() << '\n'
        << graph.Summary();
  }
}

TEST_P(InstructionSetTest, ProductsOfEverySmallShapeAndLayoutAreRight) {
  Graph graph;
  const SDVariable a = graph.Placeholder("a", DataType::kFloat32, {-1, -1});
  const SDVariable b = graph.Placeholder("b", DataType::kFloat32, {-1, -1});
  const std::vector<SDVariable> products = {MatMul(a, b), MatMul(Transpose(b), Transpose(a)),
                                            MatMul(Reverse(a, 1), Reverse(b, 0))};
  const Session tuned(graph);
  const Session reference(graph, {.device = Device::kReference});
  std::vector<Shape> shapes = {{1, 300, 300}, {300, 1, 300},  {257, 270, 260},
                               {70, 513, 5},  {20, 24, 3000}, {13, 600, 530}};
  for (int64_t rows = 1; rows <= 17; ++rows) {
    for (const int64_t columns : {1, 7, 16, 20, 33, 64, 67})
      shapes.push_back({rows, columns, rows + columns % 5});
  }
  for (const Shape& size : shapes) {
    const Feeds feeds = {{"a", Whole({size[0], size[2]})}, {"b", Whole({size[2], size[1]})}};
    const NDArray expected = reference.Eval(feeds, products[0]);
    const std::vector<NDArray> actual = tuned.Eval(feeds, products);
    for (const NDArray& product : {actual[0], actual[1].Transpose(), actual[2]}) {
      ASSERT_EQ(DescribeDifference(product, expected, {0, 0}), std::nullopt)
          << ::testing::PrintToString(size);
    }
  }
}

TEST_P(InstructionSetTest, ProductsWithPackedWeightsAreRight) {
  for (const Shape& size :
       std::vector<Shape>{{1, 8, 1}, {5, 20, 700}, {30, 600, 257}, {300, 73, 9}}) {
    Graph graph;
    const SDVariable x = graph.Variable("x", Whole({size[0], size[2]}));
    const SDVariable w = graph.Variable("w", Whole({size[2], size[1]}));
    const SDVariable y = Linear(x, w, graph.Variable("b", Whole({size[1]})));
    ExpectExact(graph, {y, MatMul(Sign(y), Transpose(w)), MatMul(Transpose(x), Sign(y))}, 3);
  }
}

// It has more values in use at once than there are registers, and every pair of special values.
TEST_P(InstructionSetTest, ALongChainHasTheBitsOfItsOpsOneByOne) {
  const std::vector<float> special = {0,          -0.0F,         1,    -1.5F, 3.25F, kInfinity,
                                      -kInfinity, std::nanf(""), 1e30F};
  Graph graph;
  const SDVariable a = graph.Variable("a", NDArray::From<float>({9, 1}, special));
  const SDVariable b = graph.Variable("b", NDArray::From<float>({9}, special));
  const SDVariable x = a + ZerosLike(b);
  std::vector<SDVariable> values = {x - b,         x * b,          x / b,  Maximum(x, b),
                                    Minimum(x, b), ChainMul(x, b), -x,     Abs(x),
                                    Sqrt(x),       Square(x),      x * 0.5};
  for (const SDVariable& test : {x<b, x <= b, x> b, x >= b, Equal(x, b), NotEqual(x, b)})
    values.push_back(Select(Or(And(test, x > 0), Not(b < 2)), x, b));
  SDVariable total = x;
  for (const SDVariable& value : values) total = Select(value > total, value, total - 1);
  ExpectExact(graph, {total}, 1);
  ExpectExact(graph, values, 1);
}

TEST_P(InstructionSetTest, TheCasesOfOpsWithVectorKernelsPass) {
  const OpSuiteResult result =
      RunOpSuite({"add", "maximum", "select", "round", "sum", "max", "min", "linear", "softmax",
                  "log_softmax", "softmax_cross_entropy", "layer_norm", "batch_norm_training",
                  "max_pool", "average_pool", "attention", "lstm"});
  EXPECT_TRUE(result.ok()) << result;
}

}  // namespace
}  // namespace cotangent
