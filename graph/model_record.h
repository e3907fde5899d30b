// What a graph says about its own use, beside its nodes: its losses and outputs, the state that a
// training step moves, how far training has got, its named functions, and what it keeps of the file
// that it was imported from. Internal.

#ifndef COTANGENT_GRAPH_MODEL_RECORD_H_
#define COTANGENT_GRAPH_MODEL_RECORD_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/graph/attributes.h"
#include "cotangent/graph/ids.h"
#include "cotangent/graph/module_paths.h"

namespace cotangent {

// An assignment that takes effect when a training step commits.
struct StateUpdate {
  ValueId variable;
  ValueId value;
};

// The item of `TrainingConfig::progress` that counts finished epochs: a float64 scalar.
inline constexpr const char* kEpochsDone = "epochs";

// Plain data, which serialization/ stores and training/ interprets.
struct TrainingConfig {
  std::string updater;
  Attributes settings;
  NDArray steps_taken;  // A float64 scalar, so that the training step itself can count.
  // All else that a run needs to go on, such as the count of epochs and the position in the data.
  // The weights' mutex guards it, and its arrays are like those of variables.
  std::map<std::string, NDArray> progress;
};

class Ir;

// A function that `Call` instantiates. Every source of its body is a placeholder: a parameter, or a
// stand-in for an array that the graph holds on behalf of all calls.
struct Subroutine {
  std::shared_ptr<const Ir> body;
  std::map<std::string, ValueId> bound;  // By the placeholder's name.
};

// An op of an imported ONNX model that became several nodes. An export writes the op again in the
// place of those nodes.
struct ImportedOp {
  std::string op;
  // Its attributes at the exporter's opset. A list is an array.
  Attributes attributes;
  // `kNoValue` where the op has none at that position.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

// Every value here belongs to the root region.
struct ModelRecord {
  // The value that a variable has after the `state_updates` so far.
  ValueId PendingValue(ValueId variable) const;
  // The last update of each variable, of those from position `first` on.
  std::vector<StateUpdate> FinalUpdates(size_t first = 0) const;

  // What `IsTraining` gives in a session that is not told.
  bool RunsInTrainingMode() const { return exported_for_training && !training; }

  std::vector<ValueId> losses;
  std::vector<ValueId> outputs;
  std::vector<StateUpdate>
      state_updates;  // A later update of a variable supersedes an earlier one.
  std::optional<TrainingConfig> training;
  std::map<std::string, Subroutine, std::less<>> functions;
  // What `FirstFreeStream` gives, once that is known.
  std::optional<int64_t> next_random_stream;

  ModulePaths paths;
  std::vector<ImportedOp> imported_ops;
  // `Graph::metadata`.
  std::map<std::string, std::string, std::less<>> metadata;
  // What an imported file says of itself apart from its metadata, such as its description.
  Attributes file_header;
  // Whether the imported file has batch norms or dropout in training mode.
  bool exported_for_training = false;
  // The absolute path of the model file that holds the weights as they were loaded, if any. It is
  // not saved.
  std::string base_file;
};

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_MODEL_RECORD_H_
