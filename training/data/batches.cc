#include "cotangent/training/data/batches.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/parallel.h"
#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/graph/ir.h"
#include "cotangent/serialization/arrays/checked_cast.h"
#include "cotangent/training/data/row_order.h"

namespace cotangent {
namespace {

constexpr size_t kMostListed = 8;

std::string LabelOf(const std::vector<int64_t>& rows) {
  std::vector<std::string> listed(std::min(rows.size(), kMostListed));
  for (size_t i = 0; i < listed.size(); ++i) listed[i] = std::to_string(rows[i]);
  if (rows.size() > kMostListed) listed.emplace_back("...");
  return Text("the batch of rows ", Bracketed(listed));
}

}  // namespace

std::string Batch::Label() const { return LabelOf(rows); }

std::string Batch::LabelOfAllRanks() const {
  return LabelOf(first_rows_of_all_ranks.empty() ? rows : first_rows_of_all_ranks);
}

Batches::Batches(const Graph& graph, const DataSource& data, const Pass& pass)
    : data_(data), pass_(pass), position_(pass.rows_done), end_(data.size()) {
  for (const SDVariable& input : graph.ir().Handles(graph.ir().sources())) {
    if (CanBeFed(graph.ir().value(input.id()))) fed_types_.emplace(input.name(), input.dtype());
  }
  pass_.batch_size = std::min(pass.batch_size, end_ + 1);
  order_ = RowOrder(data, pass);
  if (pass.drop_last) end_ -= (end_ - position_) % (pass_.batch_size * pass.ranks);
}

std::vector<int64_t> Batches::RowsAt(int64_t position, int64_t count) const {
  std::vector<int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), position);
  if (!order_.empty()) {
    for (int64_t& row : rows) row = order_[row];
  }
  return rows;
}

Batch Batches::ReadAt(int64_t position) {
  // Below this, handing the work to another thread costs more than it saves.
  constexpr std::chrono::microseconds kSlow(200);
  const auto start = std::chrono::steady_clock::now();
  const int64_t all = std::min(pass_.batch_size * pass_.ranks, end_ - position);
  const int64_t first = all * pass_.rank / pass_.ranks;
  Batch batch = {.weight = all * (pass_.rank + 1) / pass_.ranks - first, .rows_of_all_ranks = all};
  batch.rows = RowsAt(position + first, std::max<int64_t>(batch.weight, 1));
  if (pass_.ranks > 1)
    batch.first_rows_of_all_ranks = RowsAt(position, std::min<int64_t>(all, kMostListed + 1));

  for (auto& [name, array] : data_.Read(batch.rows, pass_.epoch)) {
    const auto type = fed_types_.find(name);
    try {
      type == fed_types_.end() ? batch.others.emplace(name, std::move(array))
                               : batch.feeds.emplace(name, CheckedCast(array, type->second));
    } catch (const Error& error) {
      throw error.In(Text(Quoted(name), " in ", batch.Label()));
    }
  }
  reading_is_slow_ = std::chrono::steady_clock::now() - start > kSlow;
  return batch;
}

Batch Batches::Next() {
  Batch batch = ahead_.valid() ? ahead_.get() : ReadAt(position_);
  position_ += batch.rows_of_all_ranks;
  if (pass_.prefetch && reading_is_slow_ && !done()) {
    ahead_ = std::async(std::launch::async, [this, position = position_] {
      const ScopedThreadCount alone(1);
      return ReadAt(position);
    });
  }
  return batch;
}

}  // namespace cotangent
