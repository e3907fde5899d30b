// The command's handling of files: feeds, weights, `convert`, `compare` and the page.

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/tests/cli/command_fixture.h"

namespace cotangent {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;
using testing::Not;

class FilesTest : public CommandFixture {
 protected:
  // For the rows [1, 2] and [1, 0], y = [12, 4].
  FilesTest() {
    const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 2});
    const SDVariable w = graph.Variable("body/w", NDArray::From<float>({2}, {3, 4}));
    const SDVariable b = graph.Variable("head/b", NDArray::Ones({}));
    (MatMul(x, w).Rename("body/h") * graph.Constant("scale", NDArray::Ones({})) + b).Rename("y");
    Save(graph, Path("model.ctg"));
    SaveArray(rows, Path("x.npy"));
  }

  std::vector<float> Y(const std::string& arguments) const {
    return Written("run " + arguments).at("y").ToVector<float>();
  }

  Graph graph;
  const NDArray rows = NDArray::From<double>({2, 2}, {1, 2, 1, 0});
};

TEST_F(FilesTest, EveryFormatFeedsAndCompares) {
  for (const std::string extension : {"npy", "npz", "safetensors", "pb", "bin", "txt", "tsv"}) {
    Printed("convert x.npy a." + extension);
    EXPECT_THAT(Y("model.ctg -i x=a." + extension), ElementsAre(12, 4)) << extension;
    EXPECT_THAT(Printed("compare x.npy a." + extension), HasSubstr("1 arrays, 0 differ"));
  }
  for (const std::string named : {"a.npz", "a.safetensors", "a.pb"}) {
    EXPECT_THAT(Y("model.ctg -i " + named), ElementsAre(12, 4)) << named;
  }
}

TEST_F(FilesTest, AKeyChoosesAnArrayOfAnotherName) {
  SaveArrays({{"in:0", rows}, {"labels", NDArray()}}, Path("a:b.safetensors"));
  EXPECT_THAT(Y("model.ctg -i x=a:b.safetensors:in:0"), ElementsAre(12, 4));
  ExpectRefused("run model.ctg -i x=a:b.safetensors:in --out out.npz",
                R"(no array named "in". It has ["in:0", "labels"])");
  ExpectRefused("check model.ctg -i a:b.safetensors", "Pair them with -i NAME=a:b.safetensors:KEY");
}

TEST_F(FilesTest, ATableTakesItsInputsTypeAndRank) {
  Graph echo;
  echo.Placeholder("ids", DataType::kInt64, {"n"});
  echo.Placeholder("images", DataType::kFloat32, {"batch", 1, 2, 2});
  Save(echo, Path("echo.ctg"));
  Write("ids.csv", "id\r\n9007199254740993\r\n2.0\r\n");
  Write("images.csv", "0,5;1;2;3\n");
  const NamedArrays fed =
      Written("run echo.ctg -i ids=ids.csv -i images=images.csv -o ids -o images");
  EXPECT_TRUE(Identical(fed.at("ids"), NDArray::From<int64_t>({2}, {9007199254740993, 2})));
  EXPECT_TRUE(Identical(fed.at("images"), NDArray::From<float>({1, 1, 2, 2}, {0.5, 1, 2, 3})));

  ExpectRefused("run echo.ctg -i ids=images.csv -o ids --out out.npz",
                R"(the feed for "ids": images.csv: line 1: column 1 has "0,5", which int64)");
  ExpectRefused("run echo.ctg -i images=ids.csv -o images --out out.npz", "its 2 by 1 table");
}

TEST_F(FilesTest, CompareFitsATableAndTakesAFolderOfAnyFormats) {
  SaveArrays({{"a", NDArray::Arange(3)}, {"b", rows}}, Path("all.safetensors"));
  create_directory(Path("folder"));
  Write("folder/a.csv", "0\n1\n2\n");
  Write("folder/README.txt", "Not an array.");
  SaveArray(rows, Path("folder/b.bin"));
  EXPECT_THAT(Printed("compare folder all.safetensors"), HasSubstr("2 arrays, 0 differ"));
  Write("folder/a.csv", "0\n1\n2.5\n");
  EXPECT_EQ(Command("compare all.safetensors folder").status, 1);
}

TEST_F(FilesTest, ConvertReadsTextAsFloat64OrAsTold) {
  Write("a.csv", "0.1,2\n");
  EXPECT_EQ(Printed("convert a.csv a.npy"), "a: float64[1, 2]\nwrote a.npy\n");
  EXPECT_THAT(LoadNpy(Path("a.npy")).ToVector<double>(), ElementsAre(0.1, 2));
  Printed("convert x.npy a.bin --dtype uint8");
  EXPECT_TRUE(Identical(LoadArray(Path("a.bin")), rows.Cast(DataType::kUInt8)));
}

TEST_F(FilesTest, ConvertExportsAModelOrItsGradients) {
  Printed("convert model.ctg model.onnx");
  EXPECT_THAT(Y("model.onnx -i x=x.npy"), ElementsAre(12, 4));
  for (const std::string name : {"slopes.onnx", "slopes.ctg"}) {
    Printed("convert model.onnx " + name + " --wrt body/w --wrt x -o y");
    const NamedArrays results = Written("run " + name + " -i x=x.npy");
    ASSERT_THAT(results, ElementsAre(Key("body/w.grad"), Key("x.grad"), Key("y")));
    EXPECT_THAT(results.at("body/w.grad").ToVector<float>(), ElementsAre(2, 2));
    EXPECT_THAT(results.at("x.grad").ToVector<float>(), ElementsAre(3, 4, 3, 4));
  }
}

TEST_F(FilesTest, WeightsGoOutOfAModelAndIntoOne) {
  Printed("convert model.ctg own.safetensors");
  ASSERT_THAT(LoadArrays(Path("own.safetensors")), ElementsAre(Key("body/w"), Key("head/b")));
  EXPECT_THAT(Y("model.ctg -i x=x.npy --weights own.safetensors"), ElementsAre(12, 4));

  SaveArrays({{"head/b", NDArray::Scalar(10.0)}}, Path("head.npz"));
  ExpectRefused("inspect model.ctg --weights head.npz", "1 missing: body/w");
  EXPECT_THAT(Printed("convert model.ctg tuned.ctg --weights head.npz --partial-weights"),
              HasSubstr("1 loaded, 1 missing, 0 unexpected"));
  EXPECT_THAT(Y("tuned.ctg -i x=x.npy"), ElementsAre(21, 13));
}

TEST_F(FilesTest, FreezingGoesInTheOrderOfItsFlags) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> cases = {
      {"--freeze 'body/*'", {"head/b"}},
      {"--freeze '*' --unfreeze body/w", {"body/w"}},
      {"--freeze '*' --unfreeze '*' --freeze head/b", {"body/w"}},
      {"--freeze head/b --freeze body/w --unfreeze scale", {"scale"}},
  };
  for (const auto& [flags, trainable] : cases) {
    std::vector<std::string> names;
    for (const auto& [name, gradient] : Written("grad " + flags + " model.ctg -i x=x.npy")) {
      names.push_back(name);
    }
    EXPECT_EQ(names, trainable) << flags;
  }
}

TEST_F(FilesTest, WhatIsFrozenIsSavedListedAndLeftUnchecked) {
  Printed("convert model.ctg frozen.ctg --freeze 'body/*'");
  EXPECT_THAT(Printed("inspect frozen.ctg"),
              testing::EndsWith("trainable weights: 1, with 1 elements\n  head/b  float32[]\n\n"
                                "frozen weights: 1, with 2 elements\n  body/w  float32[2]\n"));

  // The gradient for this weight is infinite.
  (graph.Get("y") + Sqrt(graph.Variable("edge", NDArray::Zeros({})))).Rename("z");
  Save(graph, Path("model.ctg"));
  EXPECT_EQ(Command("check model.ctg").status, 1);
  Printed("check model.ctg --freeze edge");
}

TEST_F(FilesTest, ThePageHoldsTheGraphAndNoNameCanLeaveItsScript) {
  const std::string name = "</script><!--&/* script */\xFF";
  const SDVariable y = graph.Get("y");
  Cond(
      Sum(y) > 0, [&] { return std::vector{Exp(y).Rename(name)}; }, [&] { return std::vector{y}; });
  Save(graph, Path("<b>.ctg"));
  Printed("inspect '<b>.ctg' --freeze head/b --html page.html");

  const std::string page = Read(Path("page.html"));
  for (const char* absent : {"<!--", "<b>", "://", " src=", " href="}) {
    EXPECT_THAT(page, Not(HasSubstr(absent)));
  }
  EXPECT_THAT(page, HasSubstr("function main()"));
  const size_t begin = page.find('>', page.find("application/json")) + 1;
  const json drawn = json::parse(page.substr(begin, page.find('<', begin) - begin));
  const json& values = drawn.at("values");
  EXPECT_EQ(drawn.at("title"), "<b>.ctg");
  EXPECT_EQ(values.at(y.id()).at("type"), "float32[batch]");
  EXPECT_EQ(values.at(graph.Get("head/b").id()).at("trainable"), false);
  const json& inner = drawn.at("root").at("nodes").back().at("regions").at(0).at("nodes").at(0);
  EXPECT_EQ(inner.at("inputs"), json::array({y.id()}));
  EXPECT_EQ(values.at(inner.at("outputs").at(0).get<int>()).at("name"),
            "</script><!--&/* script */\uFFFD");
}

TEST_F(FilesTest, BadRequestsChangeNoFile) {
  Printed("convert model.ctg own.npz");
  const std::string model = Read(Path("model.ctg"));
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"convert model.ctg out.npy", "a model is written as .ctg, .onnx or .c"},
      {"convert x.npy out.onnx", "looks like a NumPy array"},
      {"convert x.npy out.xyz", "its extension must name a format"},
      {"convert own.npz out.npy", "a file for 2 arrays"},
      {"convert own.npz out.npz --dtype float16", "own.npz:KEY"},
      {"convert x.npy out.npy --dtype bool", "bool cannot hold element 1"},
      {"convert x.npy out.npy --dtype real", "real"},
      {"convert x.npy out.npy --freeze w", "are for a model"},
      {"convert model.ctg out.ctg --dtype int32", "is narrowed to float16, bfloat16, int8 or int4"},
      {"convert absent out.npy", "absent: cannot open it"},
      {"inspect model.ctg --html ./model.ctg", "would replace the model"},
      {"inspect model.ctg --freeze 'tail/*'", "no name in the graph fits"},
      {"inspect model.ctg --freeze '*/h'", "no weight that can be trained fits"},
      {"inspect model.ctg --unfreeze x", "holds no array"},
      {"inspect model.ctg --partial-weights", "requires --weights"},
      {"run model.ctg -i x=model.ctg --out out.npz", "but an array file is needed"},
      {"run model.ctg -i x=x.npy --out out.npy", "ends in .npz"},
  };
  for (const auto& [arguments, cause] : cases) ExpectRefused(arguments, cause);
  EXPECT_EQ(Read(Path("model.ctg")), model);
  for (const auto& entry : std::filesystem::directory_iterator(folder())) {
    EXPECT_NE(entry.path().stem(), "out");
  }
}

}  // namespace
}  // namespace cotangent
