#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "cotangent/cli/commands.h"
#include "cotangent/cli/model.h"
#include "cotangent/cli/train/launchers.h"
#include "cotangent/cli/train/train_data.h"
#include "cotangent/cli/train/trainer_setup.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/serialization/ctg/base_model.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/files/atomic_file.h"
#include "cotangent/serialization/onnx_file.h"
#include "cotangent/training/evaluation/classification.h"

namespace cotangent::cli {
namespace {

namespace fs = std::filesystem;

// If the loss has one cross-entropy, its logits and labels make a classifier.
std::vector<Metric> MetricsFor(const Graph& graph, ClassificationEvaluation& evaluation) {
  const Ir& ir = graph.ir();
  std::vector<Metric> metrics;
  for (const NodeId id : NodesBehind(ir, ir.record().losses)) {
    const NodeView op(ir, ir.node(id));
    const bool counts_all =
        op.Is(ops::kSoftmaxCrossEntropy) && op.Get<Dims>("ignored_labels").empty();
    if (counts_all || op.Is(ops::kDenseSoftmaxCrossEntropy)) {
      metrics.push_back({evaluation, op.input(0).name(), op.input(1).name()});
    }
  }
  return metrics.size() == 1 ? metrics : std::vector<Metric>();
}

// ONNX holds no state of training, so a .ctg file goes beside it.
fs::path CheckpointFor(const std::string& out) {
  const std::string extension = ExtensionOf(out);
  if (extension == ".onnx") return out + ".ctg";
  if (extension == ".fb" || extension == ".npz" || extension == ".safetensors" ||
      IsExtensionForOneArray(extension)) {
    Fail(ErrorCode::kInvalidArgument, out, ": a trained model is written as .ctg or .onnx.");
  }
  if (out.empty()) Fail(ErrorCode::kInvalidArgument, "--out needs a name.");
  return out;
}

// Naming the outputs leaves out the inputs that only the loss needs.
void Export(const Graph& graph, const fs::path& out) {
  if (LoraRank(graph)) return Export(MergeLora(graph), out);
  SaveOnnx(graph, out, {.outputs = graph.Outputs()});
}

void CheckExportable(const Graph& graph, const fs::path& out) {
  CheckWritable(out);
  const fs::path folder = out.parent_path() / Text(".cotangent-", getpid(), ".tmp");
  fs::create_directory(folder);
  const absl::Cleanup remove = [&] { fs::remove_all(folder); };
  Export(graph, folder / out.filename());
}

}  // namespace

ExitStatus Train(const Arguments& arguments) {
  const TrainFlags& flags = arguments.train;
  FitOptions options = flags.fit;
  options.checkpoints.file = CheckpointFor(arguments.out);
  const bool exports = options.checkpoints.file != arguments.out;
  // An export over the model would take the base away from the checkpoints.
  if (std::error_code ignored; fs::equivalent(arguments.out, arguments.model, ignored) && exports)
    options.checkpoints.only_changes = false;
  const std::shared_ptr<Communicator> ranks = flags.alone ? nullptr : JoinLaunchedRanks();
  const bool leads = !ranks || ranks->rank() == 0;

  Graph graph = WithAdapters(LoadModel(arguments), arguments);
  Trainer trainer = MakeTrainer(graph, arguments);
  const TrainData data = ReadTrainData(graph, arguments);
  ClassificationEvaluation classes;
  if (data.validation) {
    options.validation = &*data.validation;
    options.metrics = MetricsFor(graph, classes);
  }
  if (flags.patience) options.early_stopping = {.patience = *flags.patience};
  if (exports && leads) CheckExportable(graph, arguments.out);
  if (ranks) trainer.Distribute(ranks);

  const History::Ending ending = Fit(trainer, data.training, options).ending;
  if (ending == History::Ending::kInterrupted) {
    if (leads) {
      std::cout << "interrupted after " << trainer.steps_taken() << " steps; wrote "
                << options.checkpoints.file.string() << ". Train that file to go on.\n";
    }
    return ExitStatus::kInterrupted;
  }
  if (!leads) return ExitStatus::kDone;
  if (ending == History::Ending::kStoppedEarly)
    std::cout << "stopped early, and kept the best epoch's weights\n";
  if (exports) Export(graph, arguments.out);
  std::cout << "wrote " << arguments.out
            << (exports ? " and " + options.checkpoints.file.string() : "");
  if (!ctg::PlacesOfBase(options.checkpoints.file).empty())
    std::cout << ", which needs its base model, " << graph.ir().record().base_file;
  std::cout << '\n';
  return ExitStatus::kDone;
}

}  // namespace cotangent::cli
