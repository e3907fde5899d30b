// No output of a command replaces an input or another output.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "cotangent/cotangent.h"
#include "cotangent/tests/cli/command_fixture.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

class OverwriteTest : public CommandFixture {
 protected:
  OverwriteTest() {
    Graph graph;
    const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 1});
    graph.SetLosses({Mean(x * graph.Variable("w", NDArray::Ones({512}))).Rename("loss")});
    Save(graph, Path("m.ctg"));
    SaveOnnx(graph, Path("split.onnx"), {.max_inline_bytes = 0});
    SaveArrays(GetWeights(graph), Path("w.npz"));
    SaveNpz({{"x", NDArray::Ones({2, 1})}, {"y", NDArray::Ones({2})}}, Path("d.npz"));
    Write("t.csv", "a,b\n1,2\n");
  }

  std::map<fs::path, std::string> Files() const {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder())) {
      files[entry] = entry.is_regular_file() ? Read(entry) : "";
    }
    files.erase(Path("stdout"));
    files.erase(Path("stderr"));
    return files;
  }

  void ExpectAllRefused(const std::vector<std::string>& commands) const {
    const auto before = Files();
    for (const std::string& command : commands) {
      SCOPED_TRACE(command);
      ExpectRefused(command, "would replace");
      ASSERT_EQ(Files(), before);
    }
  }
};

TEST_F(OverwriteTest, NoOutputReplacesAnInput) {
  fs::copy(Path("d.npz"), Path("t.onnx.ctg"));
  fs::copy(Path("d.npz"), Path("t.checkpoint-1.ctg"));
  fs::copy(Path("m.ctg"), Path("model.npz"));
  fs::copy(Path("split.onnx"), Path("renamed.onnx"));
  fs::create_directory(Path("seen"));
  SaveNpy(NDArray::Ones({2, 1}), Path("seen/0000002@mul.npy"));
  ExpectAllRefused({
      "run m.ctg -i d.npz --out d.npz",
      "run m.ctg -i x=t.csv:a --out t.csv",
      "run model.npz -i d.npz --out model.npz",
      "run m.ctg -i x=seen/0000002@mul.npy --save-intermediates seen/ --out o.npz",
      "run split.onnx -i d.npz --out split.onnx.data",
      "grad m.ctg -i d.npz --weights w.npz --out w.npz",
      "bench m.ctg -i d.npz --trace m.ctg",
      "check m.ctg --junit m.ctg",
      "check m.ctg -i d.npz --reproducer d.npz",
      "inspect m.ctg --weights w.npz --html w.npz",
      "validate --ops-library d.npz --junit d.npz",
      "convert d.npz:y d.npz",
      "convert t.csv t.csv",
      "convert model.npz model.npz",
      "convert m.ctg w.npz --weights w.npz",
      "convert renamed.onnx split.onnx",
      "train m.ctg -i d.npz --history m.ctg --out m.ctg",
      "train m.ctg -i d.npz --validate x=t.csv:a --history t.csv --out t.ctg",
      "train m.ctg -i t.onnx.ctg --out t.onnx",
      "train m.ctg -i t.checkpoint-1.ctg --keep 1 --out t.ctg",
      "train m.ctg -i d.npz --tensorboard d.npz --out t.ctg",
  });
}

TEST_F(OverwriteTest, NoOutputReplacesAnother) {
  fs::create_symlink("t.ctg", Path("dangling.csv"));
  ExpectAllRefused({
      "check m.ctg --junit r --reproducer ./r",
      "run m.ctg -i d.npz --save-intermediates o.npz --out o.npz",
      "train m.ctg -i d.npz --history t.ctg --out t.ctg",
      "train m.ctg -i d.npz --history dangling.csv --out t.ctg",
      "train m.ctg -i d.npz --history t.onnx.ctg --out t.onnx",
      "train m.ctg -i d.npz --history t.onnx.data --out t.onnx",
      "train m.ctg -i d.npz --history t.checkpoint-2.ctg --keep 2 --out t.ctg",
      "train m.ctg -i d.npz --tensorboard t.ctg/logs --out t.ctg",
  });
}

TEST_F(OverwriteTest, ThePathsSpellingDoesNotMatter) {
  fs::create_directories(Path("a/b"));
  fs::create_directory_symlink("a/b", Path("deep"));
  fs::create_symlink("d.npz", Path("soft.npz"));
  fs::create_hard_link(Path("d.npz"), Path("hard.npz"));
  fs::copy(Path("d.npz"), Path("k=v:1.npz"));
  ExpectAllRefused({
      "run m.ctg -i d.npz --out a/../d.npz",
      "run m.ctg -i d.npz --out deep/../../d.npz",
      "run m.ctg -i d.npz --out " + Path("d.npz").string(),
      "run m.ctg -i d.npz --out soft.npz",
      "run m.ctg -i x=soft.npz:x --out d.npz",
      "run m.ctg -i d.npz --out hard.npz",
      "run m.ctg -i x=k=v:1.npz:x --out k=v:1.npz",
  });
}

TEST_F(OverwriteTest, AModelMayReplaceItselfAndAResultAnOlderOne) {
  for (const std::string command :
       {"train m.ctg -i d.npz --out ./m.ctg", "convert m.ctg m.ctg",
        "convert split.onnx split.onnx", "train m.ctg -i d.npz --out t.onnx",
        "train t.onnx.ctg -i d.npz --out t.onnx",
        "run m.ctg -i d.npz --save-intermediates . --out o.npz",
        "run m.ctg -i d.npz --save-intermediates . --out o.npz",
        "train m.ctg -i d.npz --tensorboard . --history h.csv --keep 1 --out k.ctg"}) {
    Printed(command);
  }
  Graph trained = Load(Path("t.onnx.ctg"));
  EXPECT_EQ(Trainer(trained).epochs_done(), 3);
}

}  // namespace
}  // namespace cotangent
