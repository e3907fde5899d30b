#ifndef COTANGENT_TESTS_SUPPORT_EVERYWHERE_H_
#define COTANGENT_TESTS_SUPPORT_EVERYWHERE_H_

#include <gtest/gtest.h>

#include <string>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/tests/support/arrays.h"

namespace cotangent {

// Evaluates a graph on each executor, before and after a reload. Give it a name with `using`, and
// instantiate that with `COTANGENT_ON_EACH_DEVICE`.
class EverywhereTest : public DeviceTest {
 protected:
  // A fed input, so that nothing is folded away. Its first axis is symbolic.
  SDVariable Fed(const NDArray& value) {
    Dims shape = ToDims(value.shape());
    if (!shape.empty()) shape[0] = -1;
    const SDVariable x =
        graph.Placeholder("x" + std::to_string(feeds_.size()), value.dtype(), shape);
    feeds_[x.name()] = value;
    return x;
  }

  SDVariable Fed(const char* text, DataType dtype = DataType::kFloat32) {
    return Fed(Array(text, dtype));
  }
  SDVariable Ints(const char* text) { return Fed(text, DataType::kInt64); }

  SDVariable Pullback(const SDVariable& y, const char* cotangent, const SDVariable& x) {
    return Vjp({y}, {Fed(cotangent)}, {x})[0];
  }

  // The value, which a save and a load must not change.
  NDArray Eval(const SDVariable& y) const {
    const Graph loaded = Deserialize(Serialize(graph));
    NDArray value = Session(graph, options()).Eval(feeds_, y);
    EXPECT_TRUE(Identical(Session(loaded, options()).Eval(feeds_, loaded.Get(y.name())), value));
    return value;
  }

  testing::AssertionResult Gives(const SDVariable& y, const char* expected) const {
    return IsClose(Eval(y), expected);
  }

  const Feeds& feeds() const { return feeds_; }

  Graph graph;

 private:
  Feeds feeds_;
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_SUPPORT_EVERYWHERE_H_
