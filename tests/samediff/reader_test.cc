// Variables and their arrays, how ops are recognised, and the files that are refused.

#include <gtest/gtest.h>

#include "cotangent/core/compare.h"
#include "cotangent/executors/session.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/tests/samediff/graph_file.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent::samediff {
namespace {

class SameDiffReaderTest : public FileFixture {
 protected:
  NDArray Run(const std::string& y, const Feeds& feeds = {}) const {
    return Session(file.Load()).Run(feeds, {y}).at(y);
  }

  // A little of everything that a file can hold.
  void AddModel() {
    file.Placeholder("x", Shape{-1, 2});
    file.Weight("w", Numbers("[[1, 2], [3, 4]]"));
    const Names last = file.While(
        1, {"x"},
        [&](const Names& state) {
          const std::string sum = file.Add({.op = "ReduceSame:0", .inputs = state, .axes = {0, 1}});
          return file.Add({.op = "ScalarBool:2",
                           .inputs = {sum},
                           .types = {DataType::kBool},
                           .scalar = Numbers("50")});
        },
        [&](const Names& state) {
          return Names{file.Add(
              {.op = "matmul", .inputs = {state[0], file.Enter("w", 1)}, .integers = {0, 1, 0}})};
        });
    file.losses = {file.Add({"reshape", {last[0]}, {"y"}, {}, {-1}})};
    file.training_config = R"({"updater": {"@class": "Nesterovs"}, "iterationCount": 3})";
    file.updater_state["w"]["V"] = Numbers("[[1, 2, 3, 4]]");
  }

  GraphFile file;
};

TEST_F(SameDiffReaderTest, AGraphIsToldByContentAndKeepsItsNamesAndKinds) {
  AddModel();
  file.Constant(Numbers("1"), "one");
  for (const char* name : {"model.fb", "model.zip", "checkpoint.bin", "model.onnx"}) {
    const Graph graph = Load(Write(name, file.Bytes()));
    EXPECT_EQ(graph.Get("x").kind(), VariableKind::kPlaceholder);
    EXPECT_EQ(graph.Get("one").kind(), VariableKind::kConstant);
    ASSERT_EQ(graph.TrainableVariables().size(), 1);
    EXPECT_EQ(graph.TrainableVariables()[0].name(), "w");
    ASSERT_EQ(graph.Losses().size(), 1);
    EXPECT_EQ(graph.Losses()[0].name(), "y");
    const NamedArrays outputs = Session(graph).Run({{"x", Numbers("[[1, 1]]")}});
    EXPECT_EQ(outputs.size(), 1);
    EXPECT_TRUE(Identical(outputs.at("y"), Numbers("[17, 37]")));
  }
}

TEST_F(SameDiffReaderTest, ArraysKeepTheirTypesInEitherByteOrderAndLayout) {
  for (const bool big_endian : {false, true}) {
    for (const DataType dtype : kArithmeticDataTypes) {
      const NDArray array = Numbers("[[1, 0, 3], [4, 5, 100]]", dtype);
      file = {.big_endian = big_endian};
      file.Weight("c", array);
      file.Weight("f", array.Dup(Order::kF));
      file.Constant(NDArray::Zeros({0, 3}, dtype), "empty");
      const Graph graph = file.Load();
      EXPECT_TRUE(Identical(graph.Get("c").value(), array)) << dtype;
      EXPECT_TRUE(Identical(graph.Get("f").value(), array)) << dtype;
      EXPECT_TRUE(Identical(graph.Get("empty").value(), NDArray::Zeros({0, 3}, dtype))) << dtype;
      EXPECT_EQ(graph.Get("c").trainable(), IsFloat(dtype));
    }
  }
}

TEST_F(SameDiffReaderTest, APlaceholderWithNoShapeGetsTheRankThatItsUseImplies) {
  const std::string hidden = file.Add({"tanh", {file.Placeholder("x", std::nullopt)}});
  const std::string y = file.Add({"matmul", {hidden, file.Weight("w", Numbers("[[1], [2]]"))}});
  file.Add({"squaredsubtract", {y, file.Placeholder("label", Shape{})}});
  file.Add({"multiply", {y, file.Placeholder("scale", Shape{})}});
  file.Find(file.Placeholder("example", std::nullopt)).array = Numbers("[[[1]]]");
  const Graph graph = file.Load();
  EXPECT_EQ(graph.Get("x").rank(), 2);
  EXPECT_EQ(graph.Get("label").rank(), 2);
  EXPECT_EQ(graph.Get("scale").rank(), 0);
  EXPECT_EQ(graph.Get("example").rank(), 3);
}

TEST_F(SameDiffReaderTest, ArithmeticOnShapesKeepsSizesKnown) {
  file.Placeholder("x", Shape{-1, 2, 3});
  const std::string shape = file.Add({"shape_of", {"x"}, {}, {DataType::kInt64}});
  file.Add({"unstack", {shape}, {"n", "h", "w"}, {}, {0}});
  const std::string flat = file.Add({"stack", {"n", file.Add({"multiply", {"h", "w"}})}});
  file.Add({"reshape", {"x", flat}, {"y"}});
  const Graph graph = file.Load();
  EXPECT_EQ(graph.Get("y").shape(), (Dims{graph.Get("x").dim(0), 6}));
}

TEST_F(SameDiffReaderTest, DifferencesAndQuotientsOfSizesStayKnown) {
  file.Placeholder("x", Shape{-1});
  const std::string n = file.Add({"shape_of", {"x"}, {}, {DataType::kInt64}});
  const std::string half =
      file.Add({"floordiv", {n, file.Constant(Numbers("2", DataType::kInt64))}});
  const std::string rest = file.Add({"subtract", {n, half}});
  file.Add({"fill", {rest, file.Constant(Numbers("7"))}, {"y"}, {DataType::kFloat64}});
  const Graph graph = file.Load();
  const Dim size = graph.Get("x").dim(0);
  EXPECT_EQ(graph.Get("y").shape(), (Dims{size - (size / 2)}));
  EXPECT_TRUE(Identical(Run("y", {{"x", Numbers("[1, 2, 3]")}}), Numbers("[7, 7]")));
}

TEST_F(SameDiffReaderTest, AnOpIsKnownByItsHashWhenItsNameIsNot) {
  file.Constant(Numbers("2"), "a");
  const std::string y =
      file.Add({.op = "plus", .inputs = {"a", "a"}, .hash = -5176033361941572836});
  EXPECT_EQ(Run(y).Item(), 4);
}

TEST_F(SameDiffReaderTest, AComparisonIsKnownUnderItsEarlierNumber) {
  const std::string y = file.Add({.op = "ScalarBool:5",
                                  .inputs = {file.Constant(Numbers("[1, 2, 3]"))},
                                  .types = {DataType::kBool},
                                  .scalar = Numbers("2"),
                                  .java_name = "lessthanorequal_scalar"});
  EXPECT_TRUE(Identical(Run(y), Numbers("[1, 1, 0]", DataType::kBool)));
}

TEST_F(SameDiffReaderTest, AssertionsFailWhenTheyRun) {
  file.Placeholder("x", Shape{1});
  file.Add({"check_numerics", {"x"}, {"finite"}});
  const std::string positive = file.Add({"TransformBool:6", {"x"}, {}, {DataType::kBool}});
  file.Add({"Assert", {positive}, {"positive"}});
  EXPECT_REFUSED(Run("finite", {{"x", Numbers("[nan]")}}), kOutOfRange, "NaN or infinity");
  EXPECT_REFUSED(Run("positive", {{"x", Numbers("[-1]")}}), kOutOfRange, "does not hold");
}

TEST_F(SameDiffReaderTest, OneErrorListsEveryUnsupportedOpWithItsCount) {
  file.Placeholder("x", Shape{2});
  for (const char* op : {"skipgram", "tanh", "invoke", "skipgram"}) file.Add({op, {"x"}});
  file.Add({.op = "Random:5", .inputs = {"x"}, .java_name = "choice"});
  EXPECT_REFUSED(file.Load(), kUnsupported, "choice [Random:5] (1), invoke (1), skipgram (2).");
}

TEST_F(SameDiffReaderTest, AnErrorInANodeNamesIt) {
  file.Weight("w", Numbers("[[1, 2]]"));
  file.Add({"matmul", {"w", "w"}, {"dense"}});
  EXPECT_REFUSED(file.Load(), kShapeMismatch, R"(SameDiff's matmul "dense": )");
  file.nodes[0].inputs = {"w"};
  EXPECT_REFUSED(file.Load(), kCorruptData, "it needs input 1");
  file.nodes[0].inputs = {"w", "lost"};
  EXPECT_REFUSED(file.Load(), kCorruptData, "does not exist");
}

TEST_F(SameDiffReaderTest, VariablesThatContradictTheGraphAreRefused) {
  AddModel();
  const GraphFile sound = file;
  file.Find("w").array.reset();
  EXPECT_REFUSED(file.Load(), kCorruptData, "its array is missing");
  file = sound;
  file.Weight("w", Numbers("1"));
  EXPECT_REFUSED(file.Load(), kCorruptData, R"(two variables are named "w")");
  file = sound;
  file.nodes.pop_back();
  EXPECT_REFUSED(file.Load(), kCorruptData, R"(no op computes "y")");
}

TEST_F(SameDiffReaderTest, APlaceholderHasUpTo32Axes) {
  file.Placeholder("x", Shape(32, 1));
  EXPECT_EQ(file.Load().Get("x").rank(), 32);
  file.Placeholder("y", Shape(33, 1));
  EXPECT_REFUSED(file.Load(), kLimitExceeded, "32 axes, and not 33");
}

TEST_F(SameDiffReaderTest, OtherGenerationsOfTheFormatAreNamed) {
  EXPECT_REFUSED(Load(Write("old.fb", GraphOf2018())), kUnsupported, "the schema of 2018");
  AddModel();
  const std::string header = "SDNB" + std::string(3, '\0') + '\1' + std::string(24, '\0');
  EXPECT_REFUSED(Load(Write("model.fb", header + file.Bytes())), kUnsupported, ".sdnb");
  SaveNpz({{"model", Numbers("1")}}, Path("archive.fb"));
  EXPECT_REFUSED(Load(Path("archive.fb")), kUnsupported, ".sdz");
}

TEST_F(SameDiffReaderTest, AFileThatIsCutOffIsRefused) {
  AddModel();
  const std::string bytes = file.Bytes();
  // The last few bytes are padding.
  for (size_t size = 9; size + 8 < bytes.size(); ++size) {
    ASSERT_TRUE(Refuses([&] { Deserialize(bytes.substr(0, size)); }, ErrorCode::kCorruptData,
                        "cut off or damaged"))
        << size << " of " << bytes.size();
  }
}

// The format has no checksum, so some damage gives another graph.
TEST_F(SameDiffReaderTest, AFileWithADamagedByteLoadsOrIsRefused) {
  AddModel();
  const std::string bytes = file.Bytes();
  size_t refused = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    for (const int flipped : {0x01, 0x04, 0xFF}) {
      std::string damaged = bytes;
      damaged[i] ^= flipped;
      try {
        Deserialize(damaged);
      } catch (const Error& error) {
        EXPECT_NE(error.code(), ErrorCode::kInternal) << error.what();
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, bytes.size());
}

}  // namespace
}  // namespace cotangent::samediff
