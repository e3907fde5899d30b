// For tests of the ops outside ONNX's default domain.

#ifndef COTANGENT_TESTS_ONNX_DOMAIN_FIXTURE_H_
#define COTANGENT_TESTS_ONNX_DOMAIN_FIXTURE_H_

#include <string>
#include <string_view>
#include <vector>

#include "cotangent/tests/onnx/imported_fixture.h"

namespace cotangent {

// A model here has no inputs. It is ONNX's text for its initializers, and that for its nodes.
class DomainFixture : public FileFixture {
 protected:
  static Graph Model(const std::string& arrays, const std::string& nodes, int opset = 20) {
    return Deserialize(OnnxBytes("g () => (y) <" + arrays + "> {" + nodes + "}", opset));
  }

  // As loaded, and after saving and exporting.
  void Expect(const Graph& graph, std::string_view expected, const char* name = "y") const {
    const Graph saved = Deserialize(Serialize(graph));
    SaveOnnx(saved, Path("exported.onnx"), {.outputs = {saved.Get(name)}});
    EXPECT_TRUE(IsClose(Eval(graph, name), expected, {1e-5, 1e-6})) << name;
    EXPECT_TRUE(IsClose(Eval(Load(Path("exported.onnx")), name), expected, {1e-5, 1e-6})) << name;
  }

  static NDArray Eval(const Graph& graph, const char* name = "y") {
    return Session(graph).Eval({}, graph.Get(name));
  }

  static std::vector<std::string> Trained(const Graph& graph) {
    std::vector<std::string> names;
    for (const SDVariable& x : graph.Match("*")) {
      if (x.trainable()) names.push_back(x.name());
    }
    return names;
  }
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_ONNX_DOMAIN_FIXTURE_H_
