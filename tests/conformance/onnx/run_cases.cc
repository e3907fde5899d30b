// usage: run_cases EXPORT_FOLDER CASE_FOLDER...
//
// Runs cases in the layout of ONNX's backend tests, and exports each as EXPORT_FOLDER/NAME.onnx.
// Prints a JSON line for each: its name, and for each stage that it reached "" or what went wrong.

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/serialization/onnx/tensor.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostCheckedSingly = 10'000;

NDArray ReadData(const fs::path& folder, std::string_view kind, size_t index) {
  return ReadFile(folder / "test_data_set_0" / Text(kind, '_', index, ".pb"), onnx::ReadTensor)
      .array;
}

Feeds FeedsOf(const Graph& graph, const fs::path& folder) {
  Feeds feeds;
  for (const SDVariable& x : graph.Variables(VariableKind::kPlaceholder)) {
    feeds.emplace(x.name(), ReadData(folder, "input", feeds.size()));
  }
  return feeds;
}

// That of ONNX's own runner.
Tolerance ToleranceFor(DataType dtype) {
  if (!IsFloat(dtype)) return {0, 0};
  return {dtype == DataType::kBFloat16 ? 0x1p-6 : 1e-3, 1e-7};
}

std::string CheckValues(const Graph& graph, const Feeds& feeds, const fs::path& folder) {
  for (const Device device : {Device::kCpu, Device::kReference}) {
    const std::vector<NDArray> results =
        Session(graph, {.device = device}).Eval(feeds, graph.Outputs());
    for (size_t i = 0; i < results.size(); ++i) {
      const NDArray expected = ReadData(folder, "output", i);
      if (results[i].dtype() != expected.dtype())
        return Text("output ", i, " is ", results[i].dtype());
      if (const auto difference =
              DescribeDifference(results[i], expected, ToleranceFor(expected.dtype()))) {
        return Text("output ", i, " on ", NameOf(device), ": ", *difference);
      }
    }
  }
  return "";
}

// The sources that some size is computed from, such as the scales of a Resize. Moving one changes
// the shape of the result, so it has no derivative.
std::vector<ValueId> SourcesOfSizes(const Ir& ir) {
  std::vector<ValueId> lifted;
  for (const NodeId id : ir.region(kRootRegion).nodes) {
    if (ir.node(id).op->defines_symbols) lifted.push_back(ir.node(id).inputs[0]);
  }
  return OuterValues(ir, NodesBehind(ir, lifted), lifted);
}

// Of the finite elements. Nothing if no float goes in, or none comes out.
std::optional<std::string> CheckGradients(const Graph& graph, const Feeds& feeds) {
  const auto not_float = [](const SDVariable& x) { return !IsFloat(x.dtype()); };
  const std::vector<ValueId> structural = SourcesOfSizes(graph.ir());
  Variables inputs = graph.Variables(VariableKind::kPlaceholder);
  std::ranges::copy(graph.TrainableVariables(), std::back_inserter(inputs));
  std::erase_if(inputs, [&](const SDVariable& x) {
    return not_float(x) || std::ranges::binary_search(structural, x.id());
  });
  Variables outputs = graph.Outputs();
  std::erase_if(outputs, not_float);
  if (inputs.empty() || outputs.empty()) return std::nullopt;

  TestCase test(graph);
  test.Feed(feeds).WithRespectTo(inputs).MaxElementsPerVariable(8);
  for (const SDVariable& x : inputs) {
    if (!feeds.contains(x.name())) continue;
    const NDArray& feed = feeds.at(x.name());
    test.Mask(x, Eager([](const SDVariable& value) { return IsFinite(value); }, feed));
    if (feed.size() > kMostCheckedSingly) test.ByProjection();
  }
  for (const SDVariable& y : outputs) test.CheckGradientsOf(Select(IsFinite(y), y, 0));
  const ValidationReport report = OpValidation::Validate(test);
  // As for a case of empty arrays, which has no gradient to get right.
  if (report.findings.size() == 1 && report.findings[0].kind == Finding::Kind::kNothingChecked)
    return std::nullopt;
  return report.ok() ? "" : Text(report);
}

nlohmann::json RunCase(const fs::path& folder, const fs::path& exports) {
  nlohmann::json outcome = {{"name", folder.filename()}};
  const auto stage = [&](const char* name, const auto& run) {
    try {
      if (const std::optional<std::string> failure = run()) outcome[name] = *failure;
    } catch (const Error& error) {
      outcome[name] = error.what();
    }
  };
  Graph graph;
  Feeds feeds;
  stage("values", [&] {
    graph = Load(folder / "model.onnx");
    feeds = FeedsOf(graph, folder);
    return CheckValues(graph, feeds, folder);
  });
  if (!outcome["values"].get<std::string>().empty()) return outcome;
  stage("gradient", [&] { return CheckGradients(graph, feeds); });
  stage("export", [&] {
    const fs::path path = exports / (folder.filename() += ".onnx");
    SaveOnnx(graph, path);
    return CheckValues(Load(path), feeds, folder);
  });
  return outcome;
}

}  // namespace
}  // namespace cotangent

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  for (size_t i = 1; i < words.size(); ++i) {
    std::cout << cotangent::RunCase(words[i], words[0]) << '\n' << std::flush;
  }
}
