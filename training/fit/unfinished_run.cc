// The names here are part of the file format.

#include "cotangent/training/fit/unfinished_run.h"

#include <span>
#include <string>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/serialization/ctg/base_model.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/training/fit/fingerprints.h"
#include "cotangent/training/step/counters.h"

namespace cotangent {
namespace {

constexpr const char* kIdentity = "run/identity";
constexpr const char* kStopped = "run/stopped";

bool IsUnfinished(const Graph& graph) {
  if (!graph.ir().record().training) return false;
  const RunRecord record(graph);
  return record.Count("run/last_epoch") && !record.Get<bool>(kStopped);
}

bool HasBase(const std::filesystem::path& file) try {
  return !ctg::PlacesOfBase(file).empty();
} catch (const Error&) {
  return false;
}

// Whatever else is in the file is an old result, which the user has asked to replace.
std::optional<Graph> UnfinishedRunIn(const std::filesystem::path& file, const Graph& start) try {
  Graph graph = Load(file, {.base = start.ir().record().base_file});
  return IsUnfinished(graph) ? std::optional(std::move(graph)) : std::nullopt;
} catch (const Error& error) {
  if (error.code() == ErrorCode::kOutOfMemory) throw;
  if (error.code() == ErrorCode::kNotFound && HasBase(file)) {
    Fail(ErrorCode::kAlreadyExists, file.string(), " holds a run on another base model.\nChoose ",
         "another file. To replace it, ask for a restart: --restart, or the option of that name.");
  }
  return std::nullopt;
}

}  // namespace

RunStart FindStart(const Trainer& trainer, uint64_t fingerprint, const CheckpointOptions& options) {
  const std::optional<uint64_t> own = RunRecord(trainer.graph()).Get<uint64_t>(kIdentity);
  std::optional<Graph> found =
      options.restart ? std::nullopt : UnfinishedRunIn(options.file, trainer.graph());
  if (!found) return {fingerprint};
  const std::optional<uint64_t> identity = RunRecord(*found).Get<uint64_t>(kIdentity);
  if (identity == fingerprint) return {fingerprint, std::move(found)};

  // The graph may be that checkpoint itself, perhaps with new settings, or an earlier one of its
  // run.
  const double steps = ReadCounter(found->ir(), found->ir().record().training->steps_taken);
  if (FingerprintOfVariables(*found) == FingerprintOfVariables(trainer.graph()))
    return {identity.value_or(fingerprint)};
  if (own && own == identity) return {trainer.steps_taken() >= steps ? *own : fingerprint};
  Fail(
      ErrorCode::kAlreadyExists, options.file.string(), " holds an unfinished run of ",
      static_cast<int64_t>(steps),
      " step(s), which began from another model or with other settings or data.\n",
      "Train that file to go on with it, or choose another file. To replace it, ask for a restart: "
      "--restart, or the option of that name.");
}

void ShareCheckpoint(Communicator& ranks, std::optional<Graph>& checkpoint) {
  std::string bytes = checkpoint ? Serialize(*checkpoint) : "";
  uint64_t size = bytes.size();
  ranks.Broadcast(std::as_writable_bytes(std::span(&size, 1)));
  if (size == 0) return;
  bytes.resize(size);
  ranks.Broadcast(std::as_writable_bytes(std::span(bytes)));
  if (!checkpoint) checkpoint = Deserialize(bytes);
}

void RecordStart(RunRecord& record, uint64_t identity) {
  record.EraseAll(kStopped);
  record.Set(kIdentity, identity);
}

void RecordDeliberateStop(RunRecord& record) { record.Set(kStopped, true); }

}  // namespace cotangent
