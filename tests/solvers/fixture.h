#ifndef COTANGENT_TESTS_SOLVERS_FIXTURE_H_
#define COTANGENT_TESTS_SOLVERS_FIXTURE_H_

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {

using V = const SDVariable&;
using List = std::vector<SDVariable>;

class SolverTest : public testing::Test {
 protected:
  // A fed input, so that nothing is folded away.
  SDVariable Fed(const NDArray& value, const Dims& shape) {
    const SDVariable x =
        graph.Placeholder("x" + std::to_string(feeds.size()), value.dtype(), shape);
    feeds[x.name()] = value;
    return x;
  }
  SDVariable Fed(const char* text, DataType dtype = DataType::kFloat64) {
    const NDArray value = Array(text, dtype);
    return Fed(value, ToDims(value.shape()));
  }

  NDArray Eval(V y) const { return Session(graph).Eval(feeds, y); }

  // `expected` is a closed form in ordinary ops. The tolerance is relative and absolute.
  testing::AssertionResult Agree(V actual, V expected, double tolerance = 1e-12) const {
    const std::vector<NDArray> both = Session(graph).Eval(feeds, {actual, expected});
    const auto difference = DescribeDifference(both[0], both[1], {tolerance, tolerance});
    return testing::AssertionResult(!difference) << difference.value_or("");
  }

  // The same for the values and their derivatives by `x` up to `order`, in every mix of modes.
  void ExpectSameDerivatives(V actual, V expected, V x, int order, double tolerance = 1e-12) const {
    EXPECT_TRUE(Agree(actual, expected, tolerance));
    if (order == 0) return;
    for (const auto mode : {JacobianOptions::Mode::kForward, JacobianOptions::Mode::kReverse}) {
      SCOPED_TRACE(mode == JacobianOptions::Mode::kForward ? "forward" : "reverse");
      ExpectSameDerivatives(Jacobian(actual, x, {mode}), Jacobian(expected, x, {mode}), x,
                            order - 1, tolerance);
    }
  }

  // Goes on with the graph as a .ctg file has it, and points `variables` there.
  void Reload(std::initializer_list<SDVariable*> variables) {
    Graph loaded = Deserialize(Serialize(graph));
    for (SDVariable* x : variables) *x = loaded.Get(x->name());
    graph = std::move(loaded);
  }

  Graph graph;
  Feeds feeds;
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_SOLVERS_FIXTURE_H_
