// What specialisation, simplification and fusion leave of small graphs.

#include <gmock/gmock.h>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/compiler/fusion.h"
#include "cotangent/compiler/specializer.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/passes/verifier.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/matmul.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/reductions.h"
#include "cotangent/ops/reshaping.h"
#include "cotangent/ops/unary.h"

namespace cotangent {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

class PassesTest : public ::testing::Test {
 protected:
  Function Compile(const SDVariable& y,
                   const SpecializeOptions& options = {.evaluate = EvaluatePrimitive}) {
    Function function =
        Specialize({graph.ir().shared_from_this(), {x.id()}, {y.id()}}, {{"n", 4}}, options);
    Verify(*function.ir);
    return function;
  }

  // For each group, the names of its ops.
  static std::vector<std::string> Groups(const Function& function, bool fuse = false) {
    const auto type = [&](const NodeView& op) {
      return fuse && op.descriptor().elementwise ? std::optional(DataType::kFloat32) : std::nullopt;
    };
    std::vector<std::string> groups;
    for (const Group& group : Fuse(function, type)) {
      std::string& names = groups.emplace_back();
      for (const NodeId id : group.nodes)
        names += (names.empty() ? "" : " ") + function.ir->node(id).op->name;
    }
    return groups;
  }

  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"n", 4});
};

TEST_F(PassesTest, SizesBecomeKnownAndUnneededNodesGo) {
  Exp(x);
  const Function function = Compile(Tanh(x));
  EXPECT_THAT(Groups(function), ElementsAre("tanh"));
  EXPECT_EQ(ToShape(function.ir->value(function.outputs[0]).type.shape), (Shape{4, 4}));
}

TEST_F(PassesTest, CompositesExpandUnlessTheExecutorKeepsThem) {
  const SDVariable y = Softmax(x);
  EXPECT_THAT(Groups(Compile(y)), ElementsAre("max", "sub", "exp", "sum", "div"));
  EXPECT_THAT(Groups(Compile(y, {.keep = [](const NodeView&) { return true; }})),
              ElementsAre("softmax"));
}

TEST_F(PassesTest, RepeatsMergeAndConstantsFold) {
  const SDVariable two = graph.Constant(NDArray::Scalar(2.0F));
  const SDVariable y = Reshape(Identity(Exp(x)) * 1, {-1, 4}) + Exp(x) * Sqrt(two + two);
  EXPECT_THAT(Groups(Compile(y)), ElementsAre("literal", "exp", "mul", "add"));
  EXPECT_THAT(Groups(Compile(y, {})), Contains("sqrt"));
  EXPECT_THAT(Groups(Compile(Pow(x, 2))), Not(Contains("pow")));
}

TEST_F(PassesTest, SmallPowersAndTheirGradientsBecomeProducts) {
  for (const double exponent : {1, 2, 3}) {
    const SDVariable y = Pow(x, exponent);
    EXPECT_THAT(Groups(Compile(y + Gradient(Sum(y), x))), Not(Contains("pow"))) << exponent;
  }
}

TEST_F(PassesTest, RewritesThatWouldChangeNanOrZeroAreNotMade) {
  EXPECT_THAT(Groups(Compile(x * 0)), Contains("mul"));
  EXPECT_THAT(Groups(Compile(x + 0)), Contains("add"));
}

TEST_F(PassesTest, BranchesThatMeetFuse) {
  EXPECT_THAT(Groups(Compile(Abs(x + x)), true), ElementsAre("add abs"));
  const SDVariable left = Exp(x);
  EXPECT_THAT(Groups(Compile(left * Tanh(x)), true), ElementsAre("exp tanh mul"));
}

TEST_F(PassesTest, FusionMakesNoCycle) {
  const SDVariable h = Exp(x);
  EXPECT_THAT(Groups(Compile(Tanh(h + MatMul(h, h))), true),
              ElementsAre("exp", "matmul", "add tanh"));
}

TEST_F(PassesTest, ASmallerOperandIsNotComputedForEveryElement) {
  EXPECT_THAT(Groups(Compile(x * Exp(Sum(x, 0))), true), ElementsAre("sum", "exp", "mul"));
}

}  // namespace
}  // namespace cotangent
