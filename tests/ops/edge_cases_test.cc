// Small inputs of the kinds that users of other frameworks have reported as wrong.

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "cotangent/cotangent.h"
#include "cotangent/graph/ir.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using EdgeCaseTest = EverywhereTest;
COTANGENT_ON_EACH_DEVICE(EdgeCaseTest);

TEST_P(EdgeCaseTest, PowAtAZeroBase) {
  const SDVariable a = Fed("[0, 3]");
  const SDVariable b = Fed("[2, 2]");
  EXPECT_TRUE(Gives(Gradient(Pow(a, b), a), "[0, 6]"));
  EXPECT_TRUE(Gives(Gradient(Pow(a, b), b), "[0, 9.887511]"));
}

TEST_P(EdgeCaseTest, APolynomialAtZero) {
  const SDVariable x = Fed("0");
  const SDVariable y = Pow(x, 0) + Pow(x, 1) + Pow(x, 2);
  EXPECT_TRUE(Gives(y, "1"));
  EXPECT_TRUE(Gives(Gradient(y, x), "1"));
  EXPECT_TRUE(Gives(Gradient(Gradient(y, x), x), "2"));
}

TEST_P(EdgeCaseTest, PowAtANegativeBase) {
  const SDVariable x = Fed("-2");
  EXPECT_TRUE(Gives(Gradient(Pow(x, 3), x), "12"));
}

TEST_P(EdgeCaseTest, ReductionsShareATieAndPoolingDoesNot) {
  const SDVariable x = Fed("[4, 1, 4]");
  EXPECT_TRUE(Gives(Gradient(Max(x), x), "[0.5, 0, 0.5]"));
  EXPECT_TRUE(Gives(Gradient(Min(-x), x), "[-0.5, 0, -0.5]"));
  EXPECT_TRUE(Gives(Gradient(Maximum(x, x), x), "[1, 1, 1]"));
  EXPECT_TRUE(Gives(Gradient(MaxPool(Reshape(x, {1, 1, 3}), {3}), x), "[1, 0, 0]"));
}

TEST_P(EdgeCaseTest, TheBranchNotTakenContributesZero) {
  const SDVariable x = Fed("[-1, 4]");
  const SDVariable slope = Gradient(Select(x > 0, Sqrt(x), 0), x);
  EXPECT_TRUE(Gives(slope, "[0, 0.25]"));
  EXPECT_TRUE(Gives(Gradient(slope, x), "[0, -0.03125]"));
  const SDVariable large = Fed("1000");
  EXPECT_TRUE(Gives(Gradient(Select(large > 0, 0, Exp(large)), large), "0"));
}

TEST_P(EdgeCaseTest, NoElementwiseOpLeaksNanFromTheBranchNotTaken) {
  const SDVariable x = Fed("[nan, inf, -inf, 0, -1]");
  const SDVariable never = Fed("0", DataType::kBool);
  for (const SDVariable& y :
       {Sqrt(x), Rsqrt(x),    Exp(x),     Expm1(x), Log(x),    Log1p(x),  Sin(x),
        Cos(x),  Tanh(x),     Sigmoid(x), Erf(x),   Abs(x),    Square(x), Relu(x),
        Gelu(x), Softplus(x), x * x,      x / x,    Mod(x, x), Pow(x, x), Maximum(x, -x)}) {
    EXPECT_TRUE(Gives(Gradient(Select(never, y, 0), x), "[0, 0, 0, 0, 0]")) << y.name();
  }
}

TEST_P(EdgeCaseTest, LogSumExpOfMinusInfinity) {
  const SDVariable x = Fed("[-inf, 0, 1.0986123]");
  EXPECT_TRUE(Gives(LogSumExp(x), "1.3862944"));
  EXPECT_TRUE(Gives(Gradient(LogSumExp(x), x), "[0, 0.25, 0.75]"));

  const SDVariable abc = Fed("[-inf, -inf, 5]");
  const SDVariable nested = LogSumExp(Stack({LogSumExp(Slice(abc, 0, {.stop = 2})), At(abc, 2)}));
  EXPECT_TRUE(Gives(nested, "5"));
  EXPECT_TRUE(Gives(Gradient(nested, abc), "[0, 0, 1]"));
}

TEST_P(EdgeCaseTest, SoftmaxOfMinusInfinity) {
  const SDVariable x = Fed("[-inf, 0, 1.0986123]");
  EXPECT_TRUE(Gives(Pullback(Softmax(x), "[0, 1, 0]", x), "[0, 0.1875, -0.1875]"));
}

TEST_P(EdgeCaseTest, AFullyMaskedAttentionRow) {
  const SDVariable x = Fed("[[1, 2], [3, 4]]");
  for (const SDVariable& mask : {Fed("[0, 0]", DataType::kBool), Fed("[-inf, -inf]")}) {
    const SDVariable y = Attention(x, x, x, {.mask = mask});
    EXPECT_TRUE(Gives(y, "[[0, 0], [0, 0]]"));
    EXPECT_TRUE(Gives(Gradient(y, x), "[[0, 0], [0, 0]]"));
  }
}

TEST_P(EdgeCaseTest, SoftplusAtZeroAndFarOut) {
  const SDVariable x = Fed("[0, 1000]");
  const SDVariable slope = Gradient(Softplus(x), x);
  EXPECT_TRUE(Gives(Softplus(x), "[0.6931472, 1000]"));
  EXPECT_TRUE(Gives(slope, "[0.5, 1]"));
  EXPECT_TRUE(Gives(Gradient(slope, x), "[0.25, 0]"));
  // The sigmoid cross-entropy of the label 1.
  EXPECT_TRUE(Gives(Gradient(Softplus(-x), x), "[-0.5, 0]"));
}

TEST_P(EdgeCaseTest, TheHessianOfCrossEntropy) {
  const SDVariable logits = Fed("[0, 1.0986123]");
  const SDVariable loss = SoftmaxCrossEntropy(logits, Ints("0"));
  const SDVariable gradient = Gradient(loss, logits);
  EXPECT_TRUE(Gives(loss, "1.3862944"));
  EXPECT_TRUE(Gives(gradient, "[-0.75, 0.75]"));
  EXPECT_TRUE(Gives(Pullback(gradient, "[1, 0]", logits), "[0.1875, -0.1875]"));
  EXPECT_TRUE(Gives(Pullback(gradient, "[0, 1]", logits), "[-0.1875, 0.1875]"));
}

TEST_P(EdgeCaseTest, GatherAddsUpRepeatedIndices) {
  const SDVariable x = Fed("[5, 6, 7]");
  for (const char* indices : {"[2, 0, 2]", "[-1, 0, 2]"}) {
    EXPECT_TRUE(Gives(Pullback(Gather(x, Ints(indices)), "[1, 10, 100]", x), "[10, 0, 101]"));
  }
}

TEST_P(EdgeCaseTest, BroadcastingASizeOfOneKnownEarlyOrLate) {
  const SDVariable b = Fed("[10, 20, 30]");
  const SDVariable early = Fed("[[1], [2]]");
  const SDVariable late = Transpose(Fed("[[1, 2]]"));
  for (const SDVariable& a : {early, late}) {
    EXPECT_TRUE(Gives(Pullback(a * b, "[[1, 2, 3], [4, 5, 6]]", a), "[[140], [320]]"));
    EXPECT_TRUE(Gives(Pullback(a * b, "[[1, 2, 3], [4, 5, 6]]", b), "[9, 12, 15]"));
  }
}

TEST_P(EdgeCaseTest, AValueUsedSeveralTimes) {
  const SDVariable w = Fed("2");
  const SDVariable h = 3 * w;
  EXPECT_TRUE(Gives(Gradient(h * h + h, w), "39"));
  const SDVariable x = Fed("[[1], [3]]");
  EXPECT_TRUE(Gives(Gradient(Sum(MatMul(x, Transpose(x))), x), "[[8], [8]]"));
}

TEST_P(EdgeCaseTest, AScaledLoss) {
  const SDVariable x = Fed("[1, 3]");
  const SDVariable loss = 3 * MeanSquaredError(x, Fed("[0, 1]"));
  EXPECT_TRUE(Gives(loss, "7.5"));
  EXPECT_TRUE(Gives(Gradient(loss, x), "[3, 6]"));
}

TEST_P(EdgeCaseTest, ABranchInALoopWithAFedCount) {
  const SDVariable x = Fed("2");
  const auto body = [&](const Variables& s) {
    const Variables v = Cond(
        Equal(Mod(s[0], 2), 0), [&] { return Variables{s[1] + 1}; },
        [&] { return Variables{s[1] * x}; });
    return Variables{s[0] + 1, v[0]};
  };
  for (const auto& [count, expected] :
       {std::pair("0", "[2, 1]"), {"2", "[6, 5]"}, {"4", "[14, 17]"}}) {
    const SDVariable n = Ints(count);
    const SDVariable v =
        While({ZerosLike(n), x}, [&](const Variables& s) { return s[0] < n; }, body)[1];
    EXPECT_TRUE(Gives(Stack({v, Gradient(v, x)}), expected));
  }
}

TEST_P(EdgeCaseTest, IgnoredLabels) {
  const SDVariable logits = Fed("[[0, 0], [0, 0]]");
  const SDVariable one = SoftmaxCrossEntropy(logits, Ints("[0, -1]"), {.ignored_label = -1});
  const SDVariable none = SoftmaxCrossEntropy(logits, Ints("[-1, -1]"), {.ignored_label = -1});
  EXPECT_TRUE(Gives(one, "0.6931472"));
  EXPECT_TRUE(Gives(Gradient(one, logits), "[[-0.5, 0.5], [0, 0]]"));
  EXPECT_TRUE(Gives(Gradient(none, logits), "[[0, 0], [0, 0]]"));
}

TEST_P(EdgeCaseTest, EmptyArrays) {
  EXPECT_TRUE(Gives(Sum(Fed("[[], []]"), 1), "[0, 0]"));
  const SDVariable w = Fed("[[1], [2]]");
  const SDVariable b = Fed("[3]");
  const Variables gradients = Gradients(Tanh(Linear(Fed(NDArray::Zeros({0, 2})), w, b)), {w, b});
  EXPECT_TRUE(Gives(gradients[0], "[[0], [0]]"));
  EXPECT_TRUE(Gives(gradients[1], "[0]"));
}

TEST_P(EdgeCaseTest, SamePaddingWithAnEvenWindow) {
  const SDVariable x = Fed("[[[1, 2, 3, 4]]]");
  const SDVariable w = Fed("[[[1, 10]]]");
  const SDVariable y = Conv1d(x, w, {.padding = Padding::kSameUpper});
  EXPECT_TRUE(Gives(y, "[[[21, 32, 43, 4]]]"));
  EXPECT_TRUE(Gives(Gradient(y, x), "[[[1, 11, 11, 11]]]"));
  EXPECT_TRUE(Gives(Gradient(y, w), "[[[10, 9]]]"));
  EXPECT_TRUE(Gives(Conv1d(x, w, {.padding = Padding::kSameLower}), "[[[10, 21, 32, 43]]]"));
}

TEST_P(EdgeCaseTest, PoolingInCeilMode) {
  EXPECT_TRUE(Gives(MaxPool(Fed("[[[1, 2, 3, 4, 5]]]"), {2}, {.pads = {1}, .ceil_mode = true}),
                    "[[[1, 3, 5]]]"));
  const SDVariable x = Fed("[[[1, 2, 3, 4]]]");
  const SDVariable y = AveragePool(x, {3}, {.strides = {2}, .ceil_mode = true});
  EXPECT_TRUE(Gives(y, "[[[2, 3.5]]]"));
  EXPECT_TRUE(Gives(Gradient(y, x), "[[[0.3333333, 0.3333333, 0.8333333, 0.5]]]"));
}

TEST_P(EdgeCaseTest, IntegerDivision) {
  const SDVariable a = Ints("[-9, 9, -9]");
  const SDVariable b = Ints("[4, -4, -4]");
  EXPECT_TRUE(Gives(a / b, "[-2, -2, 2]"));
  EXPECT_TRUE(Gives(FloorDiv(a, b), "[-3, -3, 2]"));
  EXPECT_TRUE(Gives(Mod(a, b), "[3, -3, -1]"));
}

TEST_P(EdgeCaseTest, IntegerDivisionNeverTraps) {
  for (const DataType dtype : {DataType::kInt32, DataType::kInt64}) {
    const SDVariable least = Fed("-inf", dtype);
    const SDVariable divisors = Fed("[-1, 0]", dtype);
    const std::vector<int64_t> wrapped = {Eval(least).Item<int64_t>(), 0};
    EXPECT_EQ(Eval(least / divisors).ToVector<int64_t>(), wrapped);
    EXPECT_EQ(Eval(FloorDiv(least, divisors)).ToVector<int64_t>(), wrapped);
    EXPECT_TRUE(Gives(Mod(least, divisors), "[0, 0]"));
  }
}

TEST_P(EdgeCaseTest, LongSumsKeepSmallTerms) {
  const NDArray terms = NDArray::Ones({1001});
  terms.Set({0}, 0x1p24);
  EXPECT_NEAR(Eval(Sum(Fed(terms))).Item(), 16778216, 64);
  EXPECT_TRUE(Gives(Mean(Fed(NDArray::Ones({70000}, DataType::kFloat16))), "1"));
}

TEST_P(EdgeCaseTest, NanSurvivesAtAnyPositionInAVector) {
  EXPECT_TRUE(Gives(Relu(Fed("[nan, -1, 2]")), "[nan, 0, 2]"));
  constexpr int kSize = 67;
  const NDArray diagonal = NDArray::Ones({kSize, kSize});
  for (int i = 0; i < kSize; ++i) diagonal.Set({i, i}, std::numeric_limits<double>::quiet_NaN());
  const SDVariable x = Fed(diagonal);
  const NDArray nans = NDArray::Full({kSize}, std::numeric_limits<double>::quiet_NaN());
  EXPECT_TRUE(AllClose(Eval(Relu(x)), diagonal));
  for (const int axis : {0, 1}) {
    EXPECT_TRUE(AllClose(Eval(Max(x, axis)), nans));
    EXPECT_TRUE(AllClose(Eval(Min(x, axis)), nans));
    EXPECT_TRUE(Identical(Eval(ArgMax(x, axis)), NDArray::Arange(kSize)));
  }
}

TEST_P(EdgeCaseTest, MatrixProductsKeepAllOfFloat32) {
  const NDArray matrix = NDArray::Full({64, 64}, 1 + 0x1p-12);
  const SDVariable identity = OneHot(Fed(NDArray::Arange(64)), 64);
  EXPECT_TRUE(Identical(Eval(MatMul(Fed(matrix), identity)), matrix));
}

TEST_P(EdgeCaseTest, AnUpdateThatReadsItsOwnVariableElsewhere) {
  for (const int64_t size : {2, 200}) {
    Graph model;
    const NDArray before = NDArray::Arange(size * size, DataType::kFloat32).Reshape({size, size});
    const SDVariable a = model.Variable("a", before, {.trainable = false});
    const SDVariable v = model.Variable("v", before.Reshape({-1}), {.trainable = false});
    model.UpdateOnStep(a, a + Transpose(a));
    model.UpdateOnStep(v, v + Pad(Slice(v, 0, {.stop = -1}), {1}, {0}));
    Trainer(model, model.Variable("w", Array("0")), Sgd{}, options()).Step({});
    const std::vector<int64_t> sums = a.value().ToVector<int64_t>();
    const std::vector<int64_t> shifted = v.value().ToVector<int64_t>();
    for (int64_t i = 1; i < size * size; ++i) {
      ASSERT_EQ(sums[i], i + i % size * size + i / size);
      ASSERT_EQ(shifted[i], 2 * i - 1);
    }
  }
}

TEST_P(EdgeCaseTest, AdamAcrossASaveAndALoad) {
  (graph.Variable("w", Array("0")) * graph.Placeholder("g", DataType::kFloat32, {})).Rename("loss");
  for (const auto& [gradient, weight] : {std::pair("1", "-0.1"), {"-1", "-0.0947368"}}) {
    Trainer(graph, graph.Get("loss"), Adam{.learning_rate = 0.1}, options())
        .Step({{"g", Array(gradient)}});
    graph = Deserialize(Serialize(graph));
    EXPECT_TRUE(IsClose(graph.Get("w").value(), weight));
  }
}

TEST_P(EdgeCaseTest, TheBranchNotTakenAddsNothingToHigherDerivatives) {
  const SDVariable x = Fed("[0, 4]");
  const SDVariable second = Gradient(Gradient(Select(x > 0, x * Log(x), 0), x), x);
  EXPECT_TRUE(Gives(second, "[0, 0.25]"));
  EXPECT_TRUE(Gives(Gradient(second, x), "[0, -0.0625]"));
}

TEST_P(EdgeCaseTest, ARowThatIsMaskedOutAddsNothingThroughAFusedOp) {
  const SDVariable x = Fed("[[-inf, -inf], [0, 0]]");
  const SDVariable seen = Max(x, 1, {.keep_dims = true}) > -1;
  const char* g = "[[1, 0], [1, 0]]";
  EXPECT_TRUE(Gives(Pullback(Select(seen, Softmax(x), 0), g, x), "[[0, 0], [0.25, -0.25]]"));
  EXPECT_TRUE(Gives(Pullback(Select(seen, LogSoftmax(x), 0), g, x), "[[0, 0], [0.5, -0.5]]"));
  const SDVariable scale = Fed("[1, 1]");
  const SDVariable normed = Select(seen, LayerNorm(x, scale, scale, {.epsilon = 1}), 0);
  EXPECT_TRUE(Gives(Pullback(normed, g, x), "[[0, 0], [0.5, -0.5]]"));
  EXPECT_TRUE(Gives(Pullback(normed, g, scale), "[1, 0]"));
}

TEST_P(EdgeCaseTest, SymbolicBoundsMayBeNegativeOrHuge) {
  const SDVariable x = Fed("[0, 1, 2, 3, 4]");
  const Dim back = 0 - Fed("[0, 0]").dim(0);
  EXPECT_TRUE(Gives(Slice(x, 0, {.start = back}), "[3, 4]"));
  EXPECT_TRUE(Gives(Slice(x, 0, {.stop = back}), "[0, 1, 2]"));
  EXPECT_TRUE(Gives(At(x, back), "3"));
  const Dim far = AsDims(Fed(NDArray::Scalar(std::numeric_limits<int64_t>::max())))[0];
  EXPECT_TRUE(Gives(Slice(x, 0, {3, far}), "[3, 4]"));
}

TEST_P(EdgeCaseTest, ALongChainOfSymbolicSlicesBinds) {
  SDVariable y = graph.Placeholder("line", DataType::kInt64, {-1});
  for (int i = 0; i < 30; ++i) y = Slice(y, 0, {1, -1});
  EXPECT_TRUE(
      IsClose(Session(graph, options()).Eval({{"line", NDArray::Arange(62)}}, y), "[30, 31]"));
}

TEST_P(EdgeCaseTest, Float16ResultsThatFitAreNotLostOnTheWay) {
  const SDVariable q = Fed(NDArray::Full({2, 64}, 40, DataType::kFloat16));
  EXPECT_TRUE(Gives(Max(Attention(q, q, q)), "40"));
  const SDVariable errors = Fed("[300, 0, 0, 0]", DataType::kFloat16);
  EXPECT_TRUE(Gives(MeanSquaredError(errors, ZerosLike(errors)), "22496"));  // 22500, rounded.
  const SDVariable ties = Fed(NDArray::Ones({1 << 17}, DataType::kFloat16));
  EXPECT_TRUE(Gives(Sum(Gradient(Max(ties), ties)), "1"));
}

TEST_P(EdgeCaseTest, SoftmaxOfAnEmptyAxisIsEmpty) {
  const SDVariable x = Fed(NDArray::Zeros({0}));
  EXPECT_EQ(Eval(Gradient(Softmax(x), x) + Softmax(x)).shape(), Shape{0});
}

TEST_P(EdgeCaseTest, SizesThatClashAreRefusedEvenIfOnlyTheGradientRuns) {
  const SDVariable x = Fed("[1, 2]");
  EXPECT_THROW(Eval(Gradient(Sum(x + Fed("[1, 2, 3]")), x)), Error);
}

}  // namespace
}  // namespace cotangent
