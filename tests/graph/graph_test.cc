#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/passes/verifier.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Names = std::vector<std::string>;

class GraphTest : public testing::Test {
 protected:
  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 2});
  SDVariable w = graph.Variable("w", Array("[[1], [2]]"));
};

TEST_F(GraphTest, InfersTypesAsOpsAreAdded) {
  EXPECT_EQ(Text(MatMul(x, w).type()), "float32[batch, 1]");
  EXPECT_EQ(Text(Reshape(Concat({x, x}, 0), {-1}).type()), "float32[4*batch]");
  EXPECT_EQ(Text((x > 0).type()), "bool[batch, 2]");
}

TEST_F(GraphTest, EachOpenSizeIsASymbolOfItsOwn) {
  const SDVariable y = graph.Placeholder("y", DataType::kInt8, {-1, -1});
  EXPECT_NE(y.dim(0), y.dim(1));
  EXPECT_REFUSED(graph.Placeholder("z", DataType::kInt8, {-2}), kInvalidArgument,
                 "cannot have the size");
  EXPECT_REFUSED(Reshape(x, {"bach", 2}), kNotFound, "Did you mean \"batch\"?");
}

TEST_F(GraphTest, AnErrorSpellsOutTheControlCharactersOfAName) {
  EXPECT_REFUSED(graph.Get(std::string("a\0\33[2J", 6)), kNotFound, R"("a\x00\x1b[2J")");
}

TEST_F(GraphTest, NamesAreUniqueAndScopesNest) {
  EXPECT_EQ(Tanh(x).name(), "tanh");
  EXPECT_EQ(Tanh(x).name(), "tanh_1");
  {
    const Graph::NameScope outer(graph, "encoder");
    const Graph::NameScope inner(graph, "dense");
    EXPECT_EQ(Tanh(x).name(), "encoder/dense/tanh");
    EXPECT_EQ(graph.Variable("w", Array("1")).name(), "encoder/dense/w");
    EXPECT_EQ(Exp(x).Rename("out").name(), "encoder/dense/out");
  }
  EXPECT_EQ(Tanh(x).name(), "tanh_2");
  EXPECT_REFUSED(graph.Constant("w", Array("1")), kAlreadyExists, "\"w\"");
  EXPECT_REFUSED(graph.Constant("", Array("1")), kInvalidArgument, "empty");
}

TEST_F(GraphTest, RenamingFreesTheOldName) {
  w.Rename("weights");
  EXPECT_FALSE(graph.Has("w"));
  EXPECT_TRUE(graph.Get("weights").Is(w));
  EXPECT_REFUSED(w.Rename("x"), kAlreadyExists, "\"x\"");
  EXPECT_REFUSED(graph.Get("wieghts"), kNotFound, "Did you mean \"weights\"?");
}

TEST_F(GraphTest, ListsVariablesByRole) {
  graph.Variable("frozen", Array("0"), {.trainable = false});
  const SDVariable y = MatMul(x, w).Rename("y");
  Sum(y).Rename("total");
  EXPECT_THAT(NamesOf(graph.Variables(VariableKind::kVariable)), ElementsAre("w", "frozen"));
  EXPECT_THAT(NamesOf(graph.TrainableVariables()), ElementsAre("w"));
  EXPECT_THAT(NamesOf(graph.Outputs()), ElementsAre("total"));
  graph.SetOutputs({y});
  EXPECT_THAT(NamesOf(graph.Outputs()), ElementsAre("y"));
}

TEST_F(GraphTest, KeepsItsOwnCopyOfEachArray) {
  const NDArray shared = Array("[2]");
  const SDVariable a = graph.Variable("a", shared);
  shared.Fill(9);
  a.value().Fill(9);
  EXPECT_TRUE(IsClose(a.value(), "[2]"));
  EXPECT_REFUSED(a.SetValue(Array("[1, 2]")), kShapeMismatch, "cannot be set");
  EXPECT_REFUSED(x.SetValue(shared), kInvalidArgument, "only a variable");
  EXPECT_REFUSED(x.value(), kInvalidArgument, "holds no array");
}

TEST_F(GraphTest, SummarisesItself) {
  graph.SetLosses({Sum(MatMul(x, w), 0).Rename("loss")});
  EXPECT_EQ(graph.Summary(), R"(ops: 2
trainable parameters: 2
inputs: x
outputs: loss
losses: loss

name    type               source
x       float32[batch, 2]  placeholder
w       float32[2, 1]      variable
matmul  float32[batch, 1]  matmul(x, w)
loss    float32[1]         sum(matmul; axes=[0], keep_dims=false)
)");
}

TEST_F(GraphTest, TheSummaryIndentsBodies) {
  Cond(Sum(x) > 0, [&] { return Variables{Exp(x)}; }, [&] { return Variables{x}; });
  EXPECT_THAT(graph.Summary(), HasSubstr("\n  exp "));
}

TEST_F(GraphTest, ACloneIsEqualAndIndependent) {
  const auto step = [&](const Variables& state, const Variables& row) {
    return ScanResult{{state[0] + MatMul(row[0], w)}};
  };
  graph.SetLosses({Scan({Sum(w, 0)}, {x}, step).state[0].Rename("loss")});
  const Graph clone = graph.Clone();
  Verify(clone.ir());
  EXPECT_EQ(clone.Summary(), graph.Summary());

  w.SetValue(Array("[[0], [0]]"));
  const Feeds feeds = {{"x", Array("[[1, 1], [0, 2]]")}};
  EXPECT_TRUE(IsClose(Session(clone).Run(feeds).at("loss"), "[10]"));
  EXPECT_TRUE(IsClose(Session(graph).Run(feeds).at("loss"), "[0]"));
}

TEST_F(GraphTest, VerifyFindsABrokenInvariant) {
  const SDVariable y = Tanh(Exp(x));
  Verify(graph.ir());
  const_cast<Value&>(graph.ir().value(y.id())).type.dtype = DataType::kInt8;
  EXPECT_REFUSED(Verify(graph.ir()), kInternal, "another type than its op infers");
  const_cast<Node&>(graph.ir().node(0)).inputs = {y.id()};
  EXPECT_REFUSED(Verify(graph.ir()), kInternal, "is used where it is not defined");
}

TEST_F(GraphTest, HandlesSurviveAMove) {
  const Graph moved = std::move(graph);
  EXPECT_TRUE(moved.Get("x").Is(x));
  EXPECT_EQ(Tanh(x).name(), "tanh");
}

// Deep enough to overflow the stack of any pass that recurses along the chain.
TEST(LongChainTest, BuildsDifferentiatesAndRuns) {
  constexpr int kNodes = 100'000;
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {-1});
  SDVariable y = x;
  double value = 1;
  double slope = 1;
  for (int i = 0; i < kNodes; ++i) {
    y = Sin(y);
    slope *= std::cos(value);
    value = std::sin(value);
  }
  const std::vector<NDArray> results =
      Session(graph).Eval({{"x", Array("[1]", DataType::kFloat64)}}, {y, Gradient(y, x)});
  EXPECT_NEAR(results[0].Item() / value, 1, 1e-9);
  EXPECT_NEAR(results[1].Item() / slope, 1, 1e-9);
}

}  // namespace
}  // namespace cotangent
