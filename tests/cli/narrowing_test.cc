// `convert --dtype` on a model, and `check` on what it writes.

#include <nlohmann/json.hpp>

#include "cotangent/cotangent.h"
#include "cotangent/tests/cli/command_fixture.h"

namespace cotangent {
namespace {

using testing::HasSubstr;

class NarrowingCommandTest : public CommandFixture {
 protected:
  NarrowingCommandTest() {
    Graph graph;
    const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 32});
    Tanh(MatMul(x, graph.Variable("w", NDArray::RandomNormal({32, 64}, 1, {0, 0.1})))).Rename("y");
    Save(graph, Path("model.ctg"));
    SaveNpz({{"x", NDArray::RandomNormal({20, 32}, 2)}}, Path("rows.npz"));
  }
};

TEST_F(NarrowingCommandTest, WritesASmallerModelAndSaysHowItDiffers) {
  EXPECT_THAT(Printed("convert model.ctg half.ctg --dtype float16"),
              testing::AllOf(HasSubstr("8192 bytes before, 4096 after (50.0%)"),
                             HasSubstr("the outputs were not compared")));
  EXPECT_THAT(Printed("convert model.ctg small.ctg --dtype int4 --block-size 16 -i rows.npz"),
              HasSubstr("output \"y\": largest absolute error 0."));
  EXPECT_EQ(Load(Path("small.ctg")).Get("w/scale").dim(1), 2);
  EXPECT_THAT(Printed("inspect small.ctg"), HasSubstr("2,048 parameters: 0 trainable"));
  EXPECT_LT(std::filesystem::file_size(Path("small.ctg")) * 3,
            std::filesystem::file_size(Path("model.ctg")));

  EXPECT_THAT(Printed("convert model.ctg small.ctg --dtype int8 -i rows.npz --batch 3"),
              HasSubstr("quantised 1 activation"));
  const std::string weights_only = " --dtype int8 -i rows.npz --weights-only";
  EXPECT_THAT(Printed("convert model.ctg small.onnx" + weights_only),
              testing::Not(HasSubstr("activation")));
  Printed("convert model.ctg small.ctg" + weights_only);
  EXPECT_TRUE(AllClose(Written("run small.onnx -i rows.npz").at("y"),
                       Written("run small.ctg -i rows.npz").at("y"), {1e-5, 1e-5}));
}

TEST_F(NarrowingCommandTest, CheckSaysThatTheGradientIsAConvention) {
  Printed("convert model.ctg aware.ctg --dtype int8 -i rows.npz --trainable");
  EXPECT_THAT(Printed("check aware.ctg"), HasSubstr("a convention and not a derivative"));
  const auto json = nlohmann::json::parse(Printed("check aware.ctg --json"));
  EXPECT_EQ(json["ok"], true);
  EXPECT_EQ(json["straight_through_ops"], nlohmann::json::array({"quantize"}));
  EXPECT_THAT(json["summary"].get<std::string>(), HasSubstr("a convention"));
}

TEST_F(NarrowingCommandTest, RefusesFlagsThatDoNotFit) {
  ExpectRefused("convert model.ctg out.ctg --block-size 32", "for narrowing a model");
  ExpectRefused("convert rows.npz out.npz --dtype float16 --trainable", "for narrowing a model");
  ExpectRefused("convert model.ctg out.npz --dtype int8", "is written as .ctg or .onnx");
  ExpectRefused("convert model.ctg out.ctg --dtype int8 --except w", "nothing to narrow");
  EXPECT_FALSE(std::filesystem::exists(Path("out.ctg")));
}

}  // namespace
}  // namespace cotangent
