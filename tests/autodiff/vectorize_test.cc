#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using State = std::vector<SDVariable>;
using Mode = JacobianOptions::Mode;
using testing::HasSubstr;
using testing::Not;
using VectorizeTest = EverywhereTest;
COTANGENT_ON_EACH_DEVICE(VectorizeTest);

SDVariable Power(const SDVariable& x, const SDVariable& n) {
  return While(
      {ZerosLike(n), OnesLike(x)}, [&](const State& s) { return s[0] < n; },
      [&](const State& s) { return State{s[0] + 1, s[1] * x}; })[1];
}

TEST_P(VectorizeTest, StacksResultsAndBroadcastsThoseThatDoNotVary) {
  const SDVariable w = Fed("[1, 10]");
  const State stacked = Vectorize({Fed("[[1, 2], [3, 4], [5, 6]]")}, [&](const State& row) {
    return State{MatMul(row[0], w), Sum(w)};
  });
  EXPECT_TRUE(Gives(stacked[0], "[21, 43, 65]"));
  EXPECT_TRUE(Gives(stacked[1], "[11, 11, 11]"));
  EXPECT_TRUE(Gives(Gradient(stacked[0], w), "[9, 12]"));
}

TEST_P(VectorizeTest, NestsAndTakesNoExamples) {
  const SDVariable b = Fed("[10, 20, 30]");
  const auto outer = [&](const SDVariable& a) {
    return Vectorize({a}, [&](const State& x) {
      return Vectorize({b}, [&](const State& y) { return State{x[0] * y[0]}; });
    })[0];
  };
  EXPECT_TRUE(Gives(outer(Fed("[1, 2]")), "[[10, 20, 30], [20, 40, 60]]"));
  EXPECT_EQ(Eval(outer(Fed(NDArray::Zeros({0})))).shape(), (Shape{0, 3}));
}

TEST_P(VectorizeTest, ExamplesMayDifferInTripCountAndBranch) {
  const State results = Vectorize({Fed("[2, -3, 5]"), Ints("[3, 2, 0]")}, [&](const State& in) {
    const SDVariable root = Cond(
        in[0] > 0, [&] { return State{Check(in[0], in[0] > 0, "negative")}; },
        [&] { return State{-2 * in[0]}; })[0];
    return State{Gradient(Power(in[0], in[1]), in[0]), root};
  });
  EXPECT_TRUE(Gives(results[0], "[12, -6, 0]"));
  EXPECT_TRUE(Gives(results[1], "[2, 6, 5]"));
}

// The body of such a scan goes example by example, while most of its state is the same for all.
TEST_P(VectorizeTest, GoesThroughAScanWhoseBranchesResizeItsState) {
  const SDVariable x = Fed("[0.5, -1]");
  const SDVariable grows = Fed("1") > 0;
  const auto step = [&](const State& s, const State& element) {
    const SDVariable sum = s[0] + element[0];
    const State next = Cond(
        grows, [&] { return State{sum, Concat({sum * sum, s[1]}, 0)}; },
        [&] { return State{sum, s[1]}; });
    return ScanResult{next, {Square(Sum(next[1]))}};
  };
  // With a = x + 1, the loss is (sum(a * a) + sum(x)) ^ 2.
  const SDVariable loss = Sum(Scan({x, x}, {Fed("[[1, 1]]")}, step).outputs[0]);
  const auto hessian = "[[39, 8], [8, 9]]";
  EXPECT_TRUE(Gives(Hessian(loss, x), hessian));
  EXPECT_TRUE(Gives(Jacobian(Gradient(loss, x), x, {Mode::kReverse}), hessian));
}

TEST_P(VectorizeTest, RefusesInputsOfOtherLengths) {
  const auto add = [](const State& in) { return State{in[0] + in[1]}; };
  EXPECT_REFUSED(Vectorize({Fed("1"), Fed("1")}, add), kShapeMismatch, "share their first axis");
  const SDVariable sum = Vectorize({Fed("[1, 2]"), Fed("[1]")}, add)[0];
  EXPECT_REFUSED(Eval(sum), kShapeMismatch, "");
}

TEST_P(VectorizeTest, AJacobianIsTheSameInBothModes) {
  const SDVariable x = Fed("[1, 2, 3]");
  const SDVariable y = Stack({Sum(Square(x)), At(x, 0) * At(x, 2)});
  for (const Mode mode : {Mode::kAuto, Mode::kForward, Mode::kReverse}) {
    EXPECT_TRUE(Gives(Jacobian(y, x, {mode}), "[[2, 4, 6], [3, 0, 1]]"));
    EXPECT_TRUE(
        Gives(Jacobian(Power(x, Ints("2")), x, {mode}), "[[2, 0, 0], [0, 4, 0], [0, 0, 6]]"));
    EXPECT_TRUE(Gives(Jacobian(Fed("[1]"), x, {mode}), "[[0, 0, 0]]"));
    EXPECT_EQ(Eval(Jacobian(ExpandDims(y, {1}), Fed("[[1, 2, 3]]"), {mode})).shape(),
              (Shape{2, 1, 1, 3}));
  }
}

TEST_P(VectorizeTest, TheHessianOfCrossEntropyGoesThroughTheFusedOp) {
  const SDVariable logits = Fed("[0, 1.0986123]");
  EXPECT_TRUE(Gives(Hessian(SoftmaxCrossEntropy(logits, Ints("0")), logits),
                    "[[0.1875, -0.1875], [-0.1875, 0.1875]]"));
}

TEST_P(VectorizeTest, AJacobianAndAHessianCanBePartOfALoss) {
  const SDVariable x = graph.Variable("x", Array("[0.5, -1]"));
  const SDVariable w = graph.Variable("w", NDArray::RandomNormal({2, 3}, 1));
  const SDVariable y = Tanh(MatMul(x, w));
  const SDVariable loss = Sum(Square(Jacobian(y, x))) + Sum(Square(Hessian(Sum(y), x)));
  EXPECT_THAT(TestCase(graph).CheckGradientsOf(loss), Validates());
  EXPECT_THAT(graph.Summary(), Not(HasSubstr("scan")));
}

TEST_P(VectorizeTest, PerExampleGradientsAreThoseOfEachExampleAlone) {
  const SDVariable images = graph.Placeholder("images", DataType::kFloat32, {"batch", 2, 4, 4});
  const SDVariable words = graph.Placeholder("words", DataType::kInt64, {2, "batch"});
  const SDVariable labels = graph.Placeholder("labels", DataType::kInt64, {"batch"});
  const State weights = {graph.Variable("filters", NDArray::RandomNormal({3, 2, 3, 3}, 1)),
                         graph.Variable("table", NDArray::RandomNormal({5, 3}, 2))};
  const SDVariable seen = Flatten(MaxPool(Relu(Conv2d(images, weights[0])), {2}));
  const SDVariable loss = SoftmaxCrossEntropy(seen + Mean(Gather(weights[1], words), 0), labels);
  const State each = PerExampleGradients(loss, weights, "batch");
  EXPECT_THAT(graph.Summary(), Not(HasSubstr("scan")));

  const Feeds batch = {{"images", NDArray::RandomNormal({3, 2, 4, 4}, 3) * 0.1},
                       {"words", Array("[[0, 4, 2], [0, -2, 1]]", DataType::kInt64)},
                       {"labels", Array("[2, 0, 1]", DataType::kInt64)}};
  const State alone = Gradients(loss, weights);
  const Session session(graph, options());
  const std::vector<NDArray> stacked = session.Eval(batch, each);
  for (int64_t i = 0; i < 3; ++i) {
    Feeds one;
    for (const auto& [name, array] : batch)
      one[name] = array.Slice(name == "words" ? 1 : 0, {i, i + 1});
    for (const int w : {0, 1})
      EXPECT_THAT(stacked[w].At(i), IsCloseTo(session.Eval(one, alone[w]), {1e-4, 1e-6}));
  }
  EXPECT_THAT(TestCase(graph).Feed(batch).CheckGradientsOf(Sum(Square(each[0]))), Validates());
  EXPECT_REFUSED(PerExampleGradients(loss, weights, 3), kInvalidArgument, "a named size");
  EXPECT_REFUSED(PerExampleGradients(loss, weights, "rows"), kInvalidArgument, "the size rows");
}

TEST_P(VectorizeTest, PerExampleGradientsRefuseExamplesUnderAnotherSize) {
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {-1, 2});
  const SDVariable w = graph.Variable("w", NDArray::Ones({2, 1}));
  for (const SDVariable& y : {graph.Placeholder("y", DataType::kFloat32, {-1, 1}),
                              graph.Constant("z", NDArray::Ones({3, 1}))}) {
    EXPECT_REFUSED(PerExampleGradients(Mean(Square(MatMul(x, w) - y)), {w}, x.dim(0)),
                   kShapeMismatch, "one name");
  }
}

TEST_P(VectorizeTest, PerExampleGradientsSeeTheRandomNumbersOfTheBatch) {
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 8});
  const SDVariable w = graph.Variable("w", NDArray::Ones({8}));
  const SDVariable loss = Sum(Square(Dropout(x * w, 0.5) + RandomNormal(graph, x.shape())));
  const std::vector<NDArray> run =
      Session(graph, {.device = GetParam(), .training = true})
          .Eval({{"x", NDArray::Ones({5, 8})}},
                {PerExampleGradients(loss, {w}, "batch")[0], Gradient(loss, w)});
  EXPECT_THAT(Sum(run[0], 0), IsCloseTo(run[1], {1e-5, 1e-5}));
}

TEST_P(VectorizeTest, NothingButTheResultsLeavesTheFunction) {
  const SDVariable x = Fed("[1, 2]");
  SDVariable escaped;
  Vectorize({x}, [&](const State& in) { return State{escaped = Square(in[0])}; });
  EXPECT_REFUSED(Eval(escaped), kInvalidArgument, "no longer in the graph");
  EXPECT_REFUSED(escaped + 1, kInvalidArgument, "no longer in the graph");
  const auto marks_a_loss = [&](const State& in) {
    graph.AddLoss(Square(in[0]));
    return in;
  };
  EXPECT_REFUSED(Vectorize({x}, marks_a_loss), kUnsupported, "cannot set losses");
  EXPECT_TRUE(graph.Losses().empty());
}

TEST_P(VectorizeTest, NothingIsLeftOfAFunctionThatThrows) {
  SDVariable escaped;
  const auto fails_late = [&](const State& in) {
    graph.AddLoss(escaped = Square(in[0]));
    return State{Sum(escaped, 3)};
  };
  EXPECT_REFUSED(Vectorize({Fed("[1, 2]")}, fails_late), kOutOfRange, "axis 3");
  EXPECT_REFUSED(escaped + 1, kInvalidArgument, "no longer in the graph");
  EXPECT_TRUE(graph.Clone().Losses().empty());
}

}  // namespace

}  // namespace cotangent
