#include <cmath>

#include "cotangent/tests/cli/background.h"
#include "cotangent/tests/cli/command_fixture.h"
#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class TrainCommandTest : public CommandFixture {
 protected:
  TrainCommandTest() {
    Save(Classifier({.noisy = true}), Path("m.ctg"));
    SaveNpz(Examples(100), Path("data.npz"));
  }
};

TEST_F(TrainCommandTest, TrainsAsTheLibraryDoesAndGoesOnByWhatItStored) {
  const std::string printed = Printed(
      "train m.ctg -i data.npz --epochs 2 --batch 16 --updater nesterov --lr 0.1 --warmup 3 "
      "--cosine 20 --momentum 0.5 "
      "--l1 1e-4 --l2 1e-3 --weight-decay 0.01 --clip-norm 2 --clip-value 1 --accumulate 2 "
      "--compute-type bfloat16 --seed 4 --out a.ctg");
  EXPECT_THAT(
      printed,
      ContainsRegex("\nepoch 2/2 100%  loss [0-9.]+  [0-9]+ rows/s  0:00 left\nwrote a.ctg\n$"));
  EXPECT_THAT(Printed("train a.ctg -i data.npz --out a.ctg"), HasSubstr("epoch 3/3"));

  Graph graph = Classifier({.noisy = true});
  Trainer trainer(graph, graph.Losses(),
                  {.updater = Nesterov{WithWarmup(3, CosineDecay{0.1, 20}), 0.5},
                   .regularization = {1e-4, 1e-3, 0.01},
                   .clip = {.value = 1, .norm = 2},
                   .accumulate = 2,
                   .compute_type = DataType::kBFloat16});
  Fit(trainer, ArrayData(Examples(100)),
      {.epochs = 3, .batch_size = 16, .seed = 4, .show_progress = false});
  EXPECT_TRUE(Read(Path("a.ctg")) == Serialize(graph));
}

TEST_F(TrainCommandTest, TrainsAdaptersBesideTheirBaseAndExportsThemMerged) {
  const std::string flags = " -i data.npz --lora 2 --lora-weights w0 --unfreeze b1 --quiet --out ";
  EXPECT_THAT(Printed("train m.ctg" + flags + "a.ctg"), HasSubstr("needs its base model"));
  Printed("train a.ctg" + flags + "a.ctg");
  const Graph tuned = Load(Path("a.ctg"));
  EXPECT_EQ(tuned.TrainableVariables().size(), 3);
  EXPECT_TRUE(Identical(tuned.Get("w0").value(), Load(Path("m.ctg")).Get("w0").value()));

  Printed("convert a.ctg a.onnx");
  EXPECT_FALSE(Load(Path("a.onnx")).Has("w0/lora_A"));
  const NDArray logits = Written("run a.ctg -i data.npz").at("logits");
  EXPECT_TRUE(AllClose(Written("run a.onnx -i data.npz").at("logits"), logits, {1e-5, 1e-5}));

  Printed("train a.onnx --add-loss cross-entropy -i label=data.npz:labels" + flags + "a.onnx");
  EXPECT_EQ(LoraRank(Load(Path("a.onnx.ctg"))), 2);

  ExpectRefused("convert a.ctg m.ctg", "would replace the model's base");
  ExpectRefused("train a.ctg -i data.npz --lora 3 --out b.ctg", "merge them first");
  std::filesystem::rename(Path("m.ctg"), Path("moved.ctg"));
  ExpectRefused("inspect a.ctg", "--base");
  Printed("convert a.ctg whole.ctg --base moved.ctg");
  EXPECT_EQ(Read(Path("whole.ctg")), Serialize(tuned));
}

TEST_F(TrainCommandTest, CtrlCSavesACheckpointFromWhichTheRunGoesOnExactly) {
  SaveNpz(Examples(5000), Path("data.npz"));
  Background run("cd " + folder().string() + " && exec " +
                 std::filesystem::absolute("cli/cotangent").string() +
                 " train m.ctg -i data.npz --batch 2 --epochs 1000000 --out a.ctg >log");
  ASSERT_TRUE(Eventually([&] { return !Read(Path("log")).empty(); }));
  run.Signal(SIGINT);
  EXPECT_EQ(run.Wait(), 130);
  EXPECT_THAT(Read(Path("log")), HasSubstr("wrote a.ctg. Train that file to go on."));

  Graph interrupted = Load(Path("a.ctg"));
  const std::string epochs = std::to_string(Trainer(interrupted).epochs_done() + 1);
  Printed("train a.ctg -i data.npz --epochs 1 --out a.ctg");
  Printed("train m.ctg -i data.npz --batch 2 --out b.ctg --epochs " + epochs);
  EXPECT_TRUE(Read(Path("a.ctg")) == Read(Path("b.ctg")));
}

TEST_F(TrainCommandTest, AfterAHangUpTheSameCommandGoesOnAndAnotherIsRefused) {
  SaveNpz(Examples(5000), Path("data.npz"));
  const std::string command = " train m.ctg -i data.npz --batch 2 --out a.ctg --epochs ";
  Background run("cd " + folder().string() + " && exec env --default-signal=HUP " +
                 std::filesystem::absolute("cli/cotangent").string() + command + "1000000 >log");
  ASSERT_TRUE(Eventually([&] { return !Read(Path("log")).empty(); }));
  ExpectRefused(command + "1", "another run is writing it");
  run.Signal(SIGHUP);
  EXPECT_EQ(run.Wait(), 130);

  ExpectRefused(command + "1 --lr 0.5", "holds an unfinished run");
  Graph interrupted = Load(Path("a.ctg"));
  const std::string epochs = std::to_string(Trainer(interrupted).epochs_done() + 1);
  EXPECT_THAT(Printed(command + epochs), HasSubstr("going on from step"));
  Printed("train m.ctg -i data.npz --batch 2 --out b.ctg --epochs " + epochs);
  EXPECT_TRUE(Read(Path("a.ctg")) == Read(Path("b.ctg")));
}

TEST_F(TrainCommandTest, ProcessesThatCannotReachEachOtherDoNotEachTrainAlone) {
  const auto status = [&](const std::string& environment, const std::string& flags = "") {
    return Background("cd " + folder().string() + " && exec env " + environment + " " +
                      std::filesystem::absolute("cli/cotangent").string() +
                      " train m.ctg -i data.npz --quiet --out a.ctg >log 2>&1" + flags)
        .Wait();
  };
  for (const char* launcher : {"SLURM_NTASKS=2", "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_NTASKS=2",
                               "PMI_SIZE=4 PMI_RANK=1"}) {
    EXPECT_EQ(status(launcher), 2) << launcher;
    EXPECT_THAT(Read(Path("log")), HasSubstr("each would train alone"));
  }
  EXPECT_FALSE(exists(Path("a.ctg")));
  EXPECT_EQ(status("SLURM_JOB_ID=7 SLURM_NTASKS=2 SLURM_PROCID=0"), 0);
  EXPECT_EQ(status("PMI_SIZE=4", " --alone"), 0);
}

TEST_F(TrainCommandTest, GivesAnOnnxModelALossAndExportsItAgain) {
  Graph graph = Classifier({.noisy = true});
  SaveOnnx(graph, Path("bare.onnx"),
           {.outputs = {Softmax(graph.Get("logits")).Rename("probabilities")}});
  ExpectRefused("train bare.onnx -i data.npz --out t.ctg", "--add-loss");
  const std::string flags =
      " -i data.npz --add-loss cross-entropy --label labels --lr 0.05 --epochs 8 --validate "
      "data.npz --out t.onnx";
  EXPECT_THAT(Printed("train bare.onnx" + flags), HasSubstr("wrote t.onnx and t.onnx.ctg"));
  EXPECT_THAT(Printed("train t.onnx.ctg --history h.csv --tensorboard logs" + flags),
              ContainsRegex("epoch 16/16.*validation_accuracy (0.9|1)"));
  EXPECT_THAT(Read(Path("h.csv")), HasSubstr("\n1,4,"));
  EXPECT_FALSE(is_empty(Path("logs")));

  const Graph exported = Load(Path("t.onnx"));
  EXPECT_FALSE(exported.Has("labels"));
  EXPECT_THAT(exported.Summary(), testing::Not(HasSubstr("select(")));
  ClassificationEvaluation classes;
  EXPECT_GT(Evaluate(exported, ArrayData(Examples(100)),
                     {.metrics = {{classes, "probabilities", "labels"}}})
                .at("accuracy"),
            0.9);
}

TEST_F(TrainCommandTest, EachStandardLossFitsALine) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 1});
  Sigmoid(x * graph.Variable("w", NDArray::Zeros({1})));
  Save(graph, Path("line.ctg"));
  Write("x.csv", "x\n-1\n2\n");
  SaveNpy(Array("[0.26894142, 0.88079708]"), Path("y.npy"));
  for (const std::string loss : {"mse", "mae", "huber", "binary-cross-entropy"}) {
    EXPECT_EQ(Printed("train line.ctg -i x=x.csv -i label=y.npy --lr 0.1 --cosine 300 --epochs 300 "
                      "--quiet --out t.ctg --add-loss " +
                      loss),
              "wrote t.ctg\n");
    EXPECT_NEAR(Load(Path("t.ctg")).Get("w").value().Item(), 1, 1e-2) << loss;
  }
  Write("y.csv", "1\n-1\n");
  ExpectRefused(
      "train line.ctg -i x=x.csv -i label=y.csv --add-loss binary-cross-entropy --out t.ctg",
      "has the label -1");
}

TEST_F(TrainCommandTest, SoftCrossEntropyFitsProbabilities) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 2});
  Softmax(x * graph.Variable("w", NDArray::Zeros({2})));
  Save(graph, Path("soft.ctg"));
  Write("x.csv", "1,0\n");
  Write("y.csv", "0.75,0.25\n");
  Printed(
      "train soft.ctg -i x=x.csv -i label=y.csv --add-loss soft-cross-entropy --lr 0.1 --cosine "
      "300 "
      "--epochs 300 --out t.ctg");
  EXPECT_NEAR(Load(Path("t.ctg")).Get("w").value().At(0).Item(), std::log(3), 1e-3);
}

TEST_F(TrainCommandTest, FollowsASoftmaxsAxisAndFeedsFixedInputsWhole) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 3, 5});
  const SDVariable scale = graph.Placeholder("scale", DataType::kFloat32, {5});
  graph.Placeholder("unused", DataType::kFloat32, {"other"});
  Softmax(x * scale * graph.Variable("w", NDArray::Ones({})), 1);
  Save(graph, Path("pixels.ctg"));
  SaveNpz({{"x", NDArray::Ones({4, 3, 5})},
           {"scale", NDArray::Ones({5})},
           {"unused", NDArray::Ones({9})},
           {"label", NDArray::Zeros({4, 5})}},
          Path("data.npz"));
  EXPECT_THAT(Printed("train pixels.ctg -i data.npz --add-loss cross-entropy --out t.ctg"),
              HasSubstr("loss 1.0986"));
}

TEST_F(TrainCommandTest, AClosedPipeDoesNotCostTheModel) {
  Execute("/bin/sh", "-c '" + std::filesystem::absolute("cli/cotangent").string() +
                         " train m.ctg -i data.npz --epochs 3000 --out a.ctg | head -n 1'");
  Graph trained = Load(Path("a.ctg"));
  EXPECT_EQ(Trainer(trained).epochs_done(), 3000);
}

TEST_F(TrainCommandTest, SaysWhenItSkipsABatch) {
  const Feeds data = Examples(100);
  data.at("x").Set({7, 0}, NAN);
  SaveNpz(data, Path("data.npz"));
  const Outcome outcome = Command("train m.ctg -i data.npz --out a.ctg");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("Row 7 of \"x\" holds nan"));
  EXPECT_THAT(outcome.out, HasSubstr("1 skipped"));
}

TEST_F(TrainCommandTest, RefusesBadInputAndLeavesTheOldFile) {
  Write("a.ctg", "old");
  SaveNpy(NDArray::Zeros({99}), Path("short.npy"));
  SaveNpy(NDArray::Full({100}, 3), Path("three.npy"));
  const std::vector<std::pair<std::string, std::string>> rows = {
      {"--lr -1", "learning_rate must be finite and at least 0"},
      {"--lr nan", "learning_rate"},
      {"--updater lion", "no updater named \"lion\""},
      {"--momentum 0.5", "adam has no momentum"},
      {"--batch 0", "--batch"},
      {"--epochs -1", "--epochs"},
      {"--patience 2", "--validate"},
      {"-i labels=short.npy", R"("labels" has 99 and "x" has 100)"},
      {"-i labels=three.npy", "has the label 3, which is out of range"},
      {"--loss absent", "absent"},
      {"--freeze '*'", "no trainable variable"},
      {"--add-loss mse --label labels", "--label"},
      {"--history absent/h.csv", "absent/h.csv"},
  };
  for (const auto& [flags, cause] : rows)
    ExpectRefused("train m.ctg -i data.npz --out a.ctg " + flags, cause);
  ExpectRefused("train m.ctg --out a.ctg", "needs data");
  ExpectRefused("train m.ctg -i data.npz --out absent/a.ctg", "absent/a.ctg");
  ExpectRefused("train m.ctg -i data.npz --out a.npz", ".ctg or .onnx");
  EXPECT_EQ(Read(Path("a.ctg")), "old");
}

// Each epoch is one step, which takes w a quarter of the way to 1: to 1/4, 7/16, 37/64, 175/256.
class TrainOneWeightTest : public CommandFixture {
 protected:
  TrainOneWeightTest() {
    Graph graph;
    const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 1});
    (x * graph.Variable("w", NDArray::Zeros({1}))).Rename("y");
    Save(graph, Path("line.ctg"));
    Write("0.csv", "0\n");
    Write("1.csv", "1\n");
  }

  std::string Train(const std::string& flags) const {
    return Printed(
        "train line.ctg -i x=1.csv -i label=1.csv --add-loss mse --updater sgd --lr 0.125 "
        "--out t.ctg " +
        flags);
  }

  double WeightIn(std::string_view file) const { return Load(Path(file)).Get("w").value().Item(); }
};

TEST_F(TrainOneWeightTest, PatienceStopsTheRunAndKeepsTheBestEpoch) {
  const std::string printed =
      Train("--epochs 50 --validate x=1.csv --validate label=0.csv --patience 2");
  EXPECT_THAT(printed, HasSubstr("epoch  3/50"));
  EXPECT_THAT(printed, testing::Not(HasSubstr("epoch  4/50")));
  EXPECT_THAT(printed, HasSubstr("stopped early"));
  EXPECT_EQ(WeightIn("t.ctg"), 0.25);
}

TEST_F(TrainOneWeightTest, KeepLeavesTheLastCheckpointsUnderTheirNumbers) {
  Train("--epochs 4 --checkpoint-epochs 1 --keep 2");
  EXPECT_FALSE(exists(Path("t.checkpoint-1.ctg")));
  EXPECT_FALSE(exists(Path("t.checkpoint-2.ctg")));
  EXPECT_EQ(WeightIn("t.checkpoint-3.ctg"), 37.0 / 64);
  EXPECT_EQ(WeightIn("t.checkpoint-4.ctg"), 175.0 / 256);
  EXPECT_EQ(WeightIn("t.ctg"), 175.0 / 256);
}

}  // namespace
}  // namespace cotangent
