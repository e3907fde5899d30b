// One pass over a data source. Internal.

#ifndef COTANGENT_TRAINING_DATA_BATCHES_H_
#define COTANGENT_TRAINING_DATA_BATCHES_H_

#include <cstdint>
#include <future>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/training/data/data_source.h"

namespace cotangent {

struct Pass {
  int64_t batch_size;  // Of each rank.
  bool drop_last = false;
  // The order follows from this and the epoch, and that of buckets from their size too. Without a
  // seed it is the source's own, unless `any_order` lets the rows be sorted by their bucket keys.
  std::optional<uint64_t> seed;
  bool any_order = false;
  int64_t epoch = 0;
  int64_t rows_done = 0;  // Of that order, which are passed over.
  bool prefetch = true;
  int rank = 0;
  int ranks = 1;
};

struct Batch {
  // For the graph's placeholders, in their types; and what else the source gave.
  Feeds feeds;
  NamedArrays others;
  std::vector<int64_t> rows;
  // Those that count. It is 0 for a rank that the last rows do not reach, which gets one anyway.
  int64_t weight = 0;
  int64_t rows_of_all_ranks = 0;
  std::vector<int64_t> first_rows_of_all_ranks;  // Enough for a label. Empty on one rank.

  // "the batch of rows [4, 17, 2, ...]".
  std::string Label() const;
  std::string LabelOfAllRanks() const;
};

class Batches {
 public:
  Batches(const Graph& graph, const DataSource& data, const Pass& pass);
  Batches(const Batches&) = delete;
  Batches& operator=(const Batches&) = delete;
  ~Batches() = default;

  // How many rows the whole pass has.
  int64_t rows() const { return end_; }
  bool done() const { return position_ >= end_; }
  Batch Next();

 private:
  std::vector<int64_t> RowsAt(int64_t position, int64_t count) const;
  Batch ReadAt(int64_t position);

  std::map<std::string, DataType, std::less<>> fed_types_;
  const DataSource& data_;
  Pass pass_;
  std::vector<int64_t> order_;  // Empty for the source's own.
  int64_t position_;
  int64_t end_;
  bool reading_is_slow_ = false;
  std::future<Batch> ahead_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_DATA_BATCHES_H_
