#ifndef COTANGENT_TESTS_LAYERS_FIXTURE_H_
#define COTANGENT_TESTS_LAYERS_FIXTURE_H_

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {

using Values = std::vector<SDVariable>;

inline std::vector<std::string> Names(const Values& variables) {
  std::vector<std::string> names;
  for (const SDVariable& variable : variables) names.push_back(variable.name());
  return names;
}

class LayerFixture : public testing::Test {
 protected:
  // A placeholder that `Eval` feeds with normal draws.
  SDVariable Random(const Shape& shape, DataType dtype = DataType::kFloat64) {
    const std::string name = "x" + std::to_string(feeds.size());
    feeds.emplace(name, NDArray::RandomNormal(shape, feeds.size(), {0, 1}, dtype));
    return graph.Placeholder(name, dtype, ToDims(shape));
  }

  SDVariable Integers(std::string_view text) {
    return graph.Constant(Array(text, DataType::kInt64));
  }

  NDArray Eval(const SDVariable& y) { return Session(graph).Eval(feeds, y); }

  testing::AssertionResult Agree(const SDVariable& actual, const SDVariable& expected) {
    const auto difference = DescribeDifference(Eval(actual), Eval(expected), {1e-12, 1e-13});
    return testing::AssertionResult(!difference) << difference.value_or("");
  }

  Graph graph;
  Feeds feeds;
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_LAYERS_FIXTURE_H_
