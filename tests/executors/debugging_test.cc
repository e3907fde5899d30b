#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using State = std::vector<SDVariable>;

class DebuggingTest : public DeviceTest {
 protected:
  static SessionOptions Checking() { return {.device = GetParam(), .check_finite = true}; }
  NDArray Checked(const SDVariable& y) const { return Session(graph, Checking()).Eval(feeds, y); }

  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"n"});
  Feeds feeds = {{"x", Array("[4, 0, -1]")}};
};
COTANGENT_ON_EACH_DEVICE(DebuggingTest);

TEST_P(DebuggingTest, AListenerSeesEachIntermediateThatTheRunNeedsInOrder) {
  const SDVariable y = Sum(Square(Abs(x).Rename("first")).Rename("second")).Rename("third");
  Exp(x);
  std::vector<std::pair<std::string, double>> seen;
  const auto note = [&](const SDVariable& v, const NDArray& value) {
    seen.emplace_back(v.name(), Max(value).Item());
  };
  EXPECT_EQ(Session(graph, {.device = GetParam(), .listener = note}).Eval(feeds, y).Item(), 17);
  EXPECT_THAT(seen, testing::ElementsAre(std::pair("first", 4), std::pair("second", 16),
                                         std::pair("third", 17)));
}

TEST_P(DebuggingTest, NamesTheFirstNodeToGiveNanOrInfinity) {
  EXPECT_REFUSED(Checked(Mean(Tanh(Sqrt(x).Rename("root")) * 2).Rename("loss")), kNumerical,
                 "sqrt \"root\" is the first to give nan at [2], which reaches \"loss\"");
  EXPECT_REFUSED(Checked(Sum((1 / x).Rename("inverse") * 0)), kNumerical,
                 "div \"inverse\" is the first to give inf at [1]");
  feeds["x"].Set({0}, std::numeric_limits<float>::quiet_NaN());
  EXPECT_REFUSED(Checked(Sum(x)), kNumerical, "the placeholder \"x\" holds nan at [0]");
}

TEST_P(DebuggingTest, WhatNeverReachesAResultIsLetBe) {
  const SDVariable guarded = Select(x > 0, Log(x), -std::numeric_limits<double>::infinity());
  EXPECT_TRUE(IsClose(Checked(Softmax(guarded)), "[1, 0, 0]"));
  EXPECT_REFUSED(Checked(Softmax(guarded) + Sqrt(x).Rename("root")), kNumerical, "\"root\"");
}

TEST_P(DebuggingTest, LooksInsideALoop) {
  const auto step = [](const State& s, const State&) {
    return ScanResult{{Log(s[0]).Rename("logarithm") * 1}};
  };
  EXPECT_REFUSED(Checked(Scan({Abs(x) + 2}, {}, step, {.length = 5}).state[0]), kNumerical,
                 "log \"logarithm\"");
}

TEST_P(DebuggingTest, AStepThatWouldSpoilAWeightChangesNothing) {
  const SDVariable w = graph.Variable("w", Array("[0, 1]"));
  Trainer trainer(graph, Sum(Sqrt(w)), Sgd{}, Checking());
  EXPECT_REFUSED(trainer.Step({}), kNumerical, "debugging_test.cc");
  EXPECT_TRUE(IsClose(w.value(), "[0, 1]"));
  EXPECT_EQ(trainer.steps_taken(), 0);
}

TEST_P(DebuggingTest, FollowsTheSideThatWasSelected) {
  EXPECT_REFUSED(Checked(Select(x > 0, Sqrt(x), Log(x + 1).Rename("taken"))), kNumerical,
                 "\"taken\" is the first to give -inf at [2]");
}

}  // namespace

}  // namespace cotangent
