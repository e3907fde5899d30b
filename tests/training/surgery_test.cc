// Preprocessing, new heads and cuts.

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

using testing::ElementsAre;

std::vector<std::string> NamesIn(const std::vector<SDVariable>& variables) {
  std::vector<std::string> names;
  names.reserve(variables.size());
  for (const SDVariable& x : variables) names.push_back(x.name());
  return names;
}

std::vector<std::string> InputsOf(const Graph& graph) {
  return NamesIn(graph.Variables(VariableKind::kPlaceholder));
}

NDArray Output(const Graph& graph, const Feeds& feeds) {
  return Session(graph).Eval(feeds, graph.Outputs().front());
}

Feeds FiveRows() { return {{"x", NDArray::RandomNormal({5, 4}, 1)}}; }

TEST(PreprocessingTest, ComputesAnInputFromOthersUnderItsOwnName) {
  const Graph model = Classifier({.noisy = true});
  const Graph whole = Reloaded(WithPreprocessing(model, "x", [](Graph& graph) {
    const SDVariable bytes = graph.Placeholder("x", DataType::kUInt8, {"rows", 2, 2});
    return Reshape(Cast(bytes, DataType::kFloat32) / 255, {-1, 4});
  }));
  EXPECT_THAT(InputsOf(whole), ElementsAre("labels", "x"));
  const NDArray bytes = Array("[[[0, 51], [102, 255]]]", DataType::kUInt8);
  const Feeds labelled = {{"x", bytes}, {"labels", Array("[1]", DataType::kInt64)}};
  EXPECT_TRUE(
      AllClose(Output(whole, labelled), Output(model, {{"x", Array("[[0, 0.2, 0.4, 1]]")}})));
  EXPECT_THAT(NamesIn(whole.Losses()), ElementsAre("loss"));
}

TEST(PreprocessingTest, GivesTheSizesThatTheInputGave) {
  Graph model;
  const SDVariable ids = model.Placeholder("ids", DataType::kFloat32, {"n"});
  const SDVariable table = model.Placeholder("table", DataType::kFloat32, {"rows", 2});
  (Reshape(table, {table.dim(0) * 2}) * Sum(ids)).Rename("y");
  const Graph whole = WithPreprocessing(model, "table", [](Graph& graph) {
    const SDVariable x = graph.Get("ids");
    return Stack({Compress(x, x > 0), Compress(x, x > 0) * 2}, 1);
  });
  EXPECT_THAT(InputsOf(whole), ElementsAre("ids"));
  EXPECT_TRUE(IsClose(Session(whole).Run({{"ids", Array("[2, -4, 3]")}}).at("y"), "[2, 4, 3, 6]"));
}

TEST(PreprocessingTest, RefusesWhatDoesNotFit) {
  const Graph model = Classifier();
  const auto wide = [](Graph& graph) {
    return graph.Placeholder("raw", DataType::kFloat32, {"n", 5});
  };
  EXPECT_REFUSED(WithPreprocessing(model, "x", wide), kShapeMismatch, "x is float32[batch, 4]");
  EXPECT_REFUSED(WithPreprocessing(model, "w0", wide), kInvalidArgument, "before a placeholder");
  const auto circular = [](Graph& graph) {
    return Slice(Tile(graph.Get("logits"), {1, 2}), 1, {0, 4});
  };
  EXPECT_REFUSED(WithPreprocessing(model, "x", circular), kInvalidArgument, "computed before");
}

TEST(NewHeadTest, ReplacesTheLastLayerAndTrainsAlone) {
  Graph model = Classifier({.noisy = true});
  Trainer(model, model.Losses().front(), Adam{}).Step(Examples(8));
  model.Freeze();
  Graph tuned = WithNewHead(model, 7, {.seed = 3});
  EXPECT_THAT(NamesIn(tuned.TrainableVariables()),
              ElementsAre("new_head/weights", "new_head/bias"));
  EXPECT_FALSE(tuned.Has("w1"));
  EXPECT_EQ(Output(tuned, FiveRows()).shape(), (Shape{5, 7}));
  EXPECT_TRUE(Identical(Session(tuned).Run(FiveRows(), {"dropped"}).at("dropped"),
                        Session(model).Run(FiveRows(), {"dropped"}).at("dropped")));

  Trainer trainer(tuned, tuned.Losses().front(), Adam{0.05});
  EXPECT_EQ(trainer.steps_taken(), 0);
  const double first = trainer.Step(Examples(32));
  for (int step = 0; step < 30; ++step) trainer.Step(Examples(32));
  EXPECT_LT(trainer.Step(Examples(32)), first * 0.6);
  EXPECT_TRUE(Identical(tuned.Get("mean").value(), model.Get("mean").value()));
}

// A convolution with a bias of its own, before a reshape that spells out the old size.
TEST(NewHeadTest, ResizesWhatFollowsAndDropsALossThatNoLongerFits) {
  Graph model;
  const SDVariable x = model.Placeholder("x", DataType::kFloat32, {"n", 2, 1, 1});
  const SDVariable maps = Conv2d(x, model.Variable("w", NDArray::Ones({3, 2, 1, 1}))) +
                          Reshape(model.Variable("b", NDArray::Ones({3})), {3, 1, 1});
  const SDVariable y = Softmax(Reshape(maps, {x.dim(0), 3})).Rename("y");
  model.SetOutputs({y});
  model.SetLosses({MeanSquaredError(y, model.Placeholder("target", DataType::kFloat32, {"n", 3}))});
  const Graph tuned = WithNewHead(model, 5);
  EXPECT_EQ(tuned.Get("y").shape(), (Dims{"n", 5}));
  EXPECT_EQ(tuned.Get("new_head/bias").shape(), Dims{5});
  EXPECT_TRUE(tuned.Losses().empty());
}

TEST(NewHeadTest, TakesTheHeadsInputToAFunction) {
  Graph model;
  const SDVariable x = model.Placeholder("x", DataType::kFloat32, {"n", 2});
  SDVariable h = Relu(x).Rename("features");
  {
    const Graph::NameScope scope(model, "classifier");
    h = MatMul(Tanh(MatMul(h, model.Variable("a", NDArray::Ones({2, 2})))),
               model.Variable("b", NDArray::Ones({2, 2})));
  }
  (h + 1).Rename("y");
  const auto sum = [](Graph&, const SDVariable& features) { return Sum(features, 1); };
  const Graph tuned = WithNewHead(model, sum, {.head = "classifier"});
  EXPECT_TRUE(tuned.TrainableVariables().empty());
  EXPECT_TRUE(IsClose(Output(tuned, {{"x", Array("[[3, -1], [1, 1]]")}}), "[4, 3]"));
  EXPECT_THAT(NamesIn(WithNewHead(model, sum).TrainableVariables()), ElementsAre("classifier/a"));

  EXPECT_REFUSED(WithNewHead(model, sum, {.head = "fc"}), kNotFound,
                 "no module or name scope \"fc\"");
  EXPECT_REFUSED(WithNewHead(tuned, 2), kNotFound, "no dense or convolutional layer");
  EXPECT_REFUSED(WithNewHead(model, 0), kInvalidArgument, "at least 1 output");
}

TEST(CutTest, FeedsAValueAndLeavesOutWhatCameBefore) {
  const Graph model = Classifier({.noisy = true});
  const NDArray features = Session(model).Run(FiveRows(), {"dropped"}).at("dropped");
  Graph rest = Reloaded(CutAt(model, "dropped"));
  EXPECT_THAT(InputsOf(rest), ElementsAre("labels", "dropped"));
  EXPECT_THAT(NamesIn(rest.TrainableVariables()), ElementsAre("w1", "b1"));
  EXPECT_FALSE(rest.Has("mean"));
  EXPECT_TRUE(Identical(Output(rest, {{"dropped", features}}), Output(model, FiveRows())));
  EXPECT_REFUSED(CutAt(model, "x"), kInvalidArgument, "a value that it computes");
}

TEST(CutTest, KeepsAnInputThatTheRestStillNeeds) {
  Graph model;
  const SDVariable x = model.Placeholder("x", DataType::kFloat32, {"n"});
  const SDVariable kept = Compress(x, x > 0).Rename("kept");
  const SDVariable twice = Concat({x, x}, 0).Rename("twice");
  model.SetOutputs(
      {(Sum(kept) / kept.dim(0)).Rename("mean"), (Sum(twice) / x.dim(0)).Rename("share")});
  EXPECT_TRUE(IsClose(Output(CutAt(model, "kept"), {{"kept", Array("[1, 2, 6]")}}), "3"));
  const Graph rest = CutAt(CutAt(model, "kept"), "twice");
  EXPECT_THAT(InputsOf(rest), testing::UnorderedElementsAre("x", "kept", "twice"));
  const Feeds feeds = {{"twice", Array("[1, 2, 5]")}, {"x", Array("[0, 0]")}};
  EXPECT_TRUE(IsClose(Session(rest).Run(feeds, {"share"}).at("share"), "4"));
}

}  // namespace
}  // namespace cotangent
