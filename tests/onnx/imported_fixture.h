// For tests of imported models whose sizes and ranks only a run settles.

#ifndef COTANGENT_TESTS_ONNX_IMPORTED_FIXTURE_H_
#define COTANGENT_TESTS_ONNX_IMPORTED_FIXTURE_H_

#include <gmock/gmock.h>

#include <string>
#include <string_view>

#include "cotangent/cotangent.h"
#include "cotangent/tests/onnx/onnx_tools.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/arrays.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {

// The model has a float input "x" and a float output "y".
class ImportedFixture : public FileFixture {
 protected:
  // Adds the gradient of the sum of y as "slope", and makes the copies that `Expect` also runs.
  void Import(const std::string& text) {
    graph_ = Deserialize(OnnxBytes(text));
    const SDVariable y = graph_.Get("y");
    graph_.SetOutputs({y, Identity(Gradient(Sum(y), graph_.Get("x"))).Rename("slope")});
    saved_ = Deserialize(Serialize(graph_));
    SaveOnnx(graph_, Path("exported.onnx"));
    exported_ = Load(Path("exported.onnx"));
  }

  // On both executors, after saving, and after exporting.
  void Expect(const Feeds& feeds, std::string_view y, std::string_view slope) const {
    const auto check = [&](const char* which, const Graph& graph, Device device) {
      const NamedArrays results = Session(graph, {.device = device}).Run(feeds);
      EXPECT_TRUE(IsClose(results.at("y"), y)) << which;
      EXPECT_TRUE(IsClose(results.at("slope"), slope)) << which;
    };
    check("on the CPU", graph_, Device::kCpu);
    check("on the reference executor", graph_, Device::kReference);
    check("saved", saved_, Device::kCpu);
    check("exported", exported_, Device::kCpu);
  }

  NDArray Eval(const Feeds& feeds, const char* name = "y") const {
    return Session(graph_).Eval(feeds, graph_.Get(name));
  }

  const Graph& graph() const { return graph_; }

  static Feeds X(std::string_view x) { return {{"x", Array(x)}}; }
  // With an int64 scalar "n", or a bool scalar "c".
  static Feeds XN(std::string_view x, int64_t n) {
    return {{"x", Array(x)}, {"n", NDArray::Scalar(n)}};
  }
  static Feeds XC(std::string_view x, bool c) {
    return {{"x", Array(x)}, {"c", NDArray::Scalar(c)}};
  }

 private:
  Graph graph_;
  Graph saved_;
  Graph exported_;
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_ONNX_IMPORTED_FIXTURE_H_
