// Loads every graph and array in a folder of SameDiff's sample files, and checks the results that
// were published with them. The folder has models/, tf-imported/, misc/ and arrays/.

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

constexpr Tolerance kToTensorFlow = {.relative = 1e-5, .absolute = 1e-6};
constexpr Tolerance kToSameDiff = {.relative = 0, .absolute = 1e-6};
constexpr std::array kDevices = {Device::kReference, Device::kCpu};
constexpr std::string_view kModelFile = "Model_RANDOM_INIT_UNTRAINED.zip";

template <typename... Parts>
void Require(bool holds, const Parts&... complaint) {
  if (!holds) Fail(ErrorCode::kInvalidArgument, complaint...);
}

// Returns the greatest difference.
double Compare(std::string_view what, const NDArray& actual, const NDArray& expected,
               Tolerance tolerance) {
  const auto difference = DescribeDifference(actual, expected, tolerance);
  Require(!difference, what, ": ", difference.value_or(""));
  const auto worst = FindDifference(actual, expected, {0, 0});
  return worst ? std::abs(worst->actual - worst->expected) : 0;
}

std::vector<fs::path> FilesUnder(const fs::path& folder, std::string_view suffix) {
  std::vector<fs::path> files;
  if (!fs::is_directory(folder)) return files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().string().ends_with(suffix)) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

NDArray OneHotRows(const std::vector<int64_t>& classes, int64_t width) {
  NDArray rows = NDArray::Zeros({std::ssize(classes), width});
  for (int64_t i = 0; i < std::ssize(classes); ++i) rows.Set({i, classes[i]}, 1.0F);
  return rows;
}

// Each check throws if it fails, and else returns a remark.

std::string CheckArray(const fs::path& path) {
  const std::string name = path.stem().string();
  const NDArray array = LoadArray(path);
  Require(array.size() > 0, "it is empty");
  Require(std::ranges::all_of(array.ToVector<double>(), [](double x) { return std::isfinite(x); }),
          "it holds NaN or infinity");
  const DataType named = name.ends_with("half")     ? DataType::kFloat16
                         : name.ends_with("double") ? DataType::kFloat64
                         : name.ends_with("float")  ? DataType::kFloat32
                                                    : array.dtype();
  Require(array.dtype() == named, "it is ", array.dtype());
  if (name == "NDArray_javacpp") {
    Compare(name, array, NDArray::Linspace(1, 120, 120).Reshape({2, 3, 4, 5}), {1e-6, 0});
  } else if (name.starts_with("NDArray_longshape")) {
    Compare(name, array, NDArray::Linspace(1, 5, 5).Reshape({1, 5}), {0, 0});
  } else if (path.string().ends_with("upsampling/out.bin")) {
    Require(array.IsContiguous(Order::kF) && !array.IsContiguous(), "it is not in f order");
  }
  return Text(array.dtype(), Bracketed(array.shape()));
}

std::string CheckDataSet(const fs::path& path) {
  const NamedArrays digits = LoadArrays(path);
  Require(digits.at("features").shape() == Shape{64, 784}, "it does not hold 64 digits");
  const auto classes = Eager([](const SDVariable& x) { return ArgMax(x, 1); }, digits.at("labels"));
  Compare("labels", digits.at("labels"), OneHotRows(classes.ToVector<int64_t>(), 10), {0, 0});
  return "64 digits";
}

// The arrays of TensorFlow's files VAR.`kind`.csv and VAR.`kind`.shape, by their variables' names.
NamedArrays Published(const fs::path& folder, std::string_view kind, const Graph& graph) {
  NamedArrays arrays;
  const std::string suffix = Text('.', kind, ".csv");
  for (const fs::path& path : FilesUnder(folder, suffix)) {
    std::string name = path.lexically_relative(folder).string();
    name.resize(name.size() - suffix.size());
    std::ranges::replace(name, '.', ':');
    Shape shape = LoadArray(fs::path(path).replace_extension(".shape")).ToVector<int64_t>();
    if (shape == Shape{0}) shape.clear();
    arrays[name] = LoadArray(path, graph.Get(name).dtype()).Reshape(shape);
  }
  return arrays;
}

// For the graphs that have no folder of results. The last two are worked out from their ops.
NamedArrays Described(const std::string& name, const Graph& graph) {
  if (name == "pad_1D") {
    const NDArray padded = NDArray::Full({7}, 10);
    padded.Slice(0, {1, 6}).Assign(graph.Get("in_0").value());
    return {{"PadV2", padded}};
  }
  if (name == "reduce_all_rank2_d0_keep") {
    return {{"All", NDArray::From<bool>({1, 4}, {true, false, false, false})}};
  }
  if (name == "while_iter3") return {{"while/Exit", NDArray::Scalar(3.0F)}};
  Require(name == "assertsomething", "no result is known for it");
  return {{"Add", graph.Get("in_0").value() + graph.Get("in_1").value()}};
}

std::string CheckImported(const fs::path& path) {
  const Graph graph = Load(path);
  const fs::path folder = path.parent_path() / "tf-expected" / path.stem();
  const Feeds feeds = Published(folder, "placeholder", graph);
  NamedArrays expected = Published(folder, "prediction", graph);
  if (expected.empty()) expected = Described(path.stem().string(), graph);
  const Graph reloaded = Deserialize(Serialize(graph));
  for (const Graph* each : {&graph, &reloaded}) {
    for (const Device device : kDevices) {
      const Session session(*each, {.device = device});
      for (const auto& [name, array] : expected) {
        Compare(name, session.Eval(feeds, each->Get(name)), array, kToTensorFlow);
      }
    }
  }
  return Text(expected.size(), expected.size() == 1 ? " result" : " results");
}

// On made-up inputs, small enough that the untrained weights saturate nothing.
std::string CheckGradients(const fs::path& path) {
  const Graph graph = Load(path);
  Require(graph.Losses().size() == 1, "it has ", graph.Losses().size(), " losses");
  Feeds feeds;
  for (const SDVariable& input : graph.Variables(VariableKind::kPlaceholder)) {
    Shape shape;
    for (const Dim& size : input.shape()) shape.push_back(size.is_constant() ? size.value() : 2);
    const double high = input.name() == "label" ? 1 : 0.01;
    feeds[input.name()] = NDArray::RandomUniform(shape, feeds.size(), {0, high}, input.dtype());
  }
  const double loss = Session(graph).Eval(feeds, graph.Losses().front()).Item();
  Require(std::isfinite(loss), "its loss is ", loss);
  // tmp-bert-input weights all of its losses by 0, where a mean over the weights that are not 0 has
  // no derivative.
  for (const SDVariable& weight : graph.TrainableVariables()) {
    const NDArray value = weight.value();
    if (AllClose(value, NDArray::Zeros(value.shape()), {0, 0})) {
      weight.SetValue(NDArray::Ones(value.shape(), value.dtype()));
    }
  }
  const ValidationReport report = OpValidation::Validate(
      TestCase(graph).Feed(feeds).CheckGradientsOf(graph.Losses().front()).ByProjection(2));
  Require(report.ok() && report.gradients_checked > 0, report);
  return Text(report.gradients_checked, " directional derivatives");
}

// Those rows of a table of class, x0 and x1.
Feeds MoonBatch(const NDArray& table, int64_t first, int64_t count) {
  const NDArray rows = table.Slice(0, {first, first + count});
  return {{"in", rows.Slice(1, {1}).Dup()},
          {"label", OneHotRows(rows.At(0, 1).ToVector<int64_t>(), 2)}};
}

std::string CheckMoonResults(const fs::path& models) {
  const fs::path folder = models / "MLPMoonSD";
  const NDArray table = LoadArray(models / "inputs/moon_data_eval.csv");
  const Graph graph = Load(folder / kModelFile);
  const std::vector<SDVariable> weights = graph.TrainableVariables();
  Require(weights.size() == 4, "it has ", weights.size(), " weights");
  const std::vector<SDVariable> gradients = Gradients(graph.Get("loss"), weights);
  double worst = 0;
  for (const Device device : kDevices) {
    const Session session(graph, {.device = device});
    const NDArray out = session.Eval(MoonBatch(table, 0, 1), graph.Get("out"));
    worst = std::max(worst, Compare("out", out, LoadArray(folder / "predictions/output_0_out.bin"),
                                    kToSameDiff));
    for (size_t i = 0; i < weights.size(); ++i) {
      const std::string file = Text("gradients/", weights[i].name(), ".bin");
      worst = std::max(worst, Compare(file, session.Eval(MoonBatch(table, 0, 5), gradients[i]),
                                      LoadArray(folder / file), kToSameDiff));
    }
  }
  return Text("within ", worst);
}

// The graph goes through a .ctg file after each run of that many steps.
std::string CheckMoonTraining(const fs::path& models, int steps_per_run) {
  constexpr int kBatches = 32;
  constexpr int kRows = 32;
  const fs::path folder = models / "MLPMoonSD";
  const NDArray table = LoadArray(models / "inputs/moon_data_train.csv");
  double worst = 0;
  for (const Device device : kDevices) {
    Graph graph = Load(folder / kModelFile);
    for (int first = 0; first < kBatches; first += steps_per_run) {
      if (first > 0) graph = Deserialize(Serialize(graph));
      Trainer trainer(graph, {.device = device});
      for (int i = first; i < first + steps_per_run; ++i) {
        trainer.Step(MoonBatch(table, i * kRows, kRows));
      }
    }
    for (const SDVariable& weight : graph.TrainableVariables()) {
      const std::string file = Text("paramsPostTrain/", weight.name(), ".bin");
      worst = std::max(worst, Compare(file, weight.value(), LoadArray(folder / file), kToSameDiff));
    }
  }
  return Text("within ", worst);
}

// A trained net must know most digits, and learn on from the state of its updater.
std::string CheckTrainedNet(const fs::path& path, const fs::path& digits_path) {
  Graph graph = Load(path);
  const NamedArrays digits = LoadArrays(digits_path);
  const Feeds feeds = {{"input", digits.at("features")}, {"label", digits.at("labels")}};
  const SDVariable hits = Equal(ArgMax(graph.Get("softmax"), 1), ArgMax(graph.Get("label"), 1));
  const double known = Session(graph).Eval(feeds, CountNonZero(hits)).Item();
  // As many as NumPy finds with the same weights.
  Require(known == 54, "it knows ", known, " of 64 digits");

  Trainer trainer(graph);
  const int64_t steps_before = trainer.steps_taken();
  Require(steps_before > 0, "its count of steps is lost");
  const double loss_before = trainer.Step(feeds);
  for (int i = 0; i < 10; ++i) trainer.Step(feeds);
  Require(trainer.Step(feeds) < loss_before, "its loss does not fall");
  return Text("knows ", known, " of 64 digits, and trains on from step ", steps_before);
}

int RunSuite(const fs::path& data) {
  int passed = 0;
  int failed = 0;
  const auto check = [&](const std::string& name, const std::function<std::string()>& run) {
    try {
      const std::string remark = run();
      std::cout << "ok      " << name << ": " << remark << '\n';
      ++passed;
    } catch (const std::exception& error) {
      std::cout << "FAILED  " << name << ": " << error.what() << '\n';
      ++failed;
    }
  };
  const auto check_each = [&](std::string_view folder, std::string_view suffix,
                              std::string (*run)(const fs::path&)) {
    const std::vector<fs::path> files = FilesUnder(data / folder, suffix);
    if (files.empty()) check(std::string(folder), [&] { return run(data / folder / suffix); });
    for (const fs::path& path : files) {
      check(path.lexically_relative(data).string(), [&] { return run(path); });
    }
  };

  check_each("arrays/legacy", ".bin", CheckArray);
  check_each("arrays/regression_testing", ".bin", CheckArray);
  check_each("arrays/datasets", ".bin", CheckDataSet);
  check_each("models", ".bin", CheckArray);
  check_each("tf-imported", ".fb", CheckImported);
  check_each("models", ".zip", CheckGradients);
  check_each("misc", ".fb", CheckGradients);
  check("MLPMoonSD, prediction and gradients", [&] { return CheckMoonResults(data / "models"); });
  check("MLPMoonSD, trained in one go", [&] { return CheckMoonTraining(data / "models", 32); });
  check("MLPMoonSD, saved half way", [&] { return CheckMoonTraining(data / "models", 16); });
  check("sameDiffExampleInference, on digits", [&] {
    return CheckTrainedNet(data / "misc/sameDiffExampleInference.fb",
                           data / "arrays/datasets/mnist/mnist-train-0.bin");
  });
  std::cout << "SameDiff: " << passed << " passed, " << failed << " failed\n";
  return failed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace cotangent

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: suite DIR\n";
    return 2;
  }
  return cotangent::RunSuite(argv[1]);
}
