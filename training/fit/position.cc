// The names here are part of the file format.

#include "cotangent/training/fit/position.h"

#include "cotangent/core/message.h"
#include "cotangent/training/data/data_checks.h"
#include "cotangent/training/data/row_order.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {
namespace {

constexpr const char* kBucket = "data/rows_of_bucket";
constexpr const char* kTally = "run/epoch";
const auto& kTallyType = *new TensorType{DataType::kFloat64, {5}};

EpochTally TallyIn(const RunRecord& record, int64_t rows) {
  const std::optional<NDArray> item = record.Find(kTally, kTallyType);
  if (!item) return {};
  const std::vector<int64_t> counts = item->ToVector<int64_t>();
  for (const int64_t count : std::span(counts).first(3)) {
    if (count < 0 || count > rows)
      Fail(ErrorCode::kCorruptData, "the graph records a position outside its data.");
  }
  return {counts[0], counts[1], counts[2], item->Get({3}), item->Get({4})};
}

}  // namespace

Position Position::Resume(const RunRecord& record, const Trainer& trainer, const DataSource& data,
                          const FitOptions& options) {
  const Position last = {
      .rows = record.Count("data/rows").value_or(0),
      .batch_size = record.Count("data/batch_size").value_or(0),
      .shuffle = record.Get<bool>("data/shuffle").value_or(true),
      .seed = record.Get<uint64_t>("data/seed").value_or(0),
      .drop_last = record.Get<bool>("data/drop_last").value_or(false),
      .last_epoch = record.Count("run/last_epoch").value_or(trainer.epochs_done() + 1),
  };
  Position now = {
      .rows = data.size(),
      .batch_size = options.batch_size.value_or(last.batch_size),
      .shuffle = options.shuffle.value_or(last.shuffle),
      .seed = options.seed.value_or(last.seed),
      .drop_last = options.drop_last.value_or(last.drop_last),
      .last_epoch = last.last_epoch,
  };
  if (!options.batch_size && last.batch_size == 0)
    now.batch_size = FixedBatchSize(trainer.graph(), data).value_or(32);
  CheckSetting("batch_size", now.batch_size, kCount);
  now.batch_size = std::min<int64_t>(now.batch_size, int64_t{1} << 40);
  if (options.epochs) {
    CheckSetting("epochs", *options.epochs, kNotNegative);
    now.last_epoch = trainer.epochs_done() + std::min<int64_t>(*options.epochs, int64_t{1} << 50);
  }
  now.rows_of_bucket =
      RowsOfBucket(data, {.batch_size = now.batch_size,
                          .seed = now.shuffle ? std::optional(now.seed) : std::nullopt,
                          .ranks = trainer.ranks() ? trainer.ranks()->size() : 1});
  if (now.rows == last.rows && now.shuffle == last.shuffle &&
      now.rows_of_bucket == record.Count(kBucket).value_or(0) &&
      (!now.shuffle || now.seed == last.seed)) {
    now.tally = TallyIn(record, now.rows);
  }
  return now;
}

void Position::SaveRun(RunRecord& record) const {
  record.Set("data/rows", rows);
  record.Set("data/batch_size", batch_size);
  record.Set("data/shuffle", shuffle);
  record.Set("data/seed", seed);
  record.Set("data/drop_last", drop_last);
  if (rows_of_bucket > 0 || record.Count(kBucket)) record.Set(kBucket, rows_of_bucket);
  record.Set("run/last_epoch", last_epoch);
  SaveTally(record);
}

void Position::SaveTally(RunRecord& record) const {
  std::array values = {static_cast<double>(tally.rows_done), static_cast<double>(tally.rows_learnt),
                       static_cast<double>(tally.skipped), tally.loss_sum, tally.learning_rate};
  record.Put(kTally, NDArray::Wrap(values.data(), {std::ssize(values)}, DataType::kFloat64));
}

}  // namespace cotangent
