// The examples, run as a user runs them.

#include <string>

#include "cotangent/cotangent.h"
#include "cotangent/examples/dataset.h"
#include "cotangent/tests/cli/program_fixture.h"
#include "cotangent/tests/codegen/toolchain.h"
#include "gmock/gmock.h"

namespace ct = cotangent;

namespace examples {
namespace {

using testing::HasSubstr;
using ProgramsTest = cotangent::ProgramFixture;

TEST_F(ProgramsTest, QuickstartPasses) { EXPECT_EQ(Execute("examples/quickstart", "").status, 0); }

TEST_F(ProgramsTest, ClassifyLearnsTheDigitsAndSavesItsModel) {
  copy(std::filesystem::canonical("examples/data/digits.csv.gz"), Path("digits.gz"));
  const Outcome outcome = Execute("examples/classify", "--digits digits.gz --epochs 5");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  ASSERT_THAT(outcome.out, testing::ContainsRegex("classify.ctg\ntest accuracy: [01].[0-9]{4}\n$"));
  EXPECT_GE(std::stod(outcome.out.substr(outcome.out.rfind(' '))), 0.95);
  EXPECT_TRUE(exists(Path("classify.ctg")));
}

TEST_F(ProgramsTest, FineTuneTeachesADigitClassifierParity) {
  copy(std::filesystem::canonical("examples/data/digits.csv.gz"), Path("digits.gz"));
  ASSERT_EQ(Execute("examples/classify", "--digits digits.gz --epochs 3").status, 0);
  const ct::Graph original = ct::Load(Path("classify.ctg"));
  SaveOnnx(original, Path("digits.onnx"), {.outputs = {original.Get("logits")}});
  const Dataset data = ReadDigitsCsv(Path("digits.gz"));
  const auto parity = [](const ct::SDVariable& digit) { return Mod(digit, 2); };
  ct::SaveArrays({{"inputs", data.train.images}, {"labels", Eager(parity, data.train.labels)}},
                 Path("parity.npz"));

  const Outcome outcome = Execute("examples/fine_tune", "digits.onnx parity.npz parity.onnx");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const ct::Graph tuned = ct::Load(Path("parity.onnx"));
  EXPECT_FALSE(tuned.Has("dense2/weights"));
  EXPECT_TRUE(
      Identical(tuned.Get("dense1/weights").value(), original.Get("dense1/weights").value()));
  const ct::NDArray answers =
      ct::Session(tuned).Eval({{"images", data.test.images}}, ArgMax(tuned.Outputs()[0], 1));
  const auto wrong = FindDifference(answers, Eager(parity, data.test.labels));
  EXPECT_LT(wrong ? wrong->count : 0, answers.size() / 10);

  EXPECT_THAT(Execute("examples/fine_tune", "digits.onnx digits.gz out.onnx").err,
              HasSubstr("digits.gz"));
}

TEST_F(ProgramsTest, GenerateContinuesATextFromItsCache) {
  // The model answers with the sum of all tokens so far, modulo 7.
  ct::Graph graph;
  const ct::SDVariable tokens = graph.Placeholder("input_ids", ct::DataType::kInt64, {1, "new"});
  const ct::SDVariable past = graph.Placeholder("past.0", ct::DataType::kInt64, {1, "cached"});
  const ct::SDVariable present = ct::Concat({past, tokens}, 1).Rename("present.0");
  graph.SetOutputs(
      {OneHot(Mod(Sum(present, 1, {.keep_dims = true}), 7), 7).Rename("logits"), present});
  SaveOnnx(graph, Path("model.onnx"));
  Write("tokenizer.json", R"({"pre_tokenizer": {"type": "ByteLevel"},
      "added_tokens": [{"id": 0, "content": "<end>"}],
      "model": {"vocab": {"a": 1, "b": 2, "Ġ": 3, "Ġa": 4, "Ċ": 5, "ab": 6},
                "merges": ["Ġ a", ["a", "b"]]}})");

  // The prompt is 6, 4 and 2.
  EXPECT_EQ(Execute("examples/generate", "model.onnx tokenizer.json 'ab ab' 4").out,
            "ab ab\n ab\n\n");
  EXPECT_EQ(Execute("examples/generate", "model.onnx tokenizer.json 'ab<end>a'").out, "ab<end>a\n");
  EXPECT_THAT(Execute("examples/generate", "model.onnx none.json a").err, HasSubstr("none.json"));
}

// The number that follows those words.
double After(const std::string& text, const std::string& words) {
  return std::stod(text.substr(text.rfind(words) + words.size()));
}

TEST_F(ProgramsTest, CharTransformerLearnsARhymeAndGoesOnFromItsFile) {
  std::string text;
  for (int verse = 0; verse < 200; ++verse)
    text += "the cat sat on the mat, a dog dug in a deep bog. ";
  Write("rhyme.txt", text);
  ASSERT_EQ(Execute("examples/char_transformer", "rhyme.txt 1").status, 0);
  const Outcome outcome = Execute("examples/char_transformer", "rhyme.txt 4");
  EXPECT_THAT(outcome.out, testing::StartsWith("epoch 2/4"));
  EXPECT_THAT(outcome.out, HasSubstr(text.substr(0, 98)));
  EXPECT_LT(After(outcome.out, "validation loss: "), 0.2);
  EXPECT_THAT(Execute("examples/char_transformer", "absent.txt").err, HasSubstr("absent.txt"));
}

TEST_F(ProgramsTest, PhysicsInformedSolvesTheHeatEquation) {
  EXPECT_LT(After(Execute("examples/physics_informed", "").out, "largest error: "), 2e-3);
}

TEST_F(ProgramsTest, NewtonConvergesOnTheNetAndNearlyOnTheArm) {
  const std::string out = Execute("examples/newton", "").out;
  for (const std::string& solver : {out.substr(0, out.find("stretching")), out}) {
    EXPECT_LT(After(solver, "residual "), 1e-12);
    EXPECT_LT(After(solver, "iteration "), 9);
  }
  EXPECT_LT(After(out, "misses by "), 0.01);
  EXPECT_NEAR(After(out, "short by "), 0.8, 0.01);
}

TEST_F(ProgramsTest, TheExportedControllerBalancesThePole) {
  EXPECT_LT(After(Execute("examples/control/controller", "").out, "ten seconds: "), 0.01);
  copy(std::filesystem::canonical("examples/control/firmware.c"), Path("firmware.c"));
  const std::string commands = "cd " + folder().string() + " && " + ct::TestToolchain().compiler +
                               " firmware.c controller.c -lm && ./a.out";
  EXPECT_EQ(std::system(commands.c_str()), 0);  // NOLINT
}

TEST_F(ProgramsTest, ClassifyRefusesBadInput) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--epochs 0", "--epochs"},
      {"--epoks 1", "--epoks"},
      {"--data absent", "absent"},
      {"--data .", "train-images-idx3-ubyte"},
      {"--digits absent.csv", "absent.csv: No such file"},
      {"--model absent/model.ctg", "there is no folder"},
  };
  for (const auto& [arguments, cause] : cases) {
    const Outcome outcome = Execute("examples/classify", arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace examples
