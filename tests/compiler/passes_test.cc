// What the compiler's passes leave of small graphs.

#include <gmock/gmock.h>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/compiler/passes/bind.h"
#include "cotangent/compiler/passes/expand.h"
#include "cotangent/compiler/passes/form_clusters.h"
#include "cotangent/compiler/passes/recognize.h"
#include "cotangent/compiler/passes/simplify.h"
#include "cotangent/compiler/plan/lowering.h"
#include "cotangent/executors/reference/primitives.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/verifier.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

KernelRules SomeRules() {
  return {{ops::kLogSoftmax, Always},
          {ops::kLinear, Always, nullptr, KernelRule::Fusion::kEpilogue},
          {ops::kMin, Always, nullptr, KernelRule::Fusion::kPrologue}};
}

class PassesTest : public ::testing::Test {
 protected:
  Function Bound(const Variables& outputs) {
    Function function = {graph.ir().shared_from_this(), {}, IdsOf(outputs)};
    for (const SDVariable& input : graph.Variables(VariableKind::kPlaceholder))
      function.inputs.push_back(input.id());
    return Bind(function, {{"n", 4}}, false);
  }

  Function Compile(const Variables& outputs) {
    Function function =
        Simplify(ExpandComposites(Recognize(Bound(outputs)), target), EvaluatePrimitive);
    Verify(*function.ir);
    return function;
  }
  Function Compile(const SDVariable& y) { return Compile(Variables{y}); }

  // For each cluster, the names of its ops.
  std::vector<std::string> Groups(const Function& function, bool fuse = false) {
    target.has_scalar_op = [fuse](ScalarOp, DataType) { return fuse; };
    std::vector<std::string> groups;
    for (const Cluster& cluster : FormClusters(function, target)) {
      std::string& names = groups.emplace_back();
      for (const NodeId id : cluster.Nodes())
        names += (names.empty() ? "" : " ") + function.ir->node(id).op->name;
    }
    return groups;
  }

  KernelTable kernels{SomeRules};
  Target target{.kernels = &kernels};
  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"n", 4});
  SDVariable w = graph.Placeholder("w", DataType::kFloat32, {4, 4});
  SDVariable b = graph.Placeholder("b", DataType::kFloat32, {4});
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
  EXPECT_THAT(Groups(Compile(LogSoftmax(x))), ElementsAre("log_softmax"));
}

TEST_F(PassesTest, RepeatsMergeAndConstantsFold) {
  const SDVariable two = graph.Constant(NDArray::Scalar(2.0F));
  const SDVariable y = Reshape(Identity(Exp(x)) * 1, {-1, 4}) + Exp(x) * Sqrt(two + two);
  EXPECT_THAT(Groups(Compile(y)), ElementsAre("literal", "exp", "mul", "add"));
  EXPECT_THAT(Groups(Bound({y})), Contains("sqrt"));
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

TEST_F(PassesTest, ValuesOfDifferentTypesShareAProgram) {
  const SDVariable y = Cast(Cast(x, DataType::kInt64) > 2, DataType::kFloat64) * 3;
  const Function function = Compile(y);
  EXPECT_THAT(Groups(function, true), Contains("cast greater cast mul"));
}

TEST_F(PassesTest, AProductAndItsBiasAreRecognisedThroughIdentities) {
  EXPECT_THAT(Groups(Compile(b + Identity(MatMul(x, w)))), ElementsAre("linear"));
  EXPECT_THAT(Groups(Compile(MatMul(x, w) + w)), ElementsAre("matmul", "add"));
}

TEST_F(PassesTest, NothingIsRecognisedWhoseInsideHasAnotherUser) {
  const SDVariable product = MatMul(x, w);
  const SDVariable copy = Identity(product);
  EXPECT_THAT(Groups(Compile({copy + b, product})), ElementsAre("matmul", "add"));
  EXPECT_THAT(Groups(Compile({copy + b, Exp(copy)})), Not(Contains("linear")));
}

TEST_F(PassesTest, AnEpilogueJoinsTheLatestAnchorThatItReads) {
  EXPECT_THAT(Groups(Compile(Tanh(Linear(x, w, b)) * Linear(w, w, b)), true),
              ElementsAre("linear", "linear tanh mul"));
  EXPECT_THAT(Groups(Compile(Exp(Reshape(Linear(x, w, b), {2, 8}))), true),
              ElementsAre("linear reshape exp"));
}

TEST_F(PassesTest, AnAnchorThatIsReadEarlierStaysWhereItIs) {
  const SDVariable h = Linear(x, w, b);
  EXPECT_THAT(Groups(Compile(h - Max(h)), true), ElementsAre("linear", "max", "sub"));
}

TEST_F(PassesTest, AProducerJoinsItsReduction) {
  const SDVariable h = Exp(x);
  EXPECT_THAT(Groups(Compile(h / Min(Square(h))), true), ElementsAre("exp square min", "div"));
}

}  // namespace
}  // namespace cotangent
