// Loading and saving graphs and their weights.

#include <tuple>

#include "bindings.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/serialization/onnx_file.h"
#include "cotangent/serialization/weights.h"
#include "cotangent/training/tuning/lora.h"

namespace cotangent::python {
namespace {

using Path = std::filesystem::path;
using Entries = std::map<std::string, std::string, std::less<>>;

Graph LoadFrom(const Path& path, const Path& base) { return Load(path, {.base = base}); }

void SaveAs(const Graph& graph, const Path& path, const std::vector<std::string>& outputs) {
  if (ExtensionOf(path) != ".onnx") {
    if (!outputs.empty()) Fail(ErrorCode::kInvalidArgument, "only an ONNX model takes outputs.");
    Save(graph, path);
  } else if (LoraRank(graph)) {
    SaveAs(MergeLora(graph), path, outputs);
  } else {
    SaveOnnx(graph, path, {.outputs = Lookup(graph, outputs)});
  }
}

auto LoadWeightsFrom(Graph& graph, const Path& path, bool partial) {
  const auto [loaded, missing, unexpected] = LoadWeights(graph, path, {.partial = partial});
  return std::tuple(loaded, missing, unexpected);
}

}  // namespace

void BindFiles(nb::class_<Graph>& graph) {
  graph.def_static("load", LoadFrom, WithoutGil())
      .def("save", SaveAs, WithoutGil())
      .def(
          "save_changes", [](const Graph& g, const Path& path) { SaveChanges(g, path); },
          WithoutGil())
      .def("load_weights", LoadWeightsFrom, WithoutGil())
      .def(
          "save_weights", [](const Graph& g, const Path& path) { SaveArrays(GetWeights(g), path); },
          WithoutGil())
      .def("metadata", [](const Graph& g) { return g.metadata(); })
      .def("set_metadata", [](Graph& g, const Entries& entries) { g.metadata() = entries; });
}

}  // namespace cotangent::python
