// Sizes that only a run settles, and what they cost in plans.

#include <gtest/gtest.h>

#include <sstream>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using Values = std::vector<SDVariable>;

class StagesTest : public DeviceTest {
 protected:
  Values Repeat(const Values& initial,
                const std::function<Values(const SDVariable&, Values)>& step) {
    Values state = {ZerosLike(n)};
    state.insert(state.end(), initial.begin(), initial.end());
    const auto body = [&](const Values& s) {
      Values next = step(s[0], {s.begin() + 1, s.end()});
      next.insert(next.begin(), s[0] + 1);
      return next;
    };
    state = While(state, [&](const Values& s) { return s[0] < n; }, body);
    return {state.begin() + 1, state.end()};
  }

  static Feeds At(const char* values, int64_t count) {
    return {{"x", Array(values)}, {"n", NDArray::Scalar(count)}};
  }

  // On the graph, and on a copy that has been through a file.
  testing::AssertionResult Gives(const SDVariable& y, const Feeds& feeds,
                                 const char* expected) const {
    const Graph loaded = Deserialize(Serialize(graph));
    EXPECT_TRUE(IsClose(Session(loaded, options()).Eval(feeds, loaded.Get(y.name())), expected));
    return IsClose(session.Eval(feeds, y), expected);
  }

  int64_t PlansForNewCounts(const Values& outputs) const {
    session.Eval(At("[1, 0.5]", 2), outputs);
    const int64_t before = session.plans_compiled();
    for (const int64_t count : {0, 1, 3, 7, 20}) session.Eval(At("[1, 0.5]", count), outputs);
    return session.plans_compiled() - before;
  }

  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"size"});
  SDVariable n = graph.Placeholder("n", DataType::kInt64, {});
  Session session{graph, options()};
};

TEST_P(StagesTest, ANewTripCountCompilesNothing) {
  const SDVariable y =
      Repeat({x}, [&](const SDVariable&, Values s) { return Values{Sin(s[0] * x)}; })[0];
  const SDVariable slope = Gradient(y, x);
  EXPECT_EQ(PlansForNewCounts({y, slope}), 0);
  EXPECT_EQ(PlansForNewCounts({Gradient(slope, x)}), 0);

  const auto triangle = [&](const SDVariable& i, Values outer) {
    const Values last = While(
        {ZerosLike(i), outer[0]}, [&](const Values& s) { return s[0] < i; },
        [&](const Values& s) { return Values{s[0] + 1, Sin(s[1] * x)}; });
    return Values{last[1]};
  };
  EXPECT_EQ(PlansForNewCounts({Gradient(Repeat({x}, triangle)[0], x)}), 0);

  const auto step = [&](const Values& s, const Values&) {
    return ScanResult{{Sin(s[0] * x)}, {s[0]}};
  };
  const ScanResult scan = Scan({x}, {}, step, {.length = AsDims(n)[0]});
  EXPECT_EQ(PlansForNewCounts({Identity(scan.outputs[0]), Gradient(scan.state[0], x)}), 0);

  const auto window = [&](const SDVariable& i, Values s) {
    const Dim at = AsDims(i)[0];
    const SDVariable next = Slice(s[0], 0, Range{at, at + 2}) * cotangent::At(s[0], at);
    return Values{Put(s[0], {Range{at + 1, at + 3}}, next * x)};
  };
  const SDVariable table = Repeat({Full(graph, {30}, 1)}, window)[0];
  EXPECT_EQ(PlansForNewCounts({table, Gradient(table, x)}), 0);
  EXPECT_TRUE(Gives(Slice(table, 0, Range{0, 5}), At("[2, 3]", 2), "[1, 2, 8, 18, 1]"));

  const auto append = [&](const SDVariable&, Values s) { return Values{Concat({s[0], x * x}, 0)}; };
  EXPECT_EQ(PlansForNewCounts(Repeat({x}, append)), 0);
}

TEST_P(StagesTest, TheStacksOfAWhileGrowAsItGoes) {
  const SDVariable y =
      Repeat({x}, [&](const SDVariable&, Values s) { return Values{s[0] * x}; })[0];
  const SDVariable slope = Gradient(y, x);
  for (const int64_t count : {0, 63, 64, 65, 128, 301}) {
    const std::vector<float> slopes = session.Eval(At("[1, -1]", count), slope).ToVector<float>();
    EXPECT_EQ(slopes[0], count + 1);
    EXPECT_EQ(slopes[1], count % 2 == 0 ? count + 1 : -count - 1);
  }
  const ScopedRunLimits limits({.loop_iterations = 199});
  EXPECT_REFUSED(session.Eval(At("[1, -1]", 100), slope), kLimitExceeded, "199 iterations");
}

TEST_P(StagesTest, ABranchGuardsAShapeError) {
  const SDVariable y = Cond(
      n > 0, [&] { return Values{Sum(Exp(Reshape(x, {2, 2})) * 0 + 1) * Sum(x)}; },
      [&] { return Values{Sum(x)}; })[0];
  const SDVariable slope = Gradient(y, x);
  EXPECT_TRUE(Gives(y, At("[1, 2, 3]", 0), "6"));
  EXPECT_TRUE(Gives(slope, At("[1, 2, 3]", 0), "[1, 1, 1]"));
  EXPECT_TRUE(Gives(slope, At("[1, 2, 3, 4]", 1), "[4, 4, 4, 4]"));
  EXPECT_REFUSED(session.Eval(At("[1, 2, 3]", 1), y), kShapeMismatch, "do not fill [2, 2]");
}

TEST_P(StagesTest, AResidualOfTheOtherBranchNeedsNoValidSize) {
  const SDVariable other = graph.Placeholder("other", DataType::kFloat32, {"other_size"});
  const SDVariable y = Cond(
      n > 0,
      [&] {
        return Values{Sum(Sin(Exp(x * other))) +
                      Sum(Sin(Exp(Full(graph, {x.dim(0) - 3}, 0) + Sum(x))))};
      },
      [&] { return Values{Sum(x * x)}; })[0];
  Feeds feeds = At("[1, 2]", 0);
  feeds["other"] = Array("[1, 2, 3]");
  EXPECT_TRUE(Gives(Gradient(y, x), feeds, "[2, 4]"));
}

TEST_P(StagesTest, ALoopOfNoStepsGuardsItsBody) {
  const SDVariable y = Repeat(
      {Sum(x)}, [&](const SDVariable&, Values s) { return Values{s[0] * cotangent::At(x, 5)}; })[0];
  EXPECT_TRUE(Gives(Gradient(y, x), At("[1, 2]", 0), "[1, 1]"));
  EXPECT_REFUSED(session.Eval(At("[1, 2]", 1), y), kOutOfRange, "position 5");
}

TEST_P(StagesTest, BranchesDifferInSize) {
  const SDVariable y = Cond(
      n > 0, [&] { return Values{Compress(x * x, x > 1)}; },
      [&] { return Values{Concat({x, x}, 0)}; })[0];
  const SDVariable mean = Mean(y);
  EXPECT_TRUE(Gives(y, At("[1, 2, 3]", 1), "[4, 9]"));
  EXPECT_TRUE(Gives(y, At("[1, 2]", 0), "[1, 2, 1, 2]"));
  EXPECT_TRUE(Gives(Gradient(mean, x), At("[1, 2, 3]", 1), "[0, 2, 3]"));
  EXPECT_TRUE(Gives(Jvp({y}, {x}, {x})[0], At("[1, 2, 3]", 1), "[8, 18]"));
  EXPECT_TRUE(Gives(Hessian(mean, x), At("[1, 2]", 1), "[[0, 0], [0, 2]]"));
  EXPECT_TRUE(Gives(ShapeOf(y), At("[1, 2]", 0), "[4]"));
}

TEST_P(StagesTest, ACallAndARecomputeSizeTheirResults) {
  const auto positives = [](const Values& in) { return Values{Compress(in[0], in[0] > 0)}; };
  Graph body;
  body.SetOutputs(positives({body.Placeholder("v", DataType::kFloat32, {"size"})}));
  DefineFunction(graph, "positives", body);
  for (const SDVariable& y : {Recompute({x}, positives)[0], Call(graph, "positives", {x})[0]}) {
    EXPECT_TRUE(Gives(y, At("[-1, 2, 3]", 0), "[2, 3]"));
    EXPECT_TRUE(Gives(Gradient(Square(y), x), At("[-1, 2, 3]", 0), "[0, 4, 6]"));
  }
}

TEST_P(StagesTest, AStateIsFilteredUntilOneElementIsLeft) {
  const SDVariable y = While(
      {x}, [](const Values& s) { return cotangent::At(ShapeOf(s[0]), 0) > 1; },
      [](const Values& s) { return Values{2 * Compress(s[0], s[0] > Min(s[0]))}; })[0];
  EXPECT_TRUE(Gives(y, At("[3, 1, 4, 2]", 0), "[32]"));
  EXPECT_TRUE(Gives(Gradient(y, x), At("[3, 1, 4, 2]", 0), "[0, 0, 8, 0]"));
}

TEST_P(StagesTest, AListTakesPiecesOfAnyLength) {
  const SDVariable y = Repeat({Full(graph, {0}, 0)}, [&](const SDVariable& i, Values s) {
    return Values{Concat({s[0], Compress(x * x, x > Cast(i, DataType::kFloat32))}, 0)};
  })[0];
  EXPECT_TRUE(Gives(y, At("[1, 2, 3]", 4), "[1, 4, 9, 4, 9, 9]"));
  EXPECT_TRUE(Gives(Gradient(y, x), At("[1, 2, 3]", 4), "[2, 8, 18]"));
  EXPECT_TRUE(Gives(Gradient(Gradient(y, x), x), At("[1, 2, 3]", 4), "[2, 4, 6]"));
  EXPECT_EQ(session.Eval(At("[1]", 0), y).shape(), Shape{0});
}

TEST_P(StagesTest, AStateThatTakesThePlaceholdersSizeMustKeepItsOwn) {
  const SDVariable y = While(
      {ZerosLike(n), Sum(x) * graph.Constant(NDArray::Ones({3}, x.dtype())), x},
      [&](const Values& s) { return s[0] < n; },
      [&](const Values& s) { return Values{s[0] + 1, x * Sum(s[1]), Concat({x, s[2]}, 0)}; })[1];
  EXPECT_TRUE(Gives(y, At("[1, 0, 1]", 1), "[6, 0, 6]"));
  EXPECT_REFUSED(session.Eval(At("[1, 2]", 1), y), kShapeMismatch,
                 "item 1 of the state must have the shape [3], but a step returns [2]");
}

TEST_P(StagesTest, StackedOutputsKeepOneShape) {
  const auto step = [&](const Values&, const Values& limit) {
    return ScanResult{{}, {Compress(x, x >= limit[0])}};
  };
  const SDVariable y = Scan({}, {x}, step).outputs[0];
  EXPECT_TRUE(Gives(y, At("[2, 2]", 0), "[[2, 2], [2, 2]]"));
  EXPECT_EQ(session.Eval({{"x", NDArray::Empty({0})}}, y).shape(), (Shape{0, 0}));
  EXPECT_REFUSED(session.Eval(At("[1, 2]", 0), y), kShapeMismatch, "step 1 gives [1] after [2]");
}

TEST_P(StagesTest, ExamplesOfDifferentTripCountsRunSideBySide) {
  const SDVariable table = graph.Constant(Array("[2, 3, 5]"));
  const SDVariable y = Vectorize({x}, [&](const Values& example) {
    // An example that has stopped would read past the table.
    const Values last = While(
        {Cast(example[0], DataType::kInt64), example[0]}, [](const Values& s) { return s[0] < 3; },
        [&](const Values& s) { return Values{s[0] + 1, s[1] * Gather(table, s[0])}; });
    return Values{last[1]};
  })[0];
  EXPECT_NE(y.op(), "scan");
  EXPECT_TRUE(Gives(y, At("[0.5, 2, 7]", 0), "[15, 10, 7]"));
  EXPECT_TRUE(Gives(Gradient(y, x), At("[0.5, 2, 7]", 0), "[30, 5, 1]"));
  const ScopedRunLimits limits({.loop_iterations = 3});
  EXPECT_TRUE(IsClose(session.Eval(At("[0, 0, 0.5, 1]", 0), y), "[0, 0, 15, 15]"));
}

TEST_P(StagesTest, AStagedStepTrainsOrChangesNothing) {
  const SDVariable w = graph.Variable("w", Array("1"));
  const SDVariable y = Repeat({Compress(x, x > 0)},
                              [&](const SDVariable&, Values s) { return Values{s[0] * w}; })[0];
  Trainer trainer(graph, Sum(y), Sgd{.learning_rate = 0.25}, options());
  trainer.Step(At("[-5, 1]", 2));
  EXPECT_TRUE(IsClose(w.value(), "0.5"));
  EXPECT_THROW(trainer.Step(At("[inf]", 2)), Error);
  EXPECT_TRUE(IsClose(w.value(), "0.5"));
}

TEST_P(StagesTest, ARefusalForSizeNamesItsNode) {
  const SDVariable large = Exp(Full(graph, AsDims(n), 1) * Sum(x)).Rename("large");
  const SDVariable list =
      Repeat({x}, [&](const SDVariable&, Values s) { return Values{Concat({s[0], x}, 0)}; })[0];
  const ScopedRunLimits limits({.memory_bytes = 4000});
  EXPECT_REFUSED(session.Eval(At("[1]", 5000), large), kLimitExceeded, "\"large\"");
  EXPECT_REFUSED(session.Eval(At("[1]", 5000), list), kLimitExceeded, "while \"while\"");
}

TEST_P(StagesTest, ThePlansKeepToTheirLimitInBytes) {
  const SDVariable y = Sum(Exp(x));
  SessionOptions small = options();
  small.cached_plan_bytes = 0;
  const auto plans_for_two_rounds = [&](const Session& each) {
    for (int i = 0; i < 8; ++i) each.Eval({{"x", NDArray::Ones({1 + i % 4})}}, y);
    return each.plans_compiled();
  };
  EXPECT_EQ(plans_for_two_rounds(session), 4);
  EXPECT_EQ(plans_for_two_rounds(Session(graph, small)), 8);
}

TEST_P(StagesTest, LayersShareThePlanForASizeThatKeepsChanging) {
  SDVariable y = graph.Placeholder("h", DataType::kFloat32, {4});
  for (int layer = 0; layer < 12; ++layer) {
    const SDVariable w =
        graph.Variable(std::to_string(layer), NDArray::RandomNormal({4, 4}, layer));
    for (int i = 0; i < 3; ++i) y = Tanh(MatMul(y, w));
    y = Sum(Sin(ExpandDims(x, {1}) * y), 0);
  }
  const auto feeds = [](int64_t size) {
    return Feeds{{"x", NDArray::RandomNormal({size}, 1)}, {"h", NDArray::Ones({4})}};
  };
  for (int64_t size = 1; size < 8; ++size) session.Eval(feeds(size), y);
  const int64_t before = session.plans_compiled();
  const NDArray result = session.Eval(feeds(8), y);
  EXPECT_EQ(session.plans_compiled() - before, 1);
  EXPECT_EQ(DescribeDifference(result, Session(graph, options()).Eval(feeds(8), y), {1e-3, 1e-4}),
            std::nullopt);
}

COTANGENT_ON_EACH_DEVICE(StagesTest);

TEST(SizeTextTest, ALongExpressionIsCutShort) {
  Dim size = "n";
  for (int i = 0; i < 40; ++i) size = (size + Dim("m")) / 3 + size / 2;
  std::ostringstream text;
  text << size;
  EXPECT_LT(text.str().size(), 120);
  EXPECT_TRUE(text.str().ends_with("..."));
}

}  // namespace
}  // namespace cotangent
