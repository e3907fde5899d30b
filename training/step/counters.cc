#include "cotangent/training/step/counters.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>

#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/graph/weights/weight_store.h"

namespace cotangent {
namespace {

constexpr const char* kLossScale = "loss_scale";

}  // namespace

Counters CountersFor(const Ir& graph, std::string_view updater) {
  const Workspace::Pause on_the_heap;
  Counters counters = {NDArray::Scalar(0.0), NDArray::Scalar(0.0), NDArray::Scalar(0x1p16)};
  if (!graph.record().training || graph.record().training->updater != updater) return counters;
  counters.steps = graph.record().training->steps_taken;
  const auto adopt = [&](const char* name, NDArray& counter) {
    const auto saved = graph.record().training->progress.find(name);
    if (saved == graph.record().training->progress.end()) return;
    const bool fits = TypeOf(saved->second) == TypeOf(counter);
    if (const double value = fits ? ReadCounter(graph, saved->second) : -1;
        !(value >= 0 && value < 0x1p53)) {
      Fail(ErrorCode::kCorruptData, "the training configuration has no usable ", Quoted(name), ".");
    }
    counter = saved->second;
  };
  adopt(kEpochsDone, counters.epochs);
  adopt(kLossScale, counters.loss_scale);
  return counters;
}

void RecordTraining(Ir& graph, const TrainingRule& rule, const Counters& counters) {
  const std::unique_lock lock(graph.weights().mutex());
  std::optional<TrainingConfig>& config = graph.record().training;
  if (!config || config->steps_taken.raw_data() != counters.steps.raw_data()) {
    if (!config) config.emplace();
    config->steps_taken = counters.steps;
    std::erase_if(config->progress, [](const auto& item) {
      return !item.first.starts_with("data/") && !item.first.starts_with("history/");
    });
    ++graph.weights().training_revision();
  }
  config->updater = rule.name;
  config->settings = rule.record;
  config->progress[kEpochsDone] = counters.epochs;
  config->progress[kLossScale] = counters.loss_scale;
  graph.weights().device_copies().DropUnused();
}

bool HasOtherProgress(const Ir& graph, std::string_view updater) {
  const std::optional<TrainingConfig>& config = graph.record().training;
  if (!config || config->updater == updater) return false;
  const auto has_state = [&](ValueId id) { return !graph.value(id).updater_state.empty(); };
  return ReadCounter(graph, config->steps_taken) > 0 ||
         std::ranges::any_of(graph.sources(), has_state);
}

void RecordUpdaterState(Ir& graph, const UpdaterState& state) {
  const std::unique_lock lock(graph.weights().mutex());
  for (const auto& [id, arrays] : state) graph.updater_state(id) = arrays;
  graph.weights().device_copies().DropUnused();
  ++graph.weights().training_revision();
}

void CopyTrainingState(const Graph& from, const Graph& to) {
  const Variables variables = to.Variables(VariableKind::kVariable);
  for (const SDVariable& x : variables) {
    if (from.Has(x.name()) && from.Get(x.name()).kind() == x.kind() &&
        from.Get(x.name()).type() == x.type()) {
      continue;
    }
    Fail(ErrorCode::kInvalidArgument, "the checkpoint is of another model: here ", x,
         ", and it has no such variable.");
  }
  const Graph copy = from.Clone();
  Ir& ir = to.ir();
  UpdaterState state;
  for (const SDVariable& x : variables) {
    const Value& saved = copy.ir().value(copy.ir().Find(x.name()));
    x.SetValue(*saved.array);
    ir.annotations(x.id()) = saved.annotations;
    ir.SetKind(x.id(), x.kind(), saved.trainable);
    state.emplace(x.id(), saved.updater_state);
  }
  RecordUpdaterState(ir, state);
  const std::unique_lock lock(ir.weights().mutex());
  ir.record().training = copy.ir().record().training;
}

double ReadCounter(const Ir& graph, const NDArray& counter) {
  const std::shared_lock lock(graph.weights().mutex());
  graph.weights().device_copies().BringToHost(counter);
  return *counter.data<double>();
}

void WriteCounter(const Ir& graph, const NDArray& counter, double value) {
  const std::unique_lock lock(graph.weights().mutex());
  *counter.data<double>() = value;
  graph.weights().device_copies().WrittenOnHost(counter);
}

}  // namespace cotangent
