// The `cotangent` command, run as a user runs it.

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "cotangent/cli/samediff_methods.h"
#include "cotangent/core/message.h"
#include "cotangent/core/version.h"
#include "cotangent/cotangent.h"
#include "cotangent/tests/cli/command_fixture.h"
#include "gmock/gmock.h"

namespace cotangent {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

class CommandsTest : public CommandFixture {
 protected:
  // With these files y = [11, 3] and loss = (11 - 10)^2 + (3 - 1)^2 = 5.
  CommandsTest() {
    const SDVariable x = graph_.Placeholder("x", DataType::kFloat32, {"batch", 2});
    const SDVariable target = graph_.Placeholder("target", DataType::kFloat32, {"batch"});
    const SDVariable w = graph_.Variable("w", NDArray::From<float>({2}, {3, 4}));
    Sum(Square(MatMul(x, w).Rename("y") - target)).Rename("loss");
    Save(graph_, Path("model.ctg"));
    const NDArray inputs = NDArray::From<double>({2, 2}, {1, 2, 1, 0});
    SaveNpy(inputs, Path("x.npy"));
    SaveNpz({{"x", inputs}, {"target", NDArray::From<int>({2}, {10, 1})}, {"unused", NDArray()}},
            Path("batch.npz"));
  }

  Graph& graph() { return graph_; }

 private:
  Graph graph_;
};

TEST_F(CommandsTest, RunComputesTheOutputsOrWhatIsNamed) {
  const NamedArrays outputs = Written("run model.ctg -i batch.npz --threads 1");
  ASSERT_THAT(outputs, ElementsAre(Key("loss")));
  EXPECT_TRUE(Identical(outputs.at("loss"), NDArray::Scalar(5.0F)));

  const NamedArrays named = Written("run -i x=x.npy model.ctg -o y -o w --device reference");
  ASSERT_THAT(named, ElementsAre(Key("w"), Key("y")));
  EXPECT_THAT(named.at("y").ToVector<float>(), ElementsAre(11, 3));
}

TEST_F(CommandsTest, PrintsTheVersionOfTheHeaders) {
  EXPECT_EQ(Printed("--version"),
            Text("cotangent ", COTANGENT_VERSION_MAJOR, '.', COTANGENT_VERSION_MINOR, '.',
                 COTANGENT_VERSION_PATCH, '\n'));
}

TEST_F(CommandsTest, ResultsDoNotReplaceAModel) {
  ExpectRefused("run model.ctg -i batch.npz --out model.ctg", "would replace the model");
  ExpectRefused("run model.ctg -i batch.npz --out other.ctg", "ends in .npz");
  EXPECT_TRUE(Load(Path("model.ctg")).Has("loss"));
}

TEST_F(CommandsTest, ALaterFeedWinsAndNamesAndPathsMayHoldEquals) {
  (graph().Placeholder("a=b", DataType::kFloat32, {2, 2}) + graph().Get("x")).Rename("total");
  Save(graph(), Path("model.ctg"));
  SaveNpy(NDArray::Ones({2, 2}), Path("k=1.npy"));
  rename(Path("batch.npz"), Path("k=2.npz"));
  const NamedArrays sums = Written("run model.ctg -i k=2.npz -i x=k=1.npy -i a=b=k=1.npy -o total");
  EXPECT_THAT(sums.at("total").ToVector<float>(), ElementsAre(2, 2, 2, 2));
}

TEST_F(CommandsTest, AFeedIsConvertedOnlyIfItsValuesFit) {
  using enum DataType;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::vector<std::tuple<NDArray, DataType, bool>> cases = {
      {NDArray::Scalar(0.1), kFloat32, true},   {NDArray::Scalar(-kInfinity), kFloat16, true},
      {NDArray::Scalar(1e39), kFloat32, false}, {NDArray::Scalar(70'000), kFloat16, false},
      {NDArray::Scalar(-3.0), kInt8, true},     {NDArray::Scalar(2.5), kInt32, false},
      {NDArray::Scalar(0x1p63), kInt64, false}, {NDArray::Scalar(std::nan("")), kInt64, false},
      {NDArray::Scalar(255), kUInt8, true},     {NDArray::Scalar(256), kUInt8, false},
      {NDArray::Scalar(-1), kUInt32, false},    {NDArray::Scalar(~uint64_t{0}), kInt64, false},
      {NDArray::Scalar(1.0), kBool, true},      {NDArray::Scalar(2), kBool, false},
  };
  for (const auto& [feed, dtype, fits] : cases) {
    Graph echo;
    echo.Placeholder("x", dtype, {});
    Save(echo, Path("echo.ctg"));
    SaveNpy(feed, Path("x.npy"));
    const std::string arguments = "run echo.ctg -i x=x.npy -o x";
    if (fits) {
      EXPECT_TRUE(Identical(Written(arguments).at("x"), feed.Cast(dtype))) << feed;
    } else {
      ExpectRefused(arguments + " --out out.npz", "cannot hold element 0");
    }
  }
}

TEST_F(CommandsTest, GradIsForTheWeightsOrWhatIsNamed) {
  const NamedArrays weights = Written("grad model.ctg -i batch.npz");
  ASSERT_THAT(weights, ElementsAre(Key("w")));
  EXPECT_THAT(weights.at("w").ToVector<float>(), ElementsAre(6, 4));

  const NamedArrays named = Written("grad model.ctg -i x=x.npy --loss y --wrt x --wrt w");
  EXPECT_THAT(named.at("x").ToVector<float>(), ElementsAre(3, 4, 3, 4));
  EXPECT_THAT(named.at("w").ToVector<float>(), ElementsAre(2, 2));
}

TEST_F(CommandsTest, TheLossMustBeStoredOrTheOnlyFloatOutput) {
  const SDVariable penalty = Square(graph().Get("w")).Rename("penalty");
  ArgMax(graph().Get("w"), 0).Rename("best");
  Save(graph(), Path("model.ctg"));
  ExpectRefused("grad model.ctg -i batch.npz --out out.npz", "[loss, penalty]");
  ExpectRefused("grad model.ctg --loss best --out out.npz", "but best is int64[]");

  graph().SetLosses({graph().Get("loss"), penalty});
  Save(graph(), Path("model.ctg"));
  EXPECT_THAT(Written("grad model.ctg -i batch.npz").at("w").ToVector<float>(),
              ElementsAre(12, 12));
}

TEST_F(CommandsTest, CheckPassesWithGivenOrRandomFeeds) {
  EXPECT_THAT(Printed("check model.ctg -i batch.npz"), testing::StartsWith("validation passed"));
  EXPECT_THAT(Printed("check model.ctg"), HasSubstr("random feeds for [x, target]"));
  EXPECT_THAT(Printed("check model.ctg -i x=x.npy --wrt w"),
              HasSubstr("random feeds for [target]"));
}

TEST_F(CommandsTest, CheckFailsWithStatusOne) {
  Log(-graph().Get("w")).Rename("undefined");
  Save(graph(), Path("model.ctg"));
  const Outcome outcome = Command("check model.ctg --loss undefined");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("outside the domain"));
}

TEST_F(CommandsTest, CheckSaysWhenRandomFeedsWillNotDo) {
  Reshape(graph().Get("x"), {4, 2}).Rename("four rows");
  Save(graph(), Path("model.ctg"));
  ExpectRefused("check model.ctg --loss 'four rows'", "give real ones with -i");
}

TEST_F(CommandsTest, BenchTimesARunOrAStepAndLeavesTheModelAlone) {
  const std::string before = Read(Path("model.ctg"));
  for (const auto& [flags, work] : {std::pair{"-o y", "forward"}, {"--loss loss", "adam step"}}) {
    const json result =
        json::parse(Printed(std::string("bench model.ctg -i batch.npz --runs 3 --json ") + flags));
    EXPECT_EQ(result.at("work"), work);
    EXPECT_EQ(result.at("runs"), 3);
    EXPECT_LE(result.at("min_us"), result.at("median_us"));
    EXPECT_LE(result.at("median_us"), result.at("max_us"));
  }
  EXPECT_EQ(Read(Path("model.ctg")), before);
}

TEST_F(CommandsTest, BenchProfilesUnderTheModelsNames) {
  EXPECT_THAT(Printed("bench model.ctg -i batch.npz --runs 2 --loss loss --profile --trace t.json"),
              testing::AllOf(testing::HasSubstr("GFLOP/s"), testing::HasSubstr("update/w/")));
  EXPECT_EQ(json::parse(Read(Path("t.json"))).at("traceEvents").at(0).at("ph"), "X");
}

TEST_F(CommandsTest, InspectSummarisesByModuleWithinEightyColumns) {
  Graph graph;
  SDVariable h = graph.Placeholder("x", DataType::kFloat32, {"a_batch_with_a_very_long_name", 30});
  for (int i = 0; i < 12; ++i) {
    h = nn::Sequential("block" + std::to_string(i), {nn::Dense(30), nn::LayerNorm()})(h);
  }
  nn::Dense(2, {.name = "größe_größe_größe_größe_größe_größe_größe_größe"})(h);
  Save(graph, Path("deep.ctg"));
  EXPECT_THAT(Printed("inspect deep.ctg --freeze block11/dense"),
              testing::StartsWith(
                  R"(module                                           output   parameters  trains
----------------------------------------------------------------------------
block0                                           [a, 30]         990     yes
  dense                                          [a, 30]         930     yes
  layer_norm                                     [a, 30]          60     yes
block1 to block10, alike                         [a, 30]       9,900     yes
block11                                          [a, 30]         990      6%
  dense                                          [a, 30]         930      no
  layer_norm                                     [a, 30]          60     yes
größe_größe_größe_größe_größe_größe_größe_größe  [a, 2]           62     yes
----------------------------------------------------------------------------
11,942 parameters: 11,012 trainable, 930 frozen
)"));
}

TEST_F(CommandsTest, InspectDescribesTheModel) {
  EXPECT_EQ(Printed("inspect model.ctg"), R"(module  output  parameters  trains
----------------------------------
w       [2]              2     yes
----------------------------------
2 parameters: 2 trainable, 0 frozen
input x: float32[batch, 2]
input target: float32[batch]
output loss: float32[]

)" + graph().Summary() + "\ntrainable weights: 1, with 2 elements\n  w  float32[2]\n");

  graph().Constant("not\xff utf-8", NDArray::Scalar(1));
  const Trainer trainer(graph(), graph().Get("loss"), Adam{});
  Save(graph(), Path("model.ctg"));
  const json model = json::parse(Printed("inspect model.ctg --json"));
  EXPECT_EQ(model.at("inputs").at(0),
            json::parse(R"({"name": "x", "dtype": "float32", "shape": ["batch", 2]})"));
  EXPECT_EQ(model.at("constants").at(0).at("name"), "not\uFFFD utf-8");
  EXPECT_EQ(model.at("losses").at(0).at("name"), "loss");
  EXPECT_EQ(model.at("trainable_parameters"), 2);
  EXPECT_EQ(model.at("ops").at("matmul"), 1);
  EXPECT_EQ(model.at("training").at("updater"), "adam");
}

TEST_F(CommandsTest, ValidateRunsTheCasesOfTheNamedOps) {
  const json one = json::parse(Printed("validate --op tanh --json"));
  const json two = json::parse(Printed("validate --op tanh --op exp --json"));
  EXPECT_GT(one.at("cases"), 0);
  EXPECT_GT(two.at("cases"), one.at("cases"));
  EXPECT_EQ(two.at("failed"), 0);
  EXPECT_EQ(two.at("uncovered"), json::array());
}

TEST_F(CommandsTest, OpsListsEverySameDiffMethodUnderAnOpThatExists) {
  std::map<std::string, json, std::less<>> ops;
  for (const json& op : json::parse(Printed("ops --json"))) ops[op.at("name")] = op;
  EXPECT_EQ(ops.at("abs").at("differentiable"), true);
  EXPECT_EQ(ops.at("argmax").at("differentiable"), false);
  EXPECT_THAT(Printed("ops"), HasSubstr("\nconv2d "));

  std::set<std::string_view> seen;
  for (const auto& [name, op, call] : cli::SameDiffMethods()) {
    ASSERT_TRUE(ops.contains(op)) << op;
    EXPECT_THAT(ops.find(op)->second.at("samediff").get<std::vector<std::string>>(),
                testing::Contains(name));
    EXPECT_TRUE(seen.insert(name).second) << name;
  }
  EXPECT_EQ(seen.size(), 344);
}

TEST_F(CommandsTest, TheOpReferenceIsUpToDate) {
  EXPECT_TRUE(Printed("ops --markdown") == Read("docs/ops.md"))
      << "Run: cotangent ops --markdown > docs/ops.md";
}

TEST_F(CommandsTest, HelpIsNoError) {
  EXPECT_THAT(Printed("--help"), HasSubstr("inspect"));
  EXPECT_THAT(Printed("grad --help"), HasSubstr("--wrt"));
}

TEST_F(CommandsTest, BadInputGetsOneMessageAndStatusTwo) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"", "a command is needed"},
      {"fly", "fly"},
      {"run model.ctg", "--out is required"},
      {"run absent.ctg --out out.npz", "absent.ctg: cannot open it"},
      {"run x.npy --out out.npz", "looks like a NumPy array"},
      {"run model.ctg -i x=x.npy --out out.npz", "need a feed for \"target\""},
      {"run model.ctg -i z=x.npy --out out.npz", "no input named \"z\""},
      {"run model.ctg -i x.npy --out out.npz", "-i NAME=x.npy"},
      {"run model.ctg -i x=batch.npz --out out.npz", "Choose one with batch.npz:KEY"},
      {"run model.ctg -i batch.npz -i target=x.npy --out out.npz", "has the shape [2, 2]"},
      {"run model.ctg -i batch.npz -o los --out out.npz", "Did you mean \"loss\"?"},
      {"run model.ctg -i batch.npz --out absent/out.npz", "absent/out.npz: cannot"},
      {"run model.ctg -i batch.npz --out out.npz --device tpu", "tpu"},
      {"run model.ctg -i batch.npz --out out.npz --threads 0", "--threads"},
      {"grad model.ctg -i batch.npz --wrt v --out out.npz", "no variable named \"v\""},
      {"bench model.ctg -i batch.npz -o y --loss loss", "only one"},
      {"validate --op tanhh", "Did you mean \"tanh\"?"},
      {"ops >&-", "cannot write to standard output"},
  };
  for (const auto& [arguments, cause] : cases) ExpectRefused(arguments, cause);
  EXPECT_FALSE(exists(Path("out.npz")));
}

}  // namespace
}  // namespace cotangent
