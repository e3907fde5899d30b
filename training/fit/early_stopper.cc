#include "cotangent/training/fit/early_stopper.h"

#include <array>
#include <cmath>
#include <utility>

#include "absl/crc/crc32c.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/byte_sink.h"
#include "cotangent/training/fit/non_finite.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {

namespace {

// Of its size and of a few rows.
absl::crc32c_t WithFingerprint(absl::crc32c_t sum, const DataSource& data) {
  const int64_t size = data.size();
  sum = absl::ExtendCrc32c(sum, std::to_string(size));
  for (const auto& [name, array] : data.Read(std::array<int64_t, 3>{0, size / 2, size - 1}, 0)) {
    if (array.dtype() == DataType::kString) continue;
    sum = absl::ExtendCrc32c(sum, BytesOf(array.To(Device::kCpu).Contiguous()));
  }
  return sum;
}

}  // namespace

EarlyStopper::EarlyStopper(EarlyStopping options, const Figures& figures, const Graph& graph,
                           RunRecord& record)
    : options_(std::move(options)), graph_(graph), record_(record) {
  CheckSetting("early_stopping/patience", options_.patience, kCount);
  CheckSetting("early_stopping/min_delta", options_.min_delta, kNotNegative);
  if (figures.contains(options_.monitor)) return;
  std::vector<std::string> names;
  for (const auto& [name, value] : figures) names.push_back(name);
  Fail(ErrorCode::kNotFound, "early stopping monitors ", Quoted(options_.monitor),
       ", but the figures are ", Bracketed(names),
       options_.monitor.starts_with("validation_") ? ". Is there validation data?" : ".");
}

std::string EarlyStopper::ItemFor(std::string_view name) const {
  return Text("run/early_stopping/", options_.monitor, '/', name);
}

// Frozen weights stay as they are, and a model may have far more of those.
std::vector<SDVariable> EarlyStopper::Restorable() const {
  return options_.restore_best ? ChangedByTraining(graph_) : Variables();
}

void EarlyStopper::Begin(std::initializer_list<const DataSource*> sources) {
  absl::crc32c_t sum{0};
  for (const DataSource* data : sources) sum = data ? WithFingerprint(sum, *data) : sum;
  const auto fingerprint = static_cast<uint32_t>(sum);
  if (record_.Get<uint32_t>(ItemFor("data")) != fingerprint)
    record_.EraseAll("run/early_stopping/");
  record_.Set(ItemFor("data"), fingerprint);
}

bool EarlyStopper::ShouldStop(const Figures& figures) {
  const auto figure = figures.find(options_.monitor);
  if (figure == figures.end()) return false;
  if (std::isnan(figure->second) && !record_.Get<double>(ItemFor("cost"))) {
    Fail(ErrorCode::kNumerical, "early stopping cannot follow ", Quoted(options_.monitor),
         ", which is NaN. Look for NaN in the data.");
  }
  const double cost = options_.maximize ? -figure->second : figure->second;
  const bool improves =
      cost < record_.Get<double>(ItemFor("cost")).value_or(kUnbounded) - options_.min_delta;
  const int64_t waited = improves ? 0 : record_.Count(ItemFor("waited")).value_or(0) + 1;
  record_.Set(ItemFor("waited"), waited);
  if (improves) {
    record_.Set(ItemFor("cost"), cost);
    for (const SDVariable& x : Restorable()) record_.Put(ItemFor("best/" + x.name()), x.value());
  }
  return waited >= options_.patience;
}

bool EarlyStopper::RestoreBest() const {
  bool any = false;
  for (const SDVariable& x : Restorable()) {
    const std::optional<NDArray> best = record_.Find(ItemFor("best/" + x.name()), x.type());
    if (!best) continue;
    x.SetValue(*best);
    ZeroStateIfNonFinite(x);
    any = true;
  }
  return any;
}

}  // namespace cotangent
