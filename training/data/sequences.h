// Rows of unequal lengths, for `SequenceData`.

#ifndef COTANGENT_TRAINING_DATA_SEQUENCES_H_
#define COTANGENT_TRAINING_DATA_SEQUENCES_H_

#include <cstdint>
#include <span>
#include <vector>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// A list of arrays [steps, ...] that differ only in their numbers of steps. Copies and views share
// the elements.
class Sequences {
 public:
  // From one array for each row. They are copied into one block.
  Sequences(const std::vector<NDArray>& rows);
  // From all the rows' steps, one row after another, and a vector of integers that says how many
  // each row has. Steps that are dense and on the host are shared and not copied.
  Sequences(const NDArray& steps, const NDArray& lengths);

  // The number of rows.
  int64_t size() const { return lengths_.size(); }
  DataType dtype() const { return steps_.dtype(); }
  // The shape of one step, which is empty for tokens.
  Shape step_shape() const { return {steps_.shape().begin() + 1, steps_.shape().end()}; }
  // The number of steps of a row.
  int64_t length(int64_t row) const;
  // A view of a row.
  NDArray operator[](int64_t row) const;

  // A view of some of the rows.
  Sequences Slice(Interval rows) const;
  // A view of the same part of each row: `{0, 512}` is up to 512 of its first steps, and `{-512}`
  // up to 512 of its last. The interval's step must be 1.
  Sequences SliceSteps(Interval steps) const;

  // A copy of all the rows' steps, one row after another.
  NDArray Joined() const;
  // A copy of those rows as [rows, width, ...]. Each has `fill` after its steps or, if `left` is
  // set, before them. Throws if one is longer than `width`.
  NDArray Padded(std::span<const int64_t> rows, int64_t width, double fill, bool left) const;

 private:
  // Copies a row's steps to those of a dense array, from that one on.
  void CopyRow(int64_t row, const NDArray& to, int64_t step) const;

  NDArray steps_;
  // Dense int64 vectors: where each row begins in `steps_`, and how long it is.
  NDArray starts_;
  NDArray lengths_;
  int64_t step_bytes_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_DATA_SEQUENCES_H_
