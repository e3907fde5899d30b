// How often a gradient runs the body of a loop or a branch, and what it keeps.

#include <gtest/gtest.h>

#include "cotangent/cotangent.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/verifier.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

int64_t counted_calls = 0;

// An identity that counts its calls.
SDVariable Counted(const SDVariable& x) {
  static const CustomOp kCounted({
      .name = "counted",
      .kernel =
          [](const KernelCall& call) {
            ++counted_calls;
            call.outputs[0].Assign(call.inputs[0]);
          },
      .gradient = [](const OpNode&, const Variables& cotangents) { return cotangents; },
  });
  return kCounted(x);
}

class ResidualsTest : public DeviceTest {
 protected:
  SDVariable Repeated(const SDVariable& v, const std::function<SDVariable(SDVariable)>& step) {
    return While(
        {ZerosLike(n), v}, [&](const Variables& s) { return s[0] < n; },
        [&](const Variables& s) { return Variables{s[0] + 1, step(s[1])}; })[1];
  }

  // The calls of the counted op in one run of y = x^power and its gradient, at x = 1.
  int64_t CallsFor(const SDVariable& y, double power) {
    const SDVariable slope = Gradient(y, x);
    Verify(graph.ir());
    const Graph loaded = Deserialize(Serialize(graph));
    const Feeds feeds = {{"x", Array("[1]")}, {"n", NDArray::Scalar<int64_t>(3)}};
    const int64_t before = counted_calls;
    const NamedArrays results = Session(loaded, options()).Run(feeds, {y.name(), slope.name()});
    EXPECT_EQ(results.at(y.name()).Item(), 1);
    EXPECT_EQ(results.at(slope.name()).Item(), power);
    return counted_calls - before;
  }

  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"size"});
  SDVariable n = graph.Placeholder("n", DataType::kInt64, {});
};

SDVariable CountedSquare(const SDVariable& v) { return Square(Counted(v)); }

TEST_P(ResidualsTest, AWhileRunsItsBodyOnce) {
  EXPECT_EQ(CallsFor(Repeated(x, CountedSquare), 8), 3);
}

TEST_P(ResidualsTest, AScanRunsItsBodyOnce) {
  const auto step = [](const Variables& s, const Variables&) {
    return ScanResult{{CountedSquare(s[0])}};
  };
  EXPECT_EQ(CallsFor(Scan({x}, {}, step, {.length = 3}).state[0], 8), 3);
  EXPECT_EQ(CallsFor(Scan({x}, {}, step, {.length = AsDims(n)[0]}).state[0], 8), 3);
}

TEST_P(ResidualsTest, LoopsInARowRunOnce) {
  EXPECT_EQ(
      CallsFor(Repeated(Repeated(Repeated(x, CountedSquare), CountedSquare), CountedSquare), 512),
      9);
}

TEST_P(ResidualsTest, NestedBranchesRunOnce) {
  const std::function<SDVariable(SDVariable, int)> nest = [&](const SDVariable& v, int depth) {
    if (depth == 0) return v;
    return Cond(
        n > 0, [&] { return Variables{nest(CountedSquare(v), depth - 1)}; },
        [&] { return Variables{Exp(v)}; })[0];
  };
  EXPECT_EQ(CallsFor(nest(x, 5), 32), 5);
  EXPECT_EQ(CallsFor(Repeated(x, [&](const SDVariable& v) { return nest(v, 2); }), 64), 6);
}

TEST_P(ResidualsTest, NestedLoopsRunOnce) {
  const auto inner = [&](const SDVariable& v) { return Repeated(v, CountedSquare); };
  EXPECT_EQ(CallsFor(Repeated(x, inner), 512), 9);
  const auto in_a_branch = [&](const SDVariable& v) {
    return Cond(n > 0, [&] { return Variables{inner(v)}; }, [&] { return Variables{v}; })[0];
  };
  EXPECT_EQ(CallsFor(Repeated(x, in_a_branch), 512), 9);
}

TEST_P(ResidualsTest, ALoopWhoseStateChangesSizeRunsOnce) {
  const auto step = [](const SDVariable& v) { return Compress(CountedSquare(v), v > 0); };
  EXPECT_EQ(CallsFor(Repeated(x, step), 8), 3);
}

TEST_P(ResidualsTest, ACallInALoopRunsOnce) {
  Graph body;
  body.SetOutputs({CountedSquare(body.Placeholder("v", DataType::kFloat32, {"size"}))});
  DefineFunction(graph, "f", body);
  const auto call = [&](const SDVariable& v) { return Call(graph, "f", {v})[0]; };
  EXPECT_EQ(CallsFor(Repeated(x, call), 8), 3);
}

TEST_P(ResidualsTest, RecomputeRunsItsBodyAgain) {
  const auto step = [](const SDVariable& v) {
    return Recompute({v}, [](const Variables& in) { return Variables{CountedSquare(in[0])}; })[0];
  };
  EXPECT_EQ(CallsFor(Repeated(x, step), 8), 6);
}

TEST_P(ResidualsTest, ASizeDoesNotComputeItsAncestorsAgain) {
  SDVariable y = x;
  for (int i = 0; i < 4; ++i) {
    y = CountedSquare(y);
    y = Compress(y, y > 0);
  }
  EXPECT_EQ(CallsFor(y, 16), 4);
}

TEST_P(ResidualsTest, TwoGradientsShareTheResidualsOfOneRun) {
  const SDVariable y = Repeated(x, CountedSquare);
  const SDVariable first = Gradient(y, x);
  const size_t outputs = ProducerOf(y)->outputs().size();
  EXPECT_EQ(CallsFor(y + 0 * StopGradient(first), 8), 3);
  EXPECT_EQ(ProducerOf(y)->outputs().size(), outputs);
}

TEST_P(ResidualsTest, ResidualsAreNoOutputsOfTheGraph) {
  const SDVariable y = Cond(
      n > 0, [&] { return Variables{Sin(Exp(x))}; }, [&] { return Variables{Cos(Exp(x))}; })[0];
  const SDVariable slope = Gradient(y, x);
  const Variables outputs = graph.Outputs();
  EXPECT_EQ(IdsOf(outputs), IdsOf(Variables{y, slope}));
}

TEST_P(ResidualsTest, AGradientThatFailsLeavesTheLoopAsItWas) {
  static const CustomOp kBroken({
      .name = "broken_gradient",
      .kernel = [](const KernelCall& call) { call.outputs[0].Assign(call.inputs[0]); },
      .gradient = [](const OpNode&, const Variables&) -> Variables {
        throw Error(ErrorCode::kInternal, "no luck");
      },
  });
  const SDVariable y = Repeated(kBroken(x), [](const SDVariable& v) { return Sin(Exp(v)); });
  const std::string before = Serialize(graph);
  EXPECT_REFUSED(Gradient(y, x), kInternal, "no luck");
  Verify(graph.ir());
  EXPECT_EQ(Serialize(graph), before);
}

COTANGENT_ON_EACH_DEVICE(ResidualsTest);

}  // namespace
}  // namespace cotangent
