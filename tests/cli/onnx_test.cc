// What the command shows and accepts of an ONNX model's initializers.

#include <nlohmann/json.hpp>

#include "cotangent/tests/cli/command_fixture.h"
#include "cotangent/tests/onnx/onnx_tools.h"
#include "gmock/gmock.h"

namespace cotangent {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class OnnxCommandTest : public CommandFixture {
 protected:
  OnnxCommandTest() {
    Write("model.onnx", OnnxBytes(R"(
        g (float[1, 1] x, float[1, 2] w = {1, 2}) => (float[1, 2] y) <float[2] c = {3, 4}> {
          h = MatMul(x, w)
          y = Mul(h, c)
        })"));
    SaveNpy(NDArray::Ones({1, 1}), Path("x.npy"));
    SaveNpy(NDArray::Full({1, 2}, 10), Path("w.npy"));
  }
};

TEST_F(OnnxCommandTest, InspectGivesTheReasonForEachChoice) {
  const std::string summary = Printed("inspect model.onnx");
  EXPECT_THAT(summary, ContainsRegex("w +float32.1, 2. +a weight of a product"));
  EXPECT_THAT(summary, ContainsRegex("c +float32.2. +doubtful: "));
  EXPECT_THAT(Printed("inspect model.onnx --freeze c"), Not(HasSubstr("doubtful")));

  const json weights = json::parse(Printed("inspect model.onnx --json")).at("variables");
  EXPECT_EQ(weights.at(0).at("doubtful"), false);
  EXPECT_EQ(weights.at(0).at("can_be_fed"), true);
  EXPECT_EQ(weights.at(1).at("doubtful"), true);
  EXPECT_THAT(weights.at(1).at("reason").get<std::string>(), HasSubstr("layer scale"));
}

TEST_F(OnnxCommandTest, AnInitializerThatIsAnInputMayBeFed) {
  const auto y = [&](const std::string& feeds) {
    return Written("run model.onnx " + feeds).at("y").ToVector<float>();
  };
  EXPECT_THAT(y("-i x=x.npy"), ElementsAre(3, 8));
  EXPECT_THAT(y("-i x=x.npy -i w=w.npy"), ElementsAre(30, 40));
  EXPECT_THAT(Written("grad model.onnx -i x=x.npy -i w=w.npy --loss y").at("c").ToVector<float>(),
              ElementsAre(10, 10));
  EXPECT_EQ(Command("check model.onnx -i x=x.npy -i w=w.npy --loss y").status, 0);
}

}  // namespace
}  // namespace cotangent
