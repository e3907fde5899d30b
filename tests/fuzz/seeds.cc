#include "cotangent/tests/fuzz/seeds.h"

#include <fstream>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/serialization/ctg/contents.h"
#include "cotangent/tests/onnx/row_model.h"
#include "cotangent/tests/samediff/graph_file.h"

namespace cotangent::fuzz {
namespace {

namespace fs = std::filesystem;

class Seeds {
 public:
  explicit Seeds(fs::path folder) : folder_(std::move(folder)) {}

  fs::path Next(const char* target, std::string_view extension = "") {
    create_directories(folder_ / target);
    return folder_ / target / Text("seed", count_++, extension);
  }
  void Add(const char* target, std::string_view bytes) {
    std::ofstream(Next(target), std::ios::binary) << bytes;
  }
  void AddNative(const Graph& graph) {
    Add("native", ctg::Encode(graph.ir()).message.SerializeAsString());
  }

 private:
  fs::path folder_;
  int count_ = 0;
};

void AddOpTable(Seeds& seeds, int stride) {
  const std::vector<OpCase>& rows = AllOpCases();
  for (size_t i = 0; i < rows.size(); i += stride) {
    const std::vector<RowModel> models = ModelsOf(rows[i]);
    if (models.empty()) continue;
    const Graph& graph = models[i % 2 ? 0 : models.size() - 1].graph;
    seeds.AddNative(graph);
    try {
      SaveOnnx(graph, seeds.Next("onnx", ".onnx"), {.outputs = {graph.Outputs().front()}});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kUnsupported) throw;
    }
  }
}

void AddCheckpoint(Seeds& seeds) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch"});
  Trainer trainer(graph, Dropout(x * graph.Variable("w", NDArray::Ones({1})), 0.5),
                  {.updater = Nadam{Piecewise{{{0, 1}, {3, 0.5}}}},
                   .groups = {{{"w"}, RmsProp{Cycle{0, 1, 8}}}},
                   .clip = {1, 2},
                   .accumulate = 2});
  Fit(trainer, ArrayData({{"x", NDArray::Ones({3})}}), {.show_progress = false});
  seeds.AddNative(graph);
  seeds.Add("native", Serialize(graph));
}

void AddSameDiff(Seeds& seeds) {
  using samediff::GraphFile;
  using samediff::Names;
  const std::vector<GraphFile::Node> nodes = {
      {.op = "matmul", .inputs = {"x", "w"}, .integers = {0, 1}},
      {.op = "concat", .inputs = {"x", "w"}, .integers = {0}},
      {.op = "reshape", .inputs = {"x", "k"}},
      {.op = "tile", .inputs = {"x", "k"}},
      {.op = "permute", .inputs = {"x"}, .integers = {1, 0}},
      {.op = "reduce_sum", .inputs = {"x"}, .integers = {1}},
      {.op = "gather", .inputs = {"x", "k"}, .integers = {0}},
      {.op = "onehot",
       .inputs = {"k"},
       .types = {DataType::kFloat64},
       .integers = {-1, 3},
       .floats = {1, 0}},
      {.op = "strided_slice", .inputs = {"x", "k", "k", "k"}, .integers = {0, 0, 0, 0, 0}},
      {.op = "split", .inputs = {"x"}, .outputs = {"a", "b"}, .integers = {2, 1}},
      {.op = "maxpool2d", .inputs = {"image"}, .integers = {2, 2, 1, 1, 0, 0, 1, 1, 0, 0, 0}},
      {.op = "conv2d", .inputs = {"image", "image"}, .integers = {2, 2, 1, 1, 0, 0, 1, 1, 1, 0}},
      {.op = "Scalar:39", .inputs = {"x"}, .scalar = samediff::Numbers("0")},
  };
  for (const GraphFile::Node& node : nodes) {
    GraphFile file;
    file.Placeholder("x", Shape{-1, 2});
    file.Weight("w", NDArray::Ones({2, 2}, DataType::kFloat64));
    file.Weight("image", NDArray::Ones({2, 2, 2, 2}, DataType::kFloat64));
    file.Constant(samediff::Numbers("[1, 2]", DataType::kInt32), "k");
    file.losses = {file.Add(node)};
    seeds.Add("samediff", file.Bytes());
  }
  GraphFile file;
  const std::string w = file.Weight("w", samediff::Numbers("2"));
  const std::string limit = file.Placeholder("limit", Shape{});
  file.losses = {file.While(
      1, {w, limit},
      [&](const Names& s) {
        return file.Add({.op = "less", .inputs = s, .types = {DataType::kBool}});
      },
      [&](const Names& s) { return Names{file.Add({"square", {s[0]}}), s[1]}; })[0]};
  file.training_config =
      R"({"minimize": true, "iterationCount": 3, "updater": {"@class": "Nesterovs", "momentum": 0.9,
      "learningRateSchedule": {"@class": "MapSchedule", "scheduleType": "EPOCH", "values": {"0": 1, "4": 2}}}})";
  file.updater_state["w"]["V"] = samediff::Numbers("1");
  seeds.Add("samediff", file.Bytes());
}

void AddArrays(Seeds& seeds) {
  const NDArray strings = NDArray::FromStrings({2}, {"a", "é"});
  for (const DataType dtype : kArithmeticDataTypes) {
    const NDArray array = NDArray::Arange(6, dtype).Reshape({2, 3});
    SaveNpy(array.Transpose(), seeds.Next("npy"));
    SaveNpz({{"a", array}, {"b", strings}}, seeds.Next("npz"), {.compress = IsFloat(dtype)});
    SaveArrays({{"a", array}, {"b", array.At(0).At(0)}}, seeds.Next("safetensors", ".safetensors"));
    SaveArray(array, seeds.Next("onnx", ".pb"));
    SaveArray(array, seeds.Next("nd4j", ".bin"));
  }
  SaveNpy(strings, seeds.Next("npy"));
  SaveText(NDArray::Linspace(0, 1, 8).Reshape({2, 2, 2}), seeds.Next("nd4j"));
  for (const std::string_view table : {"1,2.5\n-3e2,nan\n", "\xEF\xBB\xBF\"a, b\";c\r\n1,5;2\r\n",
                                       "# note\n1\t2\n\n3\t4", "1 2\n3 4\n"}) {
    seeds.Add("csv", table);
  }
  seeds.Add("csv", {"\xFF\xFE"
                    "1\0,\0"
                    "2\0\n\0",
                    10});
  seeds.Add("idx", {"\12"
                    "\0\0\10\1\0\0\0\2\1\0"
                    "\0\0\10\3\0\0\0\2\0\0\0\1\0\0\0\2abcd",
                    31});
}

}  // namespace

void WriteSeeds(const fs::path& folder, int stride) {
  Seeds seeds(folder);
  AddOpTable(seeds, stride);
  AddCheckpoint(seeds);
  AddSameDiff(seeds);
  AddArrays(seeds);
}

}  // namespace cotangent::fuzz
