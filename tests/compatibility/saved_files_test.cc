// Files that users saved with an earlier release. Every later one must pass this as it stands.

#include "cotangent/graph/ir.h"
#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

const std::string kFolder = "tests/compatibility/version_1/";
const std::string kVersion2 = "tests/compatibility/version_2/";

void ExpectResults(const std::string& name, const NamedArrays& results, Tolerance tolerance,
                   const std::string& folder = kFolder) {
  const NamedArrays expected = LoadNpz(folder + name + ".expected.npz");
  EXPECT_EQ(results.size(), expected.size());
  for (const auto& [key, array] : expected) {
    EXPECT_EQ(DescribeDifference(results.at(key), array, tolerance), std::nullopt)
        << name << ' ' << key;
  }
}

using Version1Test = DeviceTest;
COTANGENT_ON_EACH_DEVICE(Version1Test);

TEST_P(Version1Test, GraphsGiveTheirResults) {
  for (const auto& [name, tolerance] : {std::pair("model", 1e-5), {"control_flow", 1e-12}}) {
    const Session session(Load(kFolder + name + ".ctg"), options());
    ExpectResults(name, session.Run(LoadNpz(kFolder + name + ".feeds.npz")),
                  {tolerance, tolerance});
  }
}

// The case table holds the other executors to this one.
TEST(Version1OpsTest, EachKeepsItsAttributesAndItsMeaning) {
  const Session session(Load(kFolder + "every_op.ctg"), {.device = Device::kReference});
  ExpectResults("every_op", session.Run({}), {1e-9, 1e-9});
}

TEST_P(Version1Test, ACheckpointFinishesItsRun) {
  Graph graph = Load(kFolder + "checkpoint.ctg");
  Trainer trainer(graph, options());
  EXPECT_EQ(Fit(trainer, ArrayData(LoadNpz(kFolder + "checkpoint.feeds.npz"))).epochs.size(), 3);
  ExpectResults("checkpoint", GetWeights(graph), {1e-10, 1e-10});
}

using Version2Test = DeviceTest;
COTANGENT_ON_EACH_DEVICE(Version2Test);

TEST_P(Version2Test, AModelKeepsItsResultsAndItsAnnotations) {
  const Graph graph = Load(kVersion2 + "model.ctg");
  Feeds feeds = LoadNpz(kVersion2 + "model.feeds.npz");
  feeds["w"] = graph.Get("w").value();
  ExpectResults("model", Session(graph, options()).Run(feeds), {1e-10, 1e-10}, kVersion2);
  const Attributes& of_input = graph.ir().value(graph.Get("x").id()).annotations;
  EXPECT_TRUE(Identical(std::get<NDArray>(of_input.at("columns")),
                        NDArray::FromStrings({2}, {"length", "größe"})));
  EXPECT_TRUE(graph.ir().value(graph.Get("w").id()).annotations.contains("training/doubtful"));
}

TEST_P(Version2Test, FusedLayersAndTheirGradientsKeepTheirResults) {
  const Session session(Load(kVersion2 + "layers.ctg"), options());
  ExpectResults("layers", session.Run(LoadNpz(kVersion2 + "layers.feeds.npz")), {1e-9, 1e-9},
                kVersion2);
}

TEST_P(Version2Test, LoopsThatSettleSizesKeepTheirResults) {
  const Session session(Load(kVersion2 + "loops.ctg"), options());
  ExpectResults("loops", session.Run(LoadNpz(kVersion2 + "loops.feeds.npz")), {1e-9, 1e-9},
                kVersion2);
}

TEST_P(Version2Test, AdaptersFindTheirBaseAndMergeAndKeepWhatWasImported) {
  const Graph graph = Load(kVersion2 + "adapters.ctg");
  const Graph merged = MergeLora(graph);
  for (const Graph* each : {&graph, &merged}) {
    ExpectResults("adapters",
                  Session(*each, options()).Run(LoadNpz(kVersion2 + "adapters.feeds.npz")),
                  {1e-5, 1e-5}, kVersion2);
  }
  EXPECT_EQ(merged.Get("fc").name(), "product");
  EXPECT_EQ(merged.TrainableVariables().at(0).path(), "fc.weight");
  EXPECT_EQ(merged.metadata().at("licence"), "Apache-2.0");
  EXPECT_EQ(merged.ir().record().imported_ops.at(0).op, "LeakyRelu");
}

TEST_P(Version2Test, NarrowWeightsKeepTheirResultsAndTheirAdapterMerges) {
  const Graph graph = Load(kVersion2 + "narrowed.ctg");
  const Graph merged = MergeLora(graph);
  for (const Graph* each : {&graph, &merged}) {
    ExpectResults("narrowed",
                  Session(*each, options()).Run(LoadNpz(kVersion2 + "narrowed.feeds.npz")),
                  {1e-5, 1e-5}, kVersion2);
  }
  EXPECT_EQ(merged.Get("w4").kind(), VariableKind::kVariable);
}

TEST_P(Version2Test, SolversKeepTheEquationsOfTheirDerivatives) {
  Graph graph = Load(kVersion2 + "solvers.ctg");
  graph.SetOutputs({graph.Get("y"), Gradient(graph.Get("y"), graph.Get("x")).Rename("dx")});
  ExpectResults("solvers", Session(graph, options()).Run(LoadNpz(kVersion2 + "solvers.feeds.npz")),
                {1e-7, 1e-7}, kVersion2);
}

TEST_P(Version2Test, ACheckpointFinishesItsRunAndStopsEarly) {
  Graph graph = Load(kVersion2 + "checkpoint.ctg");
  Trainer trainer(graph, options());
  const ArrayData data(LoadNpz(kVersion2 + "checkpoint.feeds.npz"));
  EXPECT_EQ(Fit(trainer, data, {.validation = &data}).ending, History::Ending::kStoppedEarly);
  ExpectResults("checkpoint", GetWeights(graph), {1e-8, 1e-8}, kVersion2);
}

}  // namespace
}  // namespace cotangent
