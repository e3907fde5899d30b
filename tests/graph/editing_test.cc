// Changing a graph that has been built: kinds, types, losses and subgraphs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cotangent/cotangent.h"
#include "cotangent/graph/ir.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using State = std::vector<SDVariable>;
using testing::ElementsAre;
using testing::IsEmpty;

// y = x w + b = 11, and loss = y^2.
class EditingTest : public testing::Test {
 protected:
  double ValueOf(const Graph& of, const char* name) const {
    return Session(of).Eval(feeds, of.Get(name)).Item();
  }

  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {1, 2});
  SDVariable w = graph.Variable("dense/w", Array("[[2], [4]]"));
  SDVariable b = graph.Variable("bias", Array("[1]"));
  SDVariable y = (MatMul(x, w).Rename("dense/product") + b).Rename("y");
  SDVariable loss = Sum(Square(y)).Rename("loss");
  Feeds feeds = {{"x", Array("[[1, 2]]")}};
};

TEST_F(EditingTest, MatchesANameBeforeAPattern) {
  EXPECT_THAT(NamesOf(graph.Match("dense/*")), ElementsAre("dense/w", "dense/product"));
  EXPECT_THAT(NamesOf(graph.Match("*s*s")), ElementsAre("loss"));
  graph.Constant("dense/*", Array("1"));
  EXPECT_THAT(NamesOf(graph.Match("dense/*")), ElementsAre("dense/*"));
  EXPECT_REFUSED(graph.Match("dense.*"), kNotFound, "dense.*");
}

TEST_F(EditingTest, ALiveTrainerFollowsFreezing) {
  Trainer trainer(graph, loss, Sgd{.learning_rate = 0.01});
  EXPECT_THAT(NamesOf(graph.Freeze("dense")), ElementsAre("dense/w"));
  trainer.Step(feeds);
  EXPECT_TRUE(IsClose(w.value(), "[[2], [4]]"));
  EXPECT_TRUE(IsClose(b.value(), "[0.78]"));

  w.Unfreeze();
  b.ConvertToConstant();
  trainer.Step(feeds);
  EXPECT_TRUE(IsClose(w.value(), "[[1.7844], [3.5688]]"));
  EXPECT_TRUE(IsClose(b.value(), "[0.78]"));
  EXPECT_EQ(trainer.steps_taken(), 2);

  graph.Freeze();
  EXPECT_REFUSED(trainer.Step(feeds), kInvalidArgument, "no trainable variable");
  EXPECT_THAT(Deserialize(Serialize(graph)).TrainableVariables(), IsEmpty());
}

TEST_F(EditingTest, AConstantThatBecomesAVariableIsNoLongerFoldedOrShared) {
  b.ConvertToConstant();
  const Graph copy = graph.Clone();
  const Session session(graph);
  EXPECT_EQ(session.Eval(feeds, y).Item(), 11);
  b.ConvertToVariable();
  b.SetValue(Array("[5]"));
  EXPECT_EQ(session.Eval(feeds, y).Item(), 15);
  EXPECT_EQ(ValueOf(copy, "y"), 11);
}

TEST_F(EditingTest, RefusesKindsThatCannotChange) {
  EXPECT_REFUSED(y.Freeze(), kInvalidArgument, "holds no array");
  EXPECT_REFUSED(x.ConvertToVariable(), kInvalidArgument, "holds no array");
  EXPECT_REFUSED(graph.Constant(NDArray::Arange(2)).ConvertToVariable(), kTypeMismatch,
                 "only floats");
  EXPECT_REFUSED(graph.Freeze("dens"), kNotFound, "no scope");
  const SDVariable mean = graph.Variable("mean", Array("0"), {.trainable = false});
  graph.UpdateOnStep(mean, loss);
  EXPECT_REFUSED(mean.Unfreeze(), kInvalidArgument, "updated on each step");
}

TEST_F(EditingTest, ChangesTheFloatTypeOfEverything) {
  const Graph wide = graph.WithFloatType(DataType::kFloat64);
  const NDArray result =
      Session(wide).Eval({{"x", Array("[[1, 1e-10]]", DataType::kFloat64)}}, wide.Get("y"));
  EXPECT_EQ(result.dtype(), DataType::kFloat64);
  EXPECT_NEAR(result.Item(), 3 + 4e-10, 1e-15);
  EXPECT_EQ(w.dtype(), DataType::kFloat32);
}

TEST_F(EditingTest, ChangesHowSomeSourcesAreStoredAndFed) {
  Graph small = Deserialize(
      Serialize(graph.WithTypes({{"x", DataType::kUInt8}, {"dense/w", DataType::kFloat16}})));
  feeds["x"] = feeds["x"].Cast(DataType::kUInt8);
  EXPECT_EQ(small.Get("dense/w").value().dtype(), DataType::kFloat16);
  EXPECT_EQ(ValueOf(small, "y"), 11);
  Trainer(small, small.Get("loss"), Sgd{.learning_rate = 0.01}).Step(feeds);
  EXPECT_LT(ValueOf(small, "y"), 11);
  EXPECT_REFUSED(graph.WithTypes({{"y", DataType::kFloat64}}), kInvalidArgument, "is computed");
  EXPECT_REFUSED(graph.WithTypes({{"bias", DataType::kInt32}}), kTypeMismatch, "only floats");
}

TEST_F(EditingTest, RenamingKeepsLossesAndSessions) {
  graph.AddLoss(loss);
  graph.AddLoss(y);
  graph.AddLoss(loss);
  const Session session(graph);
  session.Eval(feeds, loss);
  loss.Rename("cost");
  x.Rename("input");
  EXPECT_THAT(NamesOf(graph.Losses()), ElementsAre("cost", "y"));
  EXPECT_EQ(session.Run({{"input", feeds["x"]}}, {"cost"}).at("cost").Item(), 121);
}

TEST_F(EditingTest, TellsProducersConsumersAndScopes) {
  EXPECT_EQ(y.op(), "add");
  EXPECT_EQ(w.op(), "");
  EXPECT_THAT(NamesOf(y.inputs()), ElementsAre("dense/product", "bias"));
  EXPECT_THAT(NamesOf(graph.Consumers(w)), ElementsAre("dense/product"));
  EXPECT_THAT(NamesOf(graph.VariablesInScope("dense")), ElementsAre("dense/w", "dense/product"));
}

TEST_F(EditingTest, AGradientCanComeFromOutside) {
  const SDVariable upstream = graph.Placeholder("upstream", y.dtype(), y.shape());
  feeds["upstream"] = Array("[[10]]");
  EXPECT_TRUE(IsClose(Session(graph).Eval(feeds, Vjp({y}, {upstream}, {w})[0]), "[[10], [20]]"));
}

TEST_F(EditingTest, ReplacesASubgraphAndDropsWhatOnlyItNeeded) {
  const OpPattern dense = {"add", {{"matmul"}, {}}};
  ASSERT_EQ(FindSubgraphs(graph, dense).size(), 1);
  EXPECT_THAT(NamesOf(FindSubgraphs(graph, dense)[0].inputs), ElementsAre("x", "dense/w", "bias"));
  graph.SetLosses({loss});

  const Graph fused = ReplaceSubgraphs(graph, dense, [](Graph&, const Subgraph& found) {
    return Linear(found.inputs[0], found.inputs[1], found.inputs[2]);
  });
  EXPECT_EQ(fused.Get("y").op(), "linear");
  EXPECT_FALSE(fused.Has("dense/product"));
  EXPECT_THAT(NamesOf(fused.Losses()), ElementsAre("loss"));
  EXPECT_EQ(ValueOf(Deserialize(Serialize(fused)), "loss"), 121);
  EXPECT_EQ(y.op(), "add");
}

TEST_F(EditingTest, AReplacementMayBuildOnTheOldValueOrBypassIt) {
  const OpPattern named_y = {.where = [](const SDVariable& v) { return v.name() == "y"; }};
  // Its new nodes would by default take the names "square" and "sum", which later ones have.
  const Graph scaled = ReplaceSubgraphs(graph, named_y, [](Graph& copy, const Subgraph& found) {
    return found.output * Sum(Square(copy.Variable("gain", Array("[2]"))));
  });
  EXPECT_EQ(ValueOf(scaled, "loss"), 44 * 44);
  const Graph bypassed = ReplaceSubgraphs(
      graph, {"square"}, [](Graph&, const Subgraph& found) { return found.inputs[0]; });
  EXPECT_EQ(ValueOf(bypassed, "loss"), 11);
  EXPECT_EQ(ValueOf(bypassed, "y"), 11);
}

TEST_F(EditingTest, ReplacesInsideALoopAndRefusesWhatDoesNotFit) {
  Scan({y}, {}, [](const State& s, const State&) { return ScanResult{{Relu(s[0]) + 1}}; },
       {.length = 2})
      .state[0]
      .Rename("last");
  const Graph negated = ReplaceSubgraphs(
      graph, {"relu"}, [](Graph&, const Subgraph& found) { return -found.inputs[0]; });
  EXPECT_EQ(ValueOf(graph, "last"), 13);
  EXPECT_EQ(ValueOf(negated, "last"), 11);
  EXPECT_REFUSED(FindSubgraphs(graph, {"matmull"}), kNotFound, "matmul");
  EXPECT_REFUSED(ReplaceSubgraphs(graph, {"matmul"}, [&](Graph&, const Subgraph&) { return y; }),
                 kInvalidArgument, "another graph");
}

TEST_F(EditingTest, ARandomReplacementHasDrawsOfItsOwn) {
  Relu(Full(graph, {16}, 0)).Rename("first");
  RandomUniform(graph, {16}).Rename("second");
  const auto noise = [](Graph& copy, const Subgraph&) { return RandomUniform(copy, {16}); };
  const NamedArrays draws =
      Session(ReplaceSubgraphs(Deserialize(Serialize(graph)), {"relu"}, noise))
          .Run({}, {"first", "second"});
  EXPECT_FALSE(AllClose(draws.at("first"), draws.at("second")));

  Scan({y}, {}, [](const State& s, const State&) { return ScanResult{{Tanh(s[0])}}; },
       {.length = 2});
  EXPECT_REFUSED(ReplaceSubgraphs(graph, {"tanh"}, noise), kUnsupported,
                 "each step would draw the same");
}

TEST_F(EditingTest, NarrowingKeepsDropoutsMaskAndRefusesWhatOverflows) {
  const SDVariable ones = graph.Variable("ones", NDArray::Ones({64}));
  Gradient(Dropout(ones, 0.5).Rename("dropped"), ones).Rename("slope");
  const NamedArrays run = Session(graph.WithFloatType(DataType::kFloat16), {.training = true})
                              .Run({}, {"dropped", "slope"});
  EXPECT_TRUE(Identical(run.at("dropped"), run.at("slope")));

  const SDVariable many = graph.Variable("many", NDArray::Ones({70000}));
  Gradient(Mean(many), many);
  EXPECT_REFUSED(graph.WithFloatType(DataType::kFloat16), kOutOfRange,
                 "70000, which overflows float16");
}

}  // namespace

}  // namespace cotangent
