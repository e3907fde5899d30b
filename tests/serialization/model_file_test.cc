// What survives a save and a load.

#include "cotangent/serialization/model_file.h"

#include <atomic>
#include <limits>
#include <thread>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/compare.h"
#include "cotangent/graph/passes/verifier.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/convolution.h"
#include "cotangent/ops/nn/pooling.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/training/trainer.h"
#include "gmock/gmock.h"

namespace cotangent {
namespace {

using testing::ElementsAre;

class ModelFileTest : public FileFixture {
 protected:
  // Also checks that the file and `Serialize` agree, and that the copy gives the same bytes again.
  Graph Reloaded(const Graph& graph) const {
    Save(graph, Path("model.ctg"));
    Graph loaded = Load(Path("model.ctg"));
    Verify(loaded.ir());
    EXPECT_EQ(loaded.Summary(), graph.Summary());
    EXPECT_TRUE(Read(Path("model.ctg")) == Serialize(graph));
    EXPECT_TRUE(Serialize(loaded) == Serialize(graph));
    return loaded;
  }
};

// "power" is x^n, by a loop.
Graph PowerGraph() {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"batch"});
  const SDVariable n = graph.Placeholder("n", DataType::kInt64, {});
  While(
      {ZerosLike(n), OnesLike(x)}, [&](const Variables& state) { return state[0] < n; },
      [&](const Variables& state) { return Variables{state[0] + 1, state[1] * x}; })[1]
      .Rename("power");
  return graph;
}

Graph WithSecondDerivative(Graph graph) {
  Gradient(Gradient(graph.Get("power"), graph.Get("x")), graph.Get("x")).Rename("second");
  return graph;
}

// n (n - 1) x^(n - 2).
void ExpectSecondDerivative(const Graph& graph) {
  for (const Device device : {Device::kCpu, Device::kReference}) {
    const Session session(graph, {.device = device});
    const auto second = [&](int64_t n, const std::vector<double>& x) {
      const Feeds feeds = {{"n", NDArray::Scalar(n)}, {"x", NDArray::From({std::ssize(x)}, x)}};
      return session.Run(feeds, {"second"}).at("second").ToVector<double>();
    };
    EXPECT_THAT(second(3, {2, -1, 0.5}), ElementsAre(12, -6, 3));
    EXPECT_THAT(second(5, {3}), ElementsAre(540));
    EXPECT_THAT(second(2, {0, 7}), ElementsAre(2, 2));
    EXPECT_THAT(second(0, {4, 5}), ElementsAre(0, 0));
  }
}

TEST_F(ModelFileTest, SecondDerivativeThroughALoopTakenBeforeSaving) {
  ExpectSecondDerivative(Reloaded(WithSecondDerivative(PowerGraph())));
}

TEST_F(ModelFileTest, SecondDerivativeThroughALoopTakenAfterLoading) {
  ExpectSecondDerivative(WithSecondDerivative(Reloaded(PowerGraph())));
}

TEST_F(ModelFileTest, AdamGoesOnWhereItStopped) {
  const auto step = [](Graph& graph, double gradient) {
    Trainer trainer(graph, graph.Get("loss"), Adam{.learning_rate = 0.1});
    trainer.Step({{"gradient", NDArray::Scalar(gradient)}});
    return trainer.steps_taken();
  };
  Graph graph;
  const SDVariable w = graph.Variable("w", NDArray::Scalar(0.0));
  (w * graph.Placeholder("gradient", DataType::kFloat64, {})).Rename("loss");
  EXPECT_EQ(step(graph, 1), 1);
  EXPECT_NEAR(w.value().Item(), -0.1, 1e-7);

  Graph loaded = Reloaded(graph);
  EXPECT_EQ(std::get<double>(loaded.ir().record().training->settings.at("updater/learning_rate")),
            0.1);
  EXPECT_TRUE(
      Identical(loaded.ir().record().training->settings, graph.ir().record().training->settings));
  EXPECT_EQ(step(loaded, -1), 2);
  EXPECT_NEAR(loaded.Get("w").value().Item(), -0.0947368, 1e-7);
}

TEST_F(ModelFileTest, KeepsArraysOfEveryType) {
  Graph graph;
  for (const DataType dtype : kArithmeticDataTypes) {
    const Graph::NameScope scope(graph, NameOf(dtype));
    graph.Constant("constant", NDArray::Arange(6).Cast(dtype).Reshape({2, 3}).Transpose());
    graph.Variable("scalar", NDArray::Ones({}, dtype), {.trainable = IsFloat(dtype)});
    graph.Variable("empty", NDArray::Zeros({2, 0}, dtype), {.trainable = false});
  }
  const Graph loaded = Reloaded(graph);
  for (const SDVariable& original : graph.Variables()) {
    const SDVariable copy = loaded.Get(original.name());
    EXPECT_TRUE(Identical(copy.value(), original.value())) << original;
    EXPECT_EQ(copy.kind(), original.kind());
    EXPECT_EQ(copy.trainable(), original.trainable());
  }
}

TEST_F(ModelFileTest, KeepsNamesOfAnyBytes) {
  const std::string odd("\xff\0\n\"\xc3", 5);
  Graph graph;
  Exp(graph.Placeholder(odd, DataType::kFloat32, {Dim::Symbol(odd), -1})).Rename(odd + odd);
  EXPECT_EQ(Reloaded(graph).Get(odd + odd).dim(0), Dim::Symbol(odd));
}

TEST_F(ModelFileTest, KeepsAttributesAndSymbolicSizesToTheBit) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"n", 2, "height", "width"});
  const SDVariable axis = graph.Placeholder("axis", DataType::kInt32, {});
  const SDVariable w = graph.Variable("w", NDArray::RandomNormal({4, 1, 3, 3}, 1));
  SDVariable y = Conv2d(x, w, {.strides = {2, 1}, .padding = Padding::kSameLower, .groups = 2});
  y = Pad(Flatten(MaxPool(y, {2}, {.ceil_mode = true})), {0, 1}, {0, 2}, -0.0);
  y = Slice(y, 1, {.start = 1, .stop = x.dim(2) * x.dim(3) / 4, .step = 2});
  Variance(y * -std::numeric_limits<float>::min() + y, AsDims(axis), {.correction = 0}).Rename("y");

  const Graph loaded = Reloaded(graph);
  const Feeds feeds = {{"x", NDArray::RandomNormal({3, 2, 7, 6}, 2)}, {"axis", NDArray::Scalar(1)}};
  const auto run = [&](const Graph& model) {
    return Session(model).Eval(feeds, {model.Get("y"), Gradient(model.Get("y"), model.Get("w"))});
  };
  const std::vector<NDArray> expected = run(graph);
  const std::vector<NDArray> actual = run(loaded);
  EXPECT_TRUE(Identical(actual[0], expected[0]));
  EXPECT_TRUE(Identical(actual[1], expected[1]));
}

TEST_F(ModelFileTest, KeepsLossesOutputsAndStateUpdates) {
  Graph graph;
  const SDVariable w = graph.Variable("w", NDArray::Scalar(3.0));
  const SDVariable total = graph.Variable("total", NDArray::Scalar(1.0), {.trainable = false});
  graph.UpdateOnStep(total, total + w);
  graph.SetLosses({Square(w).Rename("loss")});
  graph.SetOutputs({w});

  Graph loaded = Reloaded(graph);
  EXPECT_EQ(loaded.Outputs().at(0).name(), "w");
  EXPECT_EQ(Trainer(loaded, loaded.Losses().at(0), Sgd{}).Step({}), 9);
  EXPECT_EQ(loaded.Get("total").value().Item(), 4);
}

TEST_F(ModelFileTest, KeepsAnEmptyGraph) { EXPECT_TRUE(Reloaded(Graph()).Variables().empty()); }

TEST_F(ModelFileTest, KeepsALongChain) {
  constexpr int kLength = 100'000;
  Graph graph;
  SDVariable y = graph.Placeholder("x", DataType::kFloat32, {"batch"});
  for (int i = 0; i < kLength; ++i) y = y + 1;
  EXPECT_EQ(Deserialize(Serialize(graph)).Variables().size(), graph.Variables().size());
}

Graph NestedBranches(int depth) {
  Graph graph;
  const SDVariable flag = graph.Placeholder("flag", DataType::kBool, {});
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch"});
  const std::function<Variables(int)> nest = [&](int left) -> Variables {
    if (left == 0) return {Reshape(x, {x.dim(0), 1})};
    return Cond(flag, [&] { return nest(left - 1); }, [&] { return nest(0); });
  };
  nest(depth);
  return graph;
}

TEST_F(ModelFileTest, SavesOnlyNestingThatItCanLoad) {
  Reloaded(NestedBranches(100));
  EXPECT_REFUSED(Serialize(NestedBranches(101)), kLimitExceeded, "more than 100 deep");
}

TEST_F(ModelFileTest, SavesBetweenTheStepsOfAnotherThread) {
  Graph graph;
  const SDVariable a = graph.Variable("a", NDArray::Zeros({4096}));
  const SDVariable b = graph.Variable("b", NDArray::Zeros({4096}));
  Trainer trainer(graph, a + b, Sgd{.learning_rate = 1});
  std::atomic<bool> done = false;
  const std::jthread training([&] {
    for (int step = 0; step < 200; ++step) trainer.Step({});
    done = true;
  });
  do {
    const Graph snapshot = Deserialize(Serialize(graph));
    const NDArray expected =
        NDArray::Full({4096}, -snapshot.ir().record().training->steps_taken.Item());
    ASSERT_TRUE(AllClose(snapshot.Get("a").value(), expected));
    ASSERT_TRUE(AllClose(snapshot.Get("b").value(), expected));
  } while (!done);
}

}  // namespace
}  // namespace cotangent
