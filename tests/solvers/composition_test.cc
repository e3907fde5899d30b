// Each solver, set to compute square roots, inside the library's other constructs and transforms.

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/tests/solvers/fixture.h"

namespace cotangent {
namespace {

SDVariable ByNewton(V p) {
  return FindRoot([&](V x) { return x * x - p; }, OnesLike(p)).x;
}

SDVariable ByHeron(V p) {
  const auto average = [&](V x) { return (x + p / x) / 2; };
  return FixedPoint(average, p, {.linear_solver = LinearSolver::kIterative}).x;
}

SDVariable ByMinimum(V p) {
  const auto cubic = [&](V x) { return Sum(x * (x * x - 3 * p)); };
  return Minimize(cubic, p, {.linear_solver = LinearSolver::kIterative}).x;
}

SDVariable ByIntegration(V p) {
  const SDVariable one = OnesLike(Sum(p));
  const auto slope = [&](V, V y) { return (p - 1) / (2 * y); };
  return At(SolveOde(slope, OnesLike(p), Stack({ZerosLike(one), one})).y, 1);
}

using SquareRoot = SDVariable (*)(V);

// The `While` nodes that keep stacks for a gradient, whose length a run settles.
int LoopsWithStacks(const Ir& ir, const Region& region) {
  int count = 0;
  for (const NodeId id : region.nodes) {
    const Node& node = ir.node(id);
    if (node.op->name == "while" && !node.own_sizes.empty()) ++count;
    for (const RegionId inner : node.regions) count += LoopsWithStacks(ir, ir.region(inner));
  }
  return count;
}

using CompositionTest = SolverTest;

TEST_F(CompositionTest, OnlyTheOdeKeepsStacksForItsGradient) {
  const SDVariable p = Fed("[2, 3]");
  for (const SquareRoot root : {ByNewton, ByHeron, ByMinimum}) Gradient(Gradient(root(p), p), p);
  EXPECT_EQ(LoopsWithStacks(graph.ir(), graph.ir().region(kRootRegion)), 0);
  Gradient(ByIntegration(p), p);
  EXPECT_EQ(LoopsWithStacks(graph.ir(), graph.ir().region(kRootRegion)), 1);
}

TEST_F(CompositionTest, SolversNestInsideVectorize) {
  const SDVariable p = Fed("[1.2, 1.5]");
  for (const SquareRoot root : {ByHeron, ByMinimum, ByIntegration}) {
    const auto square = [&](const List& each) {
      return List{FindRoot([&](V x) { return root(x) - each[0]; }, each[0]).x};
    };
    EXPECT_TRUE(Agree(Gradient(Vectorize({p}, square)[0], p), 2 * p, 1e-6));
  }
}

TEST_F(CompositionTest, FiniteDifferencesConfirmTheGradients) {
  for (const SquareRoot root : {ByNewton, ByHeron, ByIntegration}) {
    Graph model;
    model.SetLosses({Sum(root(model.Variable("p", Array("[1.5]", DataType::kFloat64))))});
    const ValidationReport report = OpValidation::Validate(TestCase(model));
    EXPECT_TRUE(report.ok()) << report;
  }
}

TEST_F(CompositionTest, EveryEvaluationDrawsTheSameRandomNumbers) {
  const SDVariable p = Fed("[1, 2, 3, 4, 5, 6, 7, 8]");
  const SDVariable x = FixedPoint([&](V y) { return y / 2 + Dropout(p, 0.5); }, p).x;
  // The root is linear in p, whichever elements are dropped.
  const std::vector<NDArray> both =
      Session(graph, {.training = true}).Eval(feeds, {x, p * Gradient(x, p)});
  EXPECT_EQ(DescribeDifference(both[0], both[1], {1e-8, 1e-8}).value_or(""), "");
}

using EachDeviceTest = DeviceTest;

TEST_P(EachDeviceTest, GivesValuesAndGradients) {
  Graph graph;
  const SDVariable p = graph.Placeholder("p", DataType::kFloat32, {2});
  for (const SquareRoot root : {ByNewton, ByHeron, ByMinimum, ByIntegration}) {
    const SDVariable x = root(p);
    const SDVariable both = Stack({x, Gradient(x, p)});
    EXPECT_TRUE(IsClose(Session(graph, options()).Eval({{"p", Array("[4, 6.25]")}}, both),
                        "[[2, 2.5], [0.25, 0.2]]", {1e-4, 0}));
  }
}

COTANGENT_ON_EACH_DEVICE(EachDeviceTest);

}  // namespace
}  // namespace cotangent
