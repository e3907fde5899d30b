// The commands and flags for finding a fault.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "cotangent/cotangent.h"
#include "cotangent/tests/cli/program_fixture.h"

namespace cotangent {
namespace {

using testing::HasSubstr;

class DebuggingCommandsTest : public ProgramFixture {
 protected:
  DebuggingCommandsTest() {
    const SDVariable root =
        Sqrt(graph.Placeholder("x", DataType::kFloat32, {"n"})).Rename("layer/root");
    (root > 1).Rename("large");
    Sum(Dropout(root, 1)).Rename("total");
    Save(graph, Path("model.ctg"));
    SaveNpy(NDArray::From<float>({2}, {1, 4}), Path("x.npy"));
    SaveNpy(NDArray::From<float>({2}, {9, 4}), Path("other.npy"));
  }

  std::string Printed(int status, const std::string& arguments) const {
    const Outcome outcome = Execute("cli/cotangent", arguments);
    EXPECT_EQ(outcome.status, status) << arguments << '\n' << outcome.out << outcome.err;
    return status == 2 ? outcome.err : outcome.out;
  }

  static std::string WithOps() {
    return " --ops-library " + std::filesystem::absolute("tests/support/libwrong_ops.so").string();
  }

  Graph graph;
};

TEST_F(DebuggingCommandsTest, ComparesTheIntermediatesOfTwoRunsInOrder) {
  const std::string run = "run model.ctg --out out.npz --save-intermediates ";
  Printed(0, run + "cpu -i x=x.npy");
  Printed(0, run + "reference -i x=x.npy --device reference");
  Printed(0, run + "other -i x=other.npy");
  EXPECT_THAT(Printed(0, "compare cpu reference"), HasSubstr(", 0 differ"));

  const auto arrays = nlohmann::json::parse(Printed(1, "compare cpu other --json"))["arrays"];
  EXPECT_EQ(arrays[0]["name"], "layer/root");
  EXPECT_EQ(arrays[0]["largest_difference"], 2);
  EXPECT_EQ(arrays[1]["name"], "large");
  EXPECT_EQ(arrays[1]["differing_elements"], 1);
}

TEST_F(DebuggingCommandsTest, ComparesFilesWithinATolerance) {
  EXPECT_THAT(Printed(1, "compare x.npy other.npy"),
              HasSubstr("at [0] the value is 1, expected 9"));
  Printed(0, "compare x.npy other.npy --atol 8");
  SaveNpz({{"a", NDArray::Ones({2})}, {"b", NDArray::Ones({2})}}, Path("first.npz"));
  SaveNpz({{"a", NDArray::Ones({1, 2})}, {"c", NDArray::Ones({2})}}, Path("second.npz"));
  EXPECT_THAT(
      Printed(1, "compare first.npz second.npz"),
      testing::AllOf(HasSubstr("a: the shape is [2], expected [1, 2]"),
                     HasSubstr("b: only in first.npz"), HasSubstr("c: only in second.npz")));
  std::filesystem::create_directory(Path("empty"));
  EXPECT_THAT(Printed(2, "compare empty empty"), HasSubstr("holds no array"));
  EXPECT_THAT(Printed(2, "compare x.npy missing"), HasSubstr("missing"));
  EXPECT_THAT(Printed(2, "compare x.npy model.ctg"), HasSubstr("model.ctg"));
}

TEST_F(DebuggingCommandsTest, NamesTheFirstNodeToGiveNan) {
  SaveNpy(NDArray::From<float>({2}, {1, -4}), Path("negative.npy"));
  EXPECT_THAT(Printed(2, "run model.ctg -i x=negative.npy --out out.npz --check-finite"),
              HasSubstr("sqrt \"layer/root\" is the first to give nan at [1]"));
}

TEST_F(DebuggingCommandsTest, RunsInEitherMode) {
  for (const bool training : {false, true}) {
    Printed(
        0, std::string("run model.ctg -i x=x.npy --out out.npz") + (training ? " --training" : ""));
    EXPECT_EQ(LoadNpz(Path("out.npz")).at("total").Item(), training ? 0 : 3);
  }
  Printed(0, "check model.ctg --order 2 --project 1");
}

TEST_F(DebuggingCommandsTest, ChecksAModelWithCustomOpsFromALibrary) {
  ApplyOp(graph, "wrong_square", {graph.Get("total")})[0].Rename("loss");
  Save(graph, Path("custom.ctg"));
  EXPECT_THAT(Printed(2, "check custom.ctg"), HasSubstr("register it before loading"));
  EXPECT_THAT(Printed(1, "check custom.ctg --junit report.xml --reproducer fault.cc" + WithOps()),
              HasSubstr("the first node at fault is wrong_square \"loss\""));
  EXPECT_THAT(Read(Path("report.xml")), HasSubstr("<failure"));
  EXPECT_THAT(Read(Path("fault.cc")), HasSubstr("ApplyOp(graph, \"wrong_square\""));
  EXPECT_THAT(Printed(2, "ops --ops-library missing.so"), HasSubstr("missing.so"));
}

TEST_F(DebuggingCommandsTest, ValidatesCustomOpsFromALibrary) {
  Printed(0, "validate --op right_square --junit suite.xml" + WithOps());
  EXPECT_THAT(Read(Path("suite.xml")),
              HasSubstr(R"(<testcase classname="right_square" name="example 1")"));
  EXPECT_THAT(Printed(1, "validate --op wrong_square" + WithOps()),
              HasSubstr("FAILED wrong_square"));
}

}  // namespace

}  // namespace cotangent
