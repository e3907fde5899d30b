// One ordinary table of features and labels trains a model, and gets its predictions.

#include <string>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/tests/cli/command_fixture.h"

namespace cotangent {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kFit = " --lr 0.1 --epochs 150 --quiet ";
constexpr const char* kColumns = " -i x=pets.csv:size..purr -i label=pets.csv:kind ";

class TablesTest : public CommandFixture {
 protected:
  TablesTest() {
    Graph graph;
    Softmax(Scores(graph, 3)).Rename("p");
    Save(graph, Path("m.ctg"));
    Write("pets.csv",
          ",born,size,purr,kind,note\n"
          "4,2021-03-01,2,-1,dog,\"big, loud\"\n"
          "0,2020-07-15,-1,2,cat,\n"
          "3,2022-01-09,-1.5,-1,=fish,wet\n"
          "1,2019-11-30,1.5,-0.5,dog,\n");
  }

  static SDVariable Scores(Graph& graph, int64_t width) {
    return MatMul(graph.Placeholder("x", DataType::kFloat32, {"batch", 2}),
                  graph.Variable("w", NDArray::Zeros({2, width})));
  }

  void Train(const std::string& flags = std::string(kColumns) + "--out t.ctg") const {
    Printed("train m.ctg --add-loss cross-entropy" + std::string(kFit) + flags);
  }

  std::vector<std::string> Predicted(const std::string& arguments,
                                     const std::string& column = "kind") const {
    Printed("run " + arguments + " --out out.csv");
    return LoadTable(Path("out.csv"), {.columns = column, .dtype = DataType::kString}).ToStrings();
  }

  const std::vector<std::string> kinds = {"dog", "cat", "=fish", "dog"};
};

TEST_F(TablesTest, TrainsAndPredictsClassesByName) {
  Train();
  EXPECT_EQ(Predicted("t.ctg -i pets.csv"), kinds);
  EXPECT_THAT(Read(Path("out.csv")), StartsWith("kind,p[=fish],p[cat],p[dog]\ndog,"));
  EXPECT_THAT(Read(Path("out.csv")), HasSubstr("\n\"'=fish\","));
  EXPECT_TRUE(Identical(LoadTable(Path("out.csv"), {.columns = "2..4"}),
                        Written("run t.ctg -i x=pets.csv").at("p")));

  Printed("grad t.ctg -i pets.csv --wrt x --out slopes.tsv");
  EXPECT_THAT(Read(Path("slopes.tsv")), StartsWith("x[size]\tx[purr]\n"));
}

TEST_F(TablesTest, ColumnsAreMatchedByNameInAnyOrder) {
  Train();
  Write("new.csv", "PURR;kind;id;size\n2;;7;-1\n-1;;8;2\n;;9;1\n");
  for (const std::string feed : {"new.csv", "x=new.csv", "x=new.csv:purr,size"}) {
    EXPECT_THAT(Predicted("t.ctg -i " + feed), ElementsAre("cat", "dog", "")) << feed;
  }
  Write("bare.csv", "-1,2\n");
  EXPECT_THAT(Predicted("t.ctg -i x=bare.csv"), ElementsAre("cat"));

  Write("renamed.csv", "purr,mass\n2,-1\n");
  ExpectRefused("run t.ctg -i x=renamed.csv --out o.csv", R"(it lacks the columns ["size"])");
  EXPECT_THAT(Predicted("t.ctg -i x=renamed.csv:purr..mass"), ElementsAre("cat"));
}

TEST_F(TablesTest, NamesSurviveOnnxAndFurtherTraining) {
  Train(std::string(kColumns) + "--out t.onnx");
  Write("more.csv", "kind,purr,size\ndog,-1,2\n");
  EXPECT_THAT(Predicted("t.onnx -i more.csv"), ElementsAre("dog"));
  Printed("train t.onnx --add-loss cross-entropy -i x=more.csv -i label=more.csv:kind --out u.ctg");
  EXPECT_EQ(Predicted("u.ctg -i pets.csv"), kinds);
  Printed("train t.onnx.ctg -i more.csv --out v.ctg");
  EXPECT_EQ(Predicted("v.ctg -i pets.csv"), kinds);
}

TEST_F(TablesTest, TheInputThatNoColumnIsNamedForTakesTheRest) {
  Write("plain.csv", "x,kind,y\n2,dog,-1\n-1,cat,2\n");
  Train("--label kind -i plain.csv --out t.ctg");
  EXPECT_THAT(Predicted("t.ctg -i plain.csv"), ElementsAre("dog", "cat"));
  ExpectRefused("train m.ctg --add-loss cross-entropy -i plain.csv --out u.ctg",
                "-i NAME=plain.csv:a,b");
}

TEST_F(TablesTest, ValidationUsesTheTrainingFilesClasses) {
  const std::string train =
      "train m.ctg --add-loss cross-entropy --lr 0.1 --epochs 50 --history h.csv --out t.ctg" +
      std::string(kColumns) + "--validate held.csv";
  Write("held.csv", "kind,purr,size\ndog,-1,2\n");
  Printed(train);
  EXPECT_EQ(LoadTable(Path("h.csv"), {.columns = "validation_accuracy"}).Get({-1, 0}), 1);
  Write("held.csv", "kind,purr,size\ndog,-1,2\nDog,-1,2\n");
  ExpectRefused(train, R"(line 3: column 1 ("kind") has "Dog", which is not among the classes)");
}

TEST_F(TablesTest, TextLabelsServeBinaryAndOneHotLosses) {
  Write("two.csv", "a,b,spam\n1,0,yes\n-1,0,no\n0.1,0,yes\n");
  for (const std::string model : {"logit", "sigmoid", "one_hot"}) {
    Graph graph;
    const SDVariable scores = Scores(graph, model == "one_hot" ? 2 : 1);
    (model == "sigmoid" ? Sigmoid(scores) : scores).Rename("y");
    Save(graph, Path(model + ".ctg"));
    Printed("train " + model +
            ".ctg -i x=two.csv:a,b -i label=two.csv:spam --lr 0.1 --epochs 5 --out " + model +
            ".onnx --add-loss " + (model == "one_hot" ? "soft" : "binary") + "-cross-entropy");
    EXPECT_THAT(Predicted(model + ".onnx -i two.csv", "spam"), ElementsAre("yes", "no", "yes"))
        << model;
  }
}

TEST_F(TablesTest, TrainingNamesAFaultyCellBeforeItStarts) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1,2,cat\n3,,dog\nNA,1,dog\n",
       R"(line 3: column 2 ("b") is empty, and training cannot use)"},
      {"1,2,cat\nNaN,1,dog\n", R"(line 3: column 1 ("a") has "NaN", and training cannot use)"},
      {"1,2,cat\n,,\n3,4,dog\n", R"(line 3: column 1 ("a") is empty)"},
      {"1,2,cat\n3,4,NA\n", R"(line 3: column 3 ("kind") has "NA", so its label is missing)"},
      {"1,2,0\n3,4,ND\n5,6,1\n", R"(line 3: column 3 ("kind") has "ND", which is not a number)"},
      {"1,1,a\n1,1,a\n1,1,b\n1,1,b\n1,1,B\n1,1,c\n1,1,c\n",
       R"(rarest new one is "B", first on line 6)"},
  };
  for (const auto& [rows, cause] : cases) {
    Write("bad.csv", "a,b,kind\n" + rows);
    ExpectRefused(
        "train m.ctg --add-loss cross-entropy -i x=bad.csv:a,b -i label=bad.csv:kind --out t.ctg",
        cause);
    EXPECT_FALSE(exists(Path("t.ctg")));
  }
}

TEST_F(TablesTest, AModelThatLooksForNanTrainsOnMissingCells) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 1});
  (Select(IsNan(x), 1, x) * graph.Variable("w", NDArray::Zeros({1}))).Rename("y");
  Save(graph, Path("fills.ctg"));
  Write("gaps.csv", "x,label\n,3\n2,6\n");
  Printed("train fills.ctg --add-loss mse -i gaps.csv --out t.ctg" + std::string(kFit));
  EXPECT_NEAR(Load(Path("t.ctg")).Get("w").value().Item(), 3, 1e-2);
}

TEST_F(TablesTest, EveryCommandTakesTheWordOnADoubtfulHeader) {
  Write("d.csv", "0,1\n5,7\n3,9\n");
  SaveNpy(NDArray::From<float>({2, 2}, {5, 7, 3, 9}), Path("d.npy"));
  for (const std::string command :
       {"run m.ctg -i x=d.csv --out o.npz", "grad m.ctg -i x=d.csv --out o.npz",
        "check m.ctg -i x=d.csv --loss x", "bench m.ctg -i x=d.csv --runs 1", "convert d.csv o.npy",
        "compare d.csv d.npy"}) {
    ExpectRefused(command, "--header or --no-header");
    Printed(command + " --header");
  }
  EXPECT_EQ(Written("run m.ctg -i x=d.csv --no-header").at("p").dim(0), 3);
  Printed("convert d.csv:1,0 o.npy");
  EXPECT_THAT(LoadNpy(Path("o.npy")).ToVector<double>(), ElementsAre(7, 5, 9, 3));
}

TEST_F(TablesTest, WhatCannotBeATableIsRefused) {
  ExpectRefused("run m.ctg -i x=pets.csv:size..purr -o p -o w --out o.csv", "equally many rows");
  ExpectRefused("run m.ctg -i x=pets.csv --out o.csv", R"(column 2 ("born") has "2021-03-01")");
  ExpectRefused("run m.ctg -i x=pets.csv:size --out o.csv", "but 1 column is given");
  EXPECT_FALSE(exists(Path("o.csv")));
}

}  // namespace
}  // namespace cotangent
