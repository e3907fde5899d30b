// Where `Fit` and `Evaluate` get their batches.

#ifndef COTANGENT_TRAINING_DATA_DATA_SOURCE_H_
#define COTANGENT_TRAINING_DATA_DATA_SOURCE_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "cotangent/executors/session.h"

namespace cotangent {

// Numbered rows, each of them one example.
class DataSource {
 public:
  virtual ~DataSource() = default;

  // The number of rows.
  virtual int64_t size() const = 0;

  // Arrays by the names of placeholders, with those rows along their first axis. They are converted
  // to the placeholders' types, and other names are left to metrics. A resumed run is exact if the
  // result depends on the arguments alone, so draw any augmentation from `epoch` and the row. Calls
  // may come from another thread, but only one at a time.
  virtual Feeds Read(std::span<const int64_t> rows, int64_t epoch) const = 0;

  // Nothing, or a number for each row, such as its length, which stays as it is while the source
  // lives. Then rows with like numbers go into the same batch, in a shuffled epoch of `Fit` and in
  // an evaluation.
  virtual std::span<const int64_t> bucket_keys() const { return {}; }

 protected:
  DataSource() = default;
  DataSource(const DataSource&) = default;
  DataSource& operator=(const DataSource&) = default;
};

// Arrays with equally many rows, which it shares and does not copy. The arrays of `whole`, and any
// scalar, go into every batch as they are.
class ArrayData final : public DataSource {
 public:
  explicit ArrayData(const NamedArrays& arrays, NamedArrays whole = {});

  // On .npy files, by name. They are mapped and not loaded, so they may be larger than memory. If
  // one is changed meanwhile, `Read` throws.
  static ArrayData Map(const std::map<std::string, std::filesystem::path>& files);

  int64_t size() const override { return size_; }
  Feeds Read(std::span<const int64_t> rows, int64_t epoch) const override;

  // A view of the rows from `start` up to `stop`, as for setting some aside for validation.
  ArrayData Slice(Interval rows) const;

  // The arrays that have rows. Mapped ones must not be written to.
  const NamedArrays& arrays() const { return arrays_; }

 private:
  NamedArrays arrays_;
  NamedArrays whole_;
  int64_t size_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_DATA_DATA_SOURCE_H_
