#include "cotangent/training/fit/early_stopper.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/training/fit/fingerprints.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {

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

std::optional<EarlyStopping> EarlyStopper::Recorded(const RunRecord& record) {
  // The shortest name that fits, since "MONITOR/best/..." may end alike.
  std::optional<std::string> monitor;
  for (const std::string& name : record.NamesUnder(kEarlyStoppingItems)) {
    std::string_view figure = name;
    if (absl::ConsumeSuffix(&figure, "/data") && (!monitor || figure.size() < monitor->size()))
      monitor = figure;
  }
  if (!monitor) return std::nullopt;
  const auto item = [&](std::string_view name) {
    return Text(kEarlyStoppingItems, *monitor, '/', name);
  };
  // A file of version 1 has the best weights and their cost, but none of the settings.
  const std::optional<double> cost = record.Get<double>(item("cost"));
  const auto had_that_cost = [&](const Figures& figures) {
    return figures.contains(*monitor) && figures.at(*monitor) == cost;
  };
  if (!cost && !record.Count(item("patience"))) return std::nullopt;
  return EarlyStopping{
      .monitor = *monitor,
      .maximize = record.Get<bool>(item("maximize"))
                      .value_or(std::ranges::none_of(record.Epochs(), had_that_cost)),
      .patience = record.Count(item("patience")).value_or(int64_t{1} << 52),
      .min_delta = record.Get<double>(item("min_delta")).value_or(0),
      .restore_best = record.Get<bool>(item("restore_best")).value_or(true),
  };
}

std::string EarlyStopper::ItemFor(std::string_view name) const {
  return Text(kEarlyStoppingItems, options_.monitor, '/', name);
}

// Frozen weights stay as they are, and a model may have far more of those.
std::vector<SDVariable> EarlyStopper::Restorable() const {
  return options_.restore_best ? ChangedByTraining(graph_) : Variables();
}

void EarlyStopper::Begin(std::initializer_list<const DataSource*> sources) {
  const uint32_t fingerprint = FingerprintOfData(sources);
  if (record_.Get<uint32_t>(ItemFor("data")) != fingerprint) record_.EraseAll(kEarlyStoppingItems);
  record_.Set(ItemFor("data"), fingerprint);
  record_.Set(ItemFor("patience"), options_.patience);
  record_.Set(ItemFor("min_delta"), options_.min_delta);
  record_.Set(ItemFor("maximize"), options_.maximize);
  record_.Set(ItemFor("restore_best"), options_.restore_best);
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
    any = true;
  }
  return any;
}

}  // namespace cotangent
