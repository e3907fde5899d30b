#include "cotangent/training/data/sequence_data.h"

#include <algorithm>
#include <set>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/checked_cast.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {
namespace {

void CheckNames(const std::vector<SequenceInput>& inputs, const NamedArrays& arrays) {
  std::set<std::string_view> names;
  for (const auto& [name, array] : arrays) names.insert(name);
  for (const SequenceInput& input : inputs) {
    if (input.name.empty()) Fail(ErrorCode::kInvalidArgument, "an input's name cannot be empty.");
    for (const std::string* name : {&input.name, &input.options.lengths, &input.options.mask}) {
      if (!name->empty() && !names.insert(*name).second)
        Fail(ErrorCode::kAlreadyExists, "the data has two arrays named ", Quoted(*name), ".");
    }
  }
}

void CheckPad(const SequenceInput& input) {
  const DataType dtype = input.rows.dtype();
  const double pad = input.options.pad;
  if (dtype == DataType::kString ? pad == 0 : Holds(dtype, pad)) return;
  Fail(ErrorCode::kOutOfRange, Quoted(input.name), " is ", dtype,
       ", which cannot hold the pad value ", pad, ".");
}

void RequireEqualRows(const SequenceInput& first, std::string_view name, int64_t rows) {
  if (rows == first.rows.size()) return;
  Fail(ErrorCode::kShapeMismatch, "the inputs need equally many rows, but ", Quoted(first.name),
       " has ", first.rows.size(), " and ", Quoted(name), " has ", rows, ".");
}

NDArray MaskOf(const std::vector<int64_t>& lengths, int64_t width, bool left) {
  NDArray mask = NDArray::Zeros({std::ssize(lengths), width}, DataType::kBool);
  bool* row = mask.data<bool>();
  for (const int64_t length : lengths) {
    std::fill_n(row + (left ? width - length : 0), length, true);
    row += width;
  }
  return mask;
}

}  // namespace

SequenceData::SequenceData(std::vector<SequenceInput> inputs, SequenceDataOptions options)
    : inputs_(std::move(inputs)), options_(std::move(options)) {
  if (inputs_.empty()) Fail(ErrorCode::kInvalidArgument, "the data needs an input of sequences.");
  CheckSetting("multiple", options_.multiple, kCount);
  if (options_.max_length) CheckSetting("max_length", *options_.max_length, kCount);
  CheckNames(inputs_, options_.arrays);
  for (SequenceInput& input : inputs_) {
    RequireEqualRows(inputs_.front(), input.name, input.rows.size());
    CheckPad(input);
    if (options_.max_length) input.rows = input.rows.SliceSteps({0, options_.max_length});
  }
  for (const auto& [name, array] : options_.arrays) {
    if (array.rank() == 0) continue;
    RequireEqualRows(inputs_.front(), name, array.dim(0));
    if (!arrays_) arrays_.emplace(options_.arrays);
  }
  if (!options_.bucket) return;
  bucket_keys_.resize(inputs_.front().rows.size());
  for (const SequenceInput& input : inputs_) {
    for (int64_t row = 0; row < std::ssize(bucket_keys_); ++row)
      bucket_keys_[row] = std::max(bucket_keys_[row], PaddedLength(input.rows.length(row)));
  }
}

int64_t SequenceData::PaddedLength(int64_t length) const {
  const int64_t multiple = options_.multiple;
  const int64_t rounded = (std::max<int64_t>(length - 1, 0) / multiple + 1) * multiple;
  return std::min(rounded, options_.max_length.value_or(rounded));
}

Feeds SequenceData::Read(std::span<const int64_t> rows, int64_t epoch) const {
  // Without `arrays_`, the options hold only scalars, which go into every batch.
  Feeds batch = arrays_ ? arrays_->Read(rows, epoch) : options_.arrays;
  std::vector<int64_t> lengths(rows.size());
  for (const auto& [name, sequences, options] : inputs_) {
    int64_t longest = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      lengths[i] = sequences.length(rows[i]);
      longest = std::max(longest, lengths[i]);
    }
    const int64_t width = PaddedLength(longest);
    batch.emplace(name, sequences.Padded(rows, width, options.pad, options_.pad_left));
    if (!options.lengths.empty())
      batch.emplace(options.lengths, NDArray::From({std::ssize(rows)}, lengths));
    if (!options.mask.empty())
      batch.emplace(options.mask, MaskOf(lengths, width, options_.pad_left));
  }
  return batch;
}

SequenceData SequenceData::Slice(Interval rows) const {
  std::vector<SequenceInput> inputs = inputs_;
  for (SequenceInput& input : inputs) input.rows = input.rows.Slice(rows);
  SequenceDataOptions options = options_;
  for (auto& [name, array] : options.arrays) {
    if (array.rank() > 0) array = array.Slice(0, rows);
  }
  return SequenceData(std::move(inputs), std::move(options));
}

}  // namespace cotangent
