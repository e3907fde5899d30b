#include "cotangent/serialization/samediff/reader.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/samediff/importer.h"
#include "cotangent/serialization/samediff/training_config.h"

namespace cotangent::samediff {
namespace {

using UpdaterStates = std::map<std::string, std::map<std::string, NDArray>>;

void RefuseContainers(std::string_view head) {
  constexpr std::string_view kRemedy =
      "Only SameDiff's FlatBuffers graphs (.fb) can be read: save it with asFlatFile.";
  const FileFormat format = DetectFormat(head);
  if (format == FileFormat::kSameDiffContainer) {
    Fail(ErrorCode::kUnsupported, "it is a SameDiff container (.sdnb). ", kRemedy);
  }
  if (format == FileFormat::kZip) {
    Fail(ErrorCode::kUnsupported,
         "it is a zip archive, such as SameDiff's .sdz, a DL4J network or NumPy's .npz. ", kRemedy);
  }
}

FileGraph ReadFileGraph(ByteSource& source) {
  std::string bytes = source.ReadString(std::min<uint64_t>(source.remaining(), 8), "the graph");
  RefuseContainers(bytes);
  const size_t head = bytes.size();
  bytes.resize(head + source.remaining());
  source.Read(bytes.data() + head, source.remaining(), "the graph");
  return Decode(bytes);
}

// The graph's own list comes first, then that of its configuration, then its only output.
void SetLosses(Graph& graph, std::vector<std::string> names) {
  const std::optional<TrainingConfig>& config = graph.ir().record().training;
  if (names.empty() && config) {
    for (const auto& [path, value] : config->settings) {
      const auto* name = std::get_if<std::string>(&value);
      if (name && path.starts_with("lossVariables/")) names.push_back(*name);
    }
    const Variables outputs = graph.Outputs();
    if (names.empty() && outputs.size() == 1 && IsFloat(outputs.front().dtype())) {
      names.push_back(outputs.front().name());
    }
  }
  for (const std::string& name : names) graph.AddLoss(graph.Get(name));
}

// As a `Trainer` keeps it: in the weight's shape, and in at least 32 bits.
void SetUpdaterState(Graph& graph, const UpdaterStates& states) {
  for (const auto& [name, state] : states) {
    const SDVariable weight = graph.Get(name);
    if (!weight.trainable()) continue;
    const Shape shape = ToShape(weight.shape());
    const DataType dtype = SizeOf(weight.dtype()) > 2 ? weight.dtype() : DataType::kFloat32;
    for (const auto& [key, array] : state) {
      if (array.size() != ElementCount(shape) || !IsFloat(array.dtype())) {
        Fail(ErrorCode::kCorruptData, "the updater's state ", Quoted(key), " is ", TypeOf(array),
             ", but ", weight, ".");
      }
      graph.ir().updater_state(weight.id())[graph.ir().record().training->updater + "/" + key] =
          array.Reshape(shape).Cast(dtype).Contiguous();
    }
  }
}

}  // namespace

Graph Read(ByteSource& source) {
  const Workspace::Pause on_the_heap;
  FileGraph file = ReadFileGraph(source);
  std::vector<std::string> losses = std::move(file.losses);
  const std::string config = std::move(file.training_config);
  UpdaterStates states;
  for (FileVariable& variable : file.variables) {
    if (!variable.updater_state.empty()) states[variable.name] = std::move(variable.updater_state);
  }

  Graph graph = Import(std::move(file));
  if (!config.empty()) {
    graph.ir().record().training = ParseTrainingConfig(config);
    SetUpdaterState(graph, states);
  }
  SetLosses(graph, std::move(losses));
  return graph;
}

}  // namespace cotangent::samediff
