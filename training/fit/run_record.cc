// A figure's history is a float64 table "history/NAME", with rows of an epoch's index and a value.

#include "cotangent/training/fit/run_record.h"

#include <exception>
#include <mutex>
#include <shared_mutex>

#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/graph/weights/weight_store.h"

namespace cotangent {
namespace {

constexpr std::string_view kHistory = "history/";
constexpr const char* kEveryEpoch = "history/epoch";

[[noreturn]] void Damaged(const std::string& name) {
  Fail(ErrorCode::kCorruptData, "the graph's record of its training has no usable ", Quoted(name),
       ".");
}

int64_t LengthOf(const std::map<std::string, NDArray>& items, const std::string& name) {
  const auto table = items.find(name);
  if (table == items.end()) return 0;
  const NDArray& rows = table->second;
  if (rows.dtype() != DataType::kFloat64 || rows.rank() != 2 || rows.dim(1) != 2) Damaged(name);
  return rows.dim(0);
}

}  // namespace

Variables ChangedByTraining(const Graph& graph) {
  Variables variables = graph.TrainableVariables();
  for (const StateUpdate& update : graph.ir().record().FinalUpdates())
    variables.push_back(graph.ir().Handle(update.variable));
  return variables;
}

std::optional<NDArray> RunRecord::Find(const std::string& name, const TensorType& type) const {
  const std::shared_lock lock(ir_.weights().mutex());
  const auto item = items().find(name);
  if (item == items().end()) return std::nullopt;
  if (TypeOf(item->second) != type) Damaged(name);
  return item->second;
}

void RunRecord::Put(const std::string& name, const NDArray& array) {
  const Workspace::Pause on_the_heap;
  const std::unique_lock lock(ir_.weights().mutex());
  items()[name] = array.Dup();
}

std::optional<int64_t> RunRecord::Count(const std::string& name) const {
  const std::optional<int64_t> count = Get<int64_t>(name);
  if (count && (*count < 0 || *count > int64_t{1} << 53)) Damaged(name);
  return count;
}

std::vector<std::string> RunRecord::NamesUnder(std::string_view prefix) const {
  const std::shared_lock lock(ir_.weights().mutex());
  std::vector<std::string> names;
  for (const auto& [name, array] : items()) {
    if (name.starts_with(prefix)) names.push_back(name.substr(prefix.size()));
  }
  return names;
}

void RunRecord::EraseAll(std::string_view prefix) {
  const std::unique_lock lock(ir_.weights().mutex());
  std::erase_if(items(), [&](const auto& item) { return item.first.starts_with(prefix); });
}

void RunRecord::EraseRun(bool keeps_early_stopping) {
  const std::unique_lock lock(ir_.weights().mutex());
  std::erase_if(items(), [&](const auto& item) {
    return item.first.starts_with("run/") &&
           !(keeps_early_stopping && item.first.starts_with(kEarlyStoppingItems));
  });
}

std::vector<Figures> RunRecord::Epochs() const {
  const std::shared_lock lock(ir_.weights().mutex());
  std::vector<Figures> epochs(LengthOf(items(), kEveryEpoch));
  for (const auto& [name, table] : items()) {
    std::string_view figure = name;
    if (!absl::ConsumePrefix(&figure, kHistory)) continue;
    for (int64_t row = 0, rows = LengthOf(items(), name); row < rows; ++row) {
      const double* pair = table.data<double>() + 2 * row;
      if (!(pair[0] >= 0 && pair[0] < static_cast<double>(epochs.size()))) Damaged(name);
      epochs[static_cast<size_t>(pair[0])].emplace(figure, pair[1]);
    }
  }
  return epochs;
}

void RunRecord::AddEpoch(const Figures& figures) {
  const Workspace::Pause on_the_heap;
  const std::unique_lock lock(ir_.weights().mutex());
  const int64_t index = LengthOf(items(), kEveryEpoch);
  for (const auto& [figure, value] : figures) {
    const std::string name = Text(kHistory, figure);
    const int64_t length = LengthOf(items(), name);
    NDArray& buffer = buffers_[name];
    if (buffer.dim(0) <= length) {
      buffer = NDArray::Empty({2 * length + 1, 2}, DataType::kFloat64);
      if (length > 0) buffer.Slice(0, {0, length}).Assign(items()[name]);
    }
    buffer.data<double>()[2 * length] = static_cast<double>(index);
    buffer.data<double>()[2 * length + 1] = value;
    items()[name] = buffer.Slice(0, {0, length + 1});
  }
}

RecordRollback::RecordRollback(const Trainer& trainer)
    : trainer_(trainer), exceptions_(std::uncaught_exceptions()) {
  const Ir& ir = trainer.graph().ir();
  const RecordLock lock(ir.weights());
  losses_ = ir.record().losses;
  training_ = ir.record().training;
}

RecordRollback::~RecordRollback() {
  if (std::uncaught_exceptions() == exceptions_ || !training_) return;
  Ir& ir = trainer_.graph().ir();
  const RecordLock one_change(ir.weights());
  if (ir.record().training->updater == training_->updater || trainer_.steps_taken() > 0) return;
  const std::unique_lock lock(ir.weights().mutex());
  ir.record().losses = std::move(losses_);
  ir.record().training = std::move(training_);
}

}  // namespace cotangent
