// Each graph computes a power of x in a roundabout way, so that all its derivatives are known.

#include <gtest/gtest.h>

#include <cmath>

#include "cotangent/cotangent.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/passes/verifier.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/tests/support/arrays.h"

namespace cotangent {
namespace {

using Step = std::function<SDVariable(const SDVariable& i, const SDVariable& v)>;

SDVariable ByWhile(const SDVariable& count, const SDVariable& v, const Step& step) {
  return While(
      {ZerosLike(count), v}, [&](const Variables& s) { return s[0] < count; },
      [&](const Variables& s) { return Variables{s[0] + 1, step(s[0], s[1])}; })[1];
}

SDVariable ByScan(const SDVariable& count, const SDVariable& v, const Step& step) {
  const SDVariable steps = Arange(v.ir(), AsDims(count)[0], DataType::kInt64);
  return Scan(
             {v}, {steps},
             [&](const Variables& s, const Variables& i) { return ScanResult{{step(i[0], s[0])}}; })
      .state[0];
}

SDVariable Either(const SDVariable& condition, const std::function<SDVariable()>& a,
                  const std::function<SDVariable()>& b) {
  return Cond(condition, [&] { return Variables{a()}; }, [&] { return Variables{b()}; })[0];
}

class ControlFlowTest : public DeviceTest {
 protected:
  // Checks y and three derivatives, for each trip count and batch size in turn on one session.
  void ExpectPower(SDVariable y, int (*exponent)(int n), double (*factor)(int n) = nullptr) {
    Variables orders = {y};
    while (orders.size() < 4) orders.push_back(Gradient(orders.back(), x));
    Verify(graph.ir());
    const Session session(graph, options());
    for (const int count : {3, 0, 1, 2}) {
      const NDArray at = ParseArray("[1.5, -0.5, 2]").Slice(0, {.stop = 3 - count % 3});
      const std::vector<NDArray> results =
          session.Eval({{"x", at}, {"n", NDArray::Scalar<int64_t>(count)}}, orders);
      double coefficient = factor ? factor(count) : 1;
      int power = exponent(count);
      for (const NDArray& result : results) {
        std::vector<double> expected = at.ToVector<double>();
        for (double& value : expected) value = coefficient * std::pow(value, power);
        EXPECT_EQ(DescribeDifference(result, NDArray::From(at.shape(), expected), {1e-12, 0}),
                  std::nullopt)
            << "n = " << count << ", order " << exponent(count) - power;
        coefficient *= power--;
      }
    }
  }

  Graph graph;
  SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"batch"});
  SDVariable n = graph.Placeholder("n", DataType::kInt64, {});
  Step times_x = [this](const SDVariable&, const SDVariable& v) { return v * x; };
};

COTANGENT_ON_EACH_DEVICE(ControlFlowTest);

TEST_P(ControlFlowTest, Cond) {
  ExpectPower(Either(
                  n > 1, [&] { return Square(x) * Square(x); }, [&] { return x; }),
              [](int k) { return k > 1 ? 4 : 1; });
}

TEST_P(ControlFlowTest, While) {
  ExpectPower(ByWhile(n, x, times_x), [](int k) { return k + 1; });
}

TEST_P(ControlFlowTest, Scan) {
  ExpectPower(ByScan(n, x, times_x), [](int k) { return k + 1; });
}

TEST_P(ControlFlowTest, AStateThatStartsAsAConstant) {
  ExpectPower(ByWhile(n, OnesLike(x), times_x), [](int k) { return k; });
}

TEST_P(ControlFlowTest, StackedOutputsOfAReverseScan) {
  const SDVariable copies = BroadcastTo(x, {AsDims(n)[0] + 1, x.dim(0)});
  const auto step = [](const Variables& s, const Variables& e) {
    return ScanResult{{s[0] * e[0]}, {s[0] * e[0]}};
  };
  ExpectPower(At(Scan({x}, {copies}, step, {.reverse = true}).outputs[0], 0),
              [](int k) { return k + 2; });
}

TEST_P(ControlFlowTest, CondInWhile) {
  const auto step = [&](const SDVariable& i, const SDVariable& v) {
    return Either(Equal(Mod(i, 2), 0), [&] { return v * Square(x); }, [&] { return v; });
  };
  ExpectPower(ByWhile(n, x, step), [](int k) { return 1 + 2 * ((k + 1) / 2); });
}

TEST_P(ControlFlowTest, WhileInWhile) {
  ExpectPower(
      ByWhile(n, x,
              [&](const SDVariable& i, const SDVariable& v) { return ByWhile(i, v, times_x); }),
      [](int k) { return 1 + k * (k - 1) / 2; });
}

TEST_P(ControlFlowTest, ScanInWhile) {
  ExpectPower(
      ByWhile(n, x,
              [&](const SDVariable& i, const SDVariable& v) { return ByScan(i, v, times_x); }),
      [](int k) { return 1 + k * (k - 1) / 2; });
}

TEST_P(ControlFlowTest, WhileInCondInScan) {
  const auto step = [&](const SDVariable& i, const SDVariable& v) {
    return Either(i > 0, [&] { return ByWhile(n, v, times_x); }, [&] { return v; });
  };
  ExpectPower(ByScan(n, x, step), [](int k) { return 1 + k * (k - 1); });
}

TEST_P(ControlFlowTest, ATripCountFromAnEarlierLoop) {
  const SDVariable doubled =
      ByWhile(n, n, [](const SDVariable&, const SDVariable& v) { return v + 1; });
  ExpectPower(ByWhile(doubled, ByWhile(n, x, times_x), times_x), [](int k) { return 1 + 3 * k; });
}

TEST_P(ControlFlowTest, AGradientForTheStateInsideABody) {
  const auto step = [&](const SDVariable&, const SDVariable& v) {
    return Gradient(Square(v) * x, v);
  };
  ExpectPower(ByWhile(n, x, step), [](int k) { return k + 1; }, [](int k) { return std::exp2(k); });
}

TEST_P(ControlFlowTest, AGradientForACaptureInsideABody) {
  const SDVariable square = Square(x);
  const auto step = [&](const SDVariable&, const SDVariable& v) { return v * Gradient(square, x); };
  ExpectPower(ByScan(n, x, step), [](int k) { return k + 1; }, [](int k) { return std::exp2(k); });
}

TEST_P(ControlFlowTest, AGradientThroughALoopInsideABranch) {
  const SDVariable y = Either(
      n > 0, [&] { return Gradient(ByWhile(n, x, times_x), x); }, [&] { return OnesLike(x); });
  ExpectPower(y, [](int k) { return k; }, [](int k) { return k + 1.0; });
}

TEST_P(ControlFlowTest, AnInputThatOnlyTheConditionReadsGetsZeros) {
  const SDVariable limit = graph.Variable("limit", ParseArray("5"));
  const SDVariable y = While(
      {x}, [&](const Variables& s) { return Sum(s[0]) < limit; },
      [](const Variables& s) { return Variables{2 * s[0]}; })[0];
  const std::vector<NDArray> results =
      Session(graph, options()).Eval({{"x", ParseArray("[1]")}}, Gradients(y, {x, limit}));
  EXPECT_TRUE(IsClose(results[0], "[8]"));
  EXPECT_TRUE(IsClose(results[1], "0"));
}

TEST_P(ControlFlowTest, WhileAfterASaveAndALoad) {
  ByWhile(n, x, times_x).Rename("y");
  graph = Deserialize(Serialize(graph));
  x = graph.Get("x");
  ExpectPower(graph.Get("y"), [](int k) { return k + 1; });
}

}  // namespace
}  // namespace cotangent
