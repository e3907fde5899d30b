#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using State = std::vector<SDVariable>;
using testing::ElementsAre;
using FunctionsTest = EverywhereTest;
COTANGENT_ON_EACH_DEVICE(FunctionsTest);

// scale * x + 1, with a trainable scale.
Graph Affine() {
  Graph body;
  const SDVariable x = body.Placeholder("x", DataType::kFloat32, {"n"});
  body.SetOutputs({body.Variable("scale", Array("3")) * x + body.Constant(Array("1"))});
  return body;
}

TEST_P(FunctionsTest, CallsShareTheFunctionsWeights) {
  DefineFunction(graph, "affine", Affine());
  const SDVariable twice = Call(graph, "affine", Call(graph, "affine", {Fed("[1, 2]")}))[0];
  EXPECT_TRUE(Gives(twice, "[13, 22]"));
  EXPECT_TRUE(Gives(Gradient(twice, graph.Get("affine/scale")), "20"));
  EXPECT_EQ(graph.TrainableVariables().size(), 1);
}

TEST_P(FunctionsTest, AFunctionCanBeCalledAfterALoadACopyOrAChangeOfType) {
  DefineFunction(graph, "affine", Affine());
  graph.Get("affine/scale").Rename("gain").SetValue(Array("10"));
  for (const DataType dtype : {DataType::kFloat32, DataType::kFloat64}) {
    Graph loaded = Deserialize(Serialize(graph.WithFloatType(dtype))).Clone();
    EXPECT_THAT(FunctionNames(loaded), ElementsAre("affine"));
    const SDVariable y = Call(loaded, "affine", {loaded.Constant(Array("[1, 2, 3]", dtype))})[0];
    EXPECT_TRUE(IsClose(Session(loaded, options()).Eval({}, y), "[11, 21, 31]"));
  }
}

TEST_P(FunctionsTest, AFunctionMayCallAnotherAndTakeSizesFromValues) {
  Graph outer;
  DefineFunction(outer, "affine", Affine());
  const SDVariable x = outer.Placeholder("x", DataType::kFloat32, {"n"});
  const SDVariable count = outer.Placeholder("count", DataType::kInt64, {});
  outer.SetOutputs({Sum(Slice(Call(outer, "affine", {x})[0], 0, {.stop = AsDims(count)[0]}))});
  DefineFunction(graph, "head", outer);
  const SDVariable in = Fed("[1, 2, 3]");
  const SDVariable y = Call(graph, "head", {in, Ints("2")})[0];
  EXPECT_TRUE(Gives(y, "11"));
  EXPECT_TRUE(Gives(Gradient(y, in), "[3, 3, 0]"));
}

TEST_P(FunctionsTest, EachCallDrawsItsOwnRandomNumbers) {
  Graph body;
  body.SetOutputs({RandomUniform(body, {4})});
  DefineFunction(graph, "noise", body);
  EXPECT_FALSE(AllClose(Eval(Call(graph, "noise", {})[0]), Eval(Call(graph, "noise", {})[0])));
}

TEST_P(FunctionsTest, RefusesBadDefinitionsAndCalls) {
  DefineFunction(graph, "affine", Affine());
  EXPECT_REFUSED(DefineFunction(graph, "affine", Affine()), kAlreadyExists, "has one of that name");
  EXPECT_REFUSED(DefineFunction(graph, "empty", Graph()), kInvalidArgument, "no outputs");
  EXPECT_REFUSED(Call(graph, "afine", {}), kNotFound, "Did you mean \"affine\"");
  EXPECT_REFUSED(Call(graph, "affine", {Ints("[1]")}), kTypeMismatch,
                 "the function's placeholders");
}

// A deep net of residual layers, in parts of eight.
SDVariable DeepLoss(const SDVariable& input, bool recompute) {
  const auto part = [](State h) {
    for (int layer = 0; layer < 8; ++layer) h[0] += Softmax(Dropout(h[0], 0.1)) / 4;
    return h;
  };
  State h = {input};
  for (int i = 0; i < 8; ++i) h = recompute ? Recompute(h, part) : part(h);
  return Sum(Square(h[0]));
}

TEST(RecomputeTest, GivesTheSameGradientInAFractionOfTheMemory) {
  const auto run = [](bool recompute) {
    Graph graph;
    const SDVariable x = graph.Variable("x", NDArray::RandomNormal({4096, 16}, 1));
    const SDVariable gradient = Gradient(DeepLoss(x, recompute), x);
    const Session session(graph, {.training = true});
    const NDArray value = session.Eval({}, gradient);
    return std::pair(value, session.arena_bytes());
  };
  const auto [plain, plain_bytes] = run(false);
  const auto [recomputed, recomputed_bytes] = run(true);
  EXPECT_THAT(recomputed, IsCloseTo(plain, {1e-4, 1e-6 * Max(Abs(plain)).Item()}));
  EXPECT_GT(Max(Abs(plain)).Item(), 0);
  EXPECT_LT(recomputed_bytes, plain_bytes / 2);
}

TEST_P(FunctionsTest, ArgumentsOfAnotherSizeAreRefusedWhenTheGraphRuns) {
  Graph body;
  body.SetOutputs({body.Placeholder("p", DataType::kFloat32, {"n"}) +
                   body.Placeholder("q", DataType::kFloat32, {"n"})});
  DefineFunction(graph, "sum", body);
  EXPECT_REFUSED(Eval(Call(graph, "sum", {Fed("[1, 2]"), Fed("[1]")})[0]), kShapeMismatch,
                 "must have the shape [2]");
}

TEST_P(FunctionsTest, AGradientInsideRecomputeReachesOuterVariables) {
  const SDVariable x = Fed("3");
  EXPECT_TRUE(Gives(
      Recompute({2 * x}, [&](const State& in) { return State{Gradient(Square(in[0]), x)}; })[0],
      "24"));
}

TEST_P(FunctionsTest, StateIsUpdatedFromRecomputeAndFromTheBranchThatIsTaken) {
  const SDVariable w = graph.Variable("w", Array("1"));
  const SDVariable which = graph.Placeholder("which", DataType::kBool, {});
  const State counts = {graph.Variable("a", Array("0"), {.trainable = false}),
                        graph.Variable("b", Array("0"), {.trainable = false})};
  const auto count = [&](int i) {
    graph.UpdateOnStep(counts[i], counts[i] + 1);
    return State{Square(w)};
  };
  const auto choose = [&](const State&) {
    return Cond(which, [&] { return count(0); }, [&] { return count(1); });
  };
  Trainer trainer(graph, Recompute({w}, choose)[0], Sgd{}, options());
  for (const bool first : {true, false, true}) trainer.Step({{"which", NDArray::Scalar(first)}});
  EXPECT_EQ(counts[0].value().Item(), 2);
  EXPECT_EQ(counts[1].value().Item(), 1);

  const SDVariable other = graph.Variable("c", Array("0"), {.trainable = false});
  const auto in_a_loop = [&](const State& state, const State&) {
    graph.UpdateOnStep(other, -state[0]);
    return ScanResult{state};
  };
  EXPECT_REFUSED(Scan({w}, {}, in_a_loop, {.length = 2}), kUnsupported,
                 "cannot be updated from inside a loop");
}

}  // namespace

}  // namespace cotangent
