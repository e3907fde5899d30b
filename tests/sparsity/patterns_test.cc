#include <gmock/gmock.h>

#include "cotangent/tests/sparsity/dense_agreement.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using V = const SDVariable&;
using Values = std::vector<SDVariable>;

class PatternsTest : public testing::Test {
 protected:
  SDVariable Input(const std::string& name, const Shape& shape) {
    feeds[name] = NDArray::RandomUniform(shape, feeds.size(), {0.2, 1}, DataType::kFloat64);
    return graph.Placeholder(name, DataType::kFloat64, ToDims(shape));
  }
  SDVariable Integer(int64_t value) { return graph.Constant(NDArray::Scalar(value)); }

  // Each checks the values too, and gives the number of entries.
  int64_t JacobianEntries(V y, V x) {
    const SparseMatrix jacobian = SparseJacobian(y, x);
    EXPECT_TRUE(AgreesWithDense(graph, feeds, jacobian, Jacobian(y, x)));
    return std::ssize(jacobian.pattern.rows);
  }
  int64_t HessianEntries(V loss, V x) {
    const SparseMatrix hessian = SparseHessian(loss, x);
    EXPECT_TRUE(AgreesWithDense(graph, feeds, hessian, Hessian(loss, x), true));
    return std::ssize(hessian.pattern.rows);
  }

  static SDVariable Rosenbrock(V x) {
    const SDVariable head = Slice(x, 0, Range{0, -1});
    return Sum(100 * Square(Slice(x, 0, Range{1}) - Square(head)) + Square(1 - head));
  }

  ScopedDefaultFloatType wide{DataType::kFloat64};
  Graph graph;
  Feeds feeds;
};

TEST_F(PatternsTest, EntriesGoByColumnThroughTheLists) {
  const SDVariable a = graph.Variable("a", Array("[2, 3]", DataType::kFloat64));
  const SDVariable b = graph.Variable("b", Array("5", DataType::kFloat64));
  const SDVariable unused = Input("unused", {1});
  const SparseMatrix jacobian = SparseJacobian({a * b, Square(At(a, 1))}, {a, unused, b});
  EXPECT_EQ(jacobian.pattern.row_count, 3);
  EXPECT_EQ(jacobian.pattern.column_count, 4);
  EXPECT_THAT(jacobian.pattern.rows, ElementsAre(0, 1, 2, 0, 1));
  EXPECT_THAT(jacobian.pattern.columns, ElementsAre(0, 1, 1, 3, 3));
  EXPECT_THAT(jacobian.pattern.column_starts, ElementsAre(0, 1, 3, 3, 5));
  EXPECT_TRUE(IsClose(Session(graph).Eval(feeds, jacobian.values), "[5, 5, 6, 2, 3]"));
}

TEST_F(PatternsTest, AHessianHasOneTriangle) {
  const SDVariable x = graph.Variable("x", Array("[1, 2, 3]", DataType::kFloat64));
  const SDVariable loss = At(x, 0) * At(x, 2) + Pow(At(x, 1), 3);
  const SparseMatrix upper = SparseHessian(loss, x);
  const SparseMatrix lower = SparseHessian(loss, x, {.lower = true});
  EXPECT_THAT(upper.pattern.rows, ElementsAre(1, 0));
  EXPECT_THAT(upper.pattern.columns, ElementsAre(1, 2));
  EXPECT_THAT(lower.pattern.rows, ElementsAre(2, 1));
  EXPECT_TRUE(IsClose(Session(graph).Eval({}, lower.values), "[1, 12]"));
  EXPECT_TRUE(IsClose(Session(graph).Eval({}, Gradient(upper.values, x)), "[0, 6, 0]"));
}

TEST_F(PatternsTest, ComputedIndicesStayWithinTheirRows) {
  const SDVariable x = Input("x", {6, 4});
  const SDVariable greatest = Reshape(ArgMax(x, 1), {6, 1});
  EXPECT_EQ(JacobianEntries(Sort(x), x), 6 * 4 * 4);
  EXPECT_EQ(JacobianEntries(GatherNd(x, greatest, 1), x), 6 * 4);
  EXPECT_EQ(JacobianEntries(TakeAlongAxis(x, Reshape(ArgMax(x, 0), {1, 4}), 0), x), 4 * 6);
  EXPECT_EQ(HessianEntries(Sum(Sin(TakeAlongAxis(x, greatest))), x), 6 * 10);
  const auto square_greatest = [](const Values& row) {
    const SDVariable at = ArgMax(row[0], 0) - 4;
    return Values{Scatter(row[0], at, Square(Gather(row[0], at)))};
  };
  EXPECT_EQ(JacobianEntries(Vectorize({x}, square_greatest)[0], x), 6 * 4 * 4);
}

TEST_F(PatternsTest, AnIndexMayBeAnyOfItsChoices) {
  const SDVariable x = Input("x", {12});
  const SDVariable any = ArgMax(x, 0);
  const SDVariable odd = Mod(any, 3) * 2 + 1;
  EXPECT_THAT(SparseJacobian(Gather(x, odd), x).pattern.columns, ElementsAre(1, 3, 5));
  EXPECT_THAT(SparseJacobian(Gather(x, odd * -1), x).pattern.columns, ElementsAre(7, 9, 11));
  EXPECT_THAT(SparseJacobian(Gather(x, odd + Mod(any, 2) * 4), x).pattern.columns,
              ElementsAre(1, 3, 5, 7, 9));
  EXPECT_EQ(JacobianEntries(Gather(x, Select(any > 3, odd, any)), x), 12);
}

TEST_F(PatternsTest, VectorisedOdesStayApart) {
  const SDVariable x = Input("x", {5});
  const SDVariable times = graph.Constant(NDArray::Linspace(0, 0.2, 2));
  const SDVariable ends = Vectorize({x}, [&](const Values& start) {
    return Values{At(SolveOde([](V, V y) { return -Sin(y); }, start[0], times).y, 1)};
  })[0];
  EXPECT_EQ(JacobianEntries(ends, x), 5);
  EXPECT_EQ(HessianEntries(Sum(Square(ends)), x), 5);
}

TEST_F(PatternsTest, ALinearFunctionHasAnEmptyHessian) {
  const SDVariable x = Input("x", {4});
  const SparseMatrix hessian = SparseHessian(Sum(3 * x), x);
  EXPECT_THAT(hessian.pattern.column_starts, ElementsAre(0, 0, 0, 0, 0));
  EXPECT_EQ(Session(graph).Eval(feeds, hessian.values).size(), 0);
}

TEST_F(PatternsTest, OnlyConstantsHaveFixedZeros) {
  const SDVariable x = Input("x", {3});
  const NDArray matrix = Array("[[1, 0, 0], [0, 0, 2]]", DataType::kFloat64);
  EXPECT_EQ(JacobianEntries(MatMul(graph.Constant(matrix), x), x), 2);
  EXPECT_EQ(JacobianEntries(MatMul(graph.Variable("w", matrix), x), x), 6);
}

TEST_F(PatternsTest, CountersAreFollowedThroughLoopsAndTheirGradients) {
  const SDVariable x = Input("x", {300});
  const auto step = [&](const Values& state) {
    const SDVariable next = state[0] + 1;
    const SDVariable term = Sin(Get(x, {state[0]}) * At(x, AsDims(next)[0]));
    return Values{next, Put(state[1], {state[0]}, term)};
  };
  const Values start = {Integer(0), ZerosLike(x)};
  const auto scan_step = [&](const Values& state, const Values&) {
    return ScanResult{step(state)};
  };
  for (V y : {While(
                  start, [](const Values& state) { return state[0] < 299; }, step)[1],
              Scan(start, {}, scan_step, {.length = 299}).state[1]}) {
    EXPECT_EQ(JacobianEntries(y, x), 2 * 299);
    EXPECT_EQ(HessianEntries(Sum(y), x), 300 + 299);
  }
}

TEST_F(PatternsTest, ALoopOfUnknownLengthGivesWhatAnyLengthCan) {
  const SDVariable x = Input("x", {2, 20});
  const auto goes_on = [](const Values& state) { return Sum(state[0]) > 10; };
  const auto shift = [](const Values& state) {
    return Values{0.9 * Concat({Slice(state[0], 1, Range{1}), Slice(state[0], 1, Range{-1})}, 1)};
  };
  EXPECT_EQ(JacobianEntries(While({x}, goes_on, shift)[0], x), 2 * 20 * 21 / 2);
  const auto damp = [](const Values& state) { return Values{0.9 * Sin(state[0])}; };
  EXPECT_EQ(HessianEntries(Sum(While({x}, goes_on, damp)[0]), x), 40);
}

TEST_F(PatternsTest, ABatchOfAnySizeKeepsTheOtherAxesApart) {
  const SDVariable x = Input("x", {5});
  const SDVariable data = graph.Placeholder("data", DataType::kFloat64, {"batch", 5});
  feeds["data"] = NDArray::RandomNormal({7, 5}, 1);
  EXPECT_EQ(HessianEntries(Mean(Square(Tanh(data * x) - 1)), x), 5);
  EXPECT_REFUSED(SparseJacobian(data * x, x), kShapeMismatch, "needs sizes that are numbers");
}

TEST_F(PatternsTest, AnOpWithoutARuleIsDenseAndNamed) {
  static const CustomOp kReversed({
      .name = "sparsity_test_reversed",
      .kernel =
          [](const KernelCall& call) {
            call.outputs[0].Assign(call.inputs[0].Slice(0, {.step = -1}));
          },
      .gradient = [](const OpNode&,
                     const Values& g) { return Values{Slice(g[0], 0, Range{.step = -1})}; },
  });
  const SDVariable x = Input("x", {3});
  EXPECT_EQ(JacobianEntries(kReversed(x), x), 9);
  EXPECT_THAT(SparseJacobian(kReversed(x), x).dense_ops, ElementsAre("sparsity_test_reversed"));
  EXPECT_THAT(SparseJacobian(Softmax(x), x).dense_ops, IsEmpty());
}

TEST_F(PatternsTest, TheProblemsOfABatchStayApart) {
  const SDVariable x = Input("x", {6, 2, 2});
  const auto solve = [](const Values& one) {
    return Values{FindRoot([&](V z) { return z + 0.1 * MatMul(one[0], Sin(z)) - 1; },
                           ZerosLike(At(one[0], 0)))
                      .x};
  };
  const SDVariable roots = Vectorize({x}, solve)[0];
  EXPECT_EQ(JacobianEntries(roots, x), 6 * 2 * 4);
  EXPECT_EQ(HessianEntries(Sum(roots), x), 6 * 10);
  EXPECT_EQ(JacobianEntries(MatrixExponential(x), x), 6 * 4 * 4);
  EXPECT_EQ(JacobianEntries(Cholesky(x + 2 * Eye(graph, 2)), x), 6 * 4 * 4);
}

TEST_F(PatternsTest, ItWorksOnOneExampleOfABatch) {
  const SDVariable x = Input("x", {4, 3});
  const auto slopes = [](const Values& one) {
    return Values{SparseJacobian(Sin(one[0]), one[0]).values};
  };
  const Values results = {Vectorize({x}, slopes)[0], Cos(x)};
  const std::vector<NDArray> values = Session(graph).Eval(feeds, results);
  EXPECT_TRUE(AllClose(values[0], values[1]));
}

TEST_F(PatternsTest, ABandTakesAsManyDirectionsAsItIsWide) {
  const SDVariable x = Input("x", {100'000});
  const SparseMatrix hessian = SparseHessian(Rosenbrock(x), x);
  EXPECT_EQ(hessian.pattern.rows.size(), 199'999);
  EXPECT_EQ(hessian.forward_directions, 3);
  // The second entry is -400 x[0].
  EXPECT_DOUBLE_EQ(Session(graph).Eval(feeds, hessian.values).Get({1}), -400 * feeds["x"].Get({0}));
}

TEST_F(PatternsTest, DenseRowsAndColumnsTakeADirectionEach) {
  const SDVariable x = Input("x", {100'000});
  const SDVariable rows = Stack({Sum(Square(x - Mean(x))), At(CumSum(Sin(x), 0), -1)});
  const SparseMatrix jacobian = SparseJacobian({Square(x) * At(x, 7), rows}, x);
  EXPECT_EQ(jacobian.pattern.rows.size(), 399'999);
  EXPECT_EQ(jacobian.forward_directions, 2);
  EXPECT_EQ(jacobian.reverse_directions, 2);
  const SparseMatrix arrow = SparseHessian(Rosenbrock(x) + Sum(Square(x)) * At(x, -1), x);
  EXPECT_EQ(arrow.forward_directions, 4);
}

TEST_F(PatternsTest, ViewsOfTheUnknownsAreColouredApart) {
  const SDVariable x = Input("x", {30, 2});
  const SDVariable before = Slice(x, 0, Range{0, -1});
  const SDVariable defects = before * Sum(before, 1, {.keep_dims = true}) - Slice(x, 0, Range{1});
  EXPECT_EQ(JacobianEntries(defects, x), 29 * 2 * 3);
  EXPECT_EQ(SparseJacobian(defects, x).reverse_directions, 2);  // x itself would need 4.
  // The two views meet in the middle element.
  const SDVariable z = Input("z", {9});
  EXPECT_EQ(
      JacobianEntries(Sin(Reshape(z, {9, 1})) * ExpandDims(Slice(z, 0, Range{.step = -1}), {1}), z),
      17);
}

TEST_F(PatternsTest, AWideJacobianGoesInReverse) {
  const SDVariable x = Input("x", {10, 50});
  const SparseMatrix jacobian = SparseJacobian(Sum(Sin(x), 1), x);
  EXPECT_EQ(jacobian.forward_directions, 0);
  EXPECT_EQ(jacobian.reverse_directions, 1);
}

TEST_F(PatternsTest, BadRequestsAreRefusedAndLeaveNoNodes) {
  const SDVariable x = Input("x", {100'000});
  const SDVariable y = x * 0 + Sum(x);
  const size_t before = graph.Variables().size();
  EXPECT_REFUSED(SparseJacobian(y, x), kLimitExceeded, "the pattern has more than");
  EXPECT_REFUSED(SparseHessian(Square(Sum(x)), Values()), kInvalidArgument, "differentiate by");
  EXPECT_EQ(graph.Variables().size(), before + 2);
  EXPECT_REFUSED(SparseJacobian(y, Integer(1)), kNotDifferentiable, "only floats");
}

}  // namespace
}  // namespace cotangent
