// Batches of sequences of unequal lengths.
//
//   const SequenceData data({{"input_ids", tokens, {.mask = "attention_mask"}},
//                            {"labels", tags, {.pad = -100}}},
//                           {.multiple = 8});

#ifndef COTANGENT_TRAINING_DATA_SEQUENCE_DATA_H_
#define COTANGENT_TRAINING_DATA_SEQUENCE_DATA_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cotangent/training/data/data_source.h"
#include "cotangent/training/data/sequences.h"

namespace cotangent {

struct SequenceInputOptions {
  // What fills a row up. The sequences' type must hold it.
  double pad = 0;
  // If given, the name under which a batch also has its rows' lengths, as int64 [rows].
  std::string lengths;
  // If given, the name of bools [rows, steps] that are true wherever there is no padding.
  std::string mask;
};

// The sequences that feed one placeholder, [rows, steps, ...].
struct SequenceInput {
  std::string name;
  Sequences rows;
  SequenceInputOptions options;
};

struct SequenceDataOptions {
  // Ordinary arrays with the same rows, such as a class for each, as `ArrayData` takes them.
  NamedArrays arrays;
  // Rounds a batch's number of steps up to a multiple of this. Each number costs a plan.
  int64_t multiple = 1;
  // Longer rows keep only that many of their first steps, and no batch is padded beyond it.
  std::optional<int64_t> max_length;
  // Puts the padding before the steps.
  bool pad_left = false;
  // Whether rows of like length go into the same batch: see `DataSource::bucket_keys`.
  bool bucket = true;
};

// Pads each input of a batch to its longest row there, and to at least one step.
class SequenceData final : public DataSource {
 public:
  explicit SequenceData(std::vector<SequenceInput> inputs, SequenceDataOptions options = {});

  int64_t size() const override { return inputs_.front().rows.size(); }
  Feeds Read(std::span<const int64_t> rows, int64_t epoch) const override;
  // Each row's padded length, in the input where that is greatest.
  std::span<const int64_t> bucket_keys() const override { return bucket_keys_; }

  // A view of the rows from `start` up to `stop`, as for setting some aside for validation.
  SequenceData Slice(Interval rows) const;

  // The inputs, cut to `max_length`.
  const std::vector<SequenceInput>& inputs() const { return inputs_; }
  // The ordinary arrays, or null if none of those has rows.
  const ArrayData* arrays() const { return arrays_ ? &*arrays_ : nullptr; }
  const SequenceDataOptions& options() const { return options_; }
  // The number of steps of a batch whose longest row has `length`.
  int64_t PaddedLength(int64_t length) const;

 private:
  std::vector<SequenceInput> inputs_;
  SequenceDataOptions options_;
  std::optional<ArrayData> arrays_;
  std::vector<int64_t> bucket_keys_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_DATA_SEQUENCE_DATA_H_
