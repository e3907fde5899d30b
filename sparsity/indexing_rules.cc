// Gathers and scatters. Indices that are fixed are followed, and others may be any position along
// the axis.

#include <algorithm>
#include <optional>
#include <string>

#include "cotangent/graph/op_handles.h"
#include "cotangent/sparsity/rules.h"

namespace cotangent::sparsity {
namespace {

// A table as [before, size, after], and the rows that are taken from it or put in it as
// [before, count, after].
class Indexing {
 public:
  // Nothing if the two arrays do not agree on which of the other sizes are known.
  static std::optional<Indexing> Of(const SDVariable& table, int64_t axis, const SDVariable& rows,
                                    int index_rank) {
    const int at = NormalizeAxis(axis, table.rank());
    const Shape shape = TracedShape(table);
    const Shape of_rows = TracedShape(rows);
    const Shape before(shape.begin(), shape.begin() + at);
    const Shape after(shape.begin() + at + 1, shape.end());
    const auto indices = of_rows.begin() + at;
    if (!std::equal(before.begin(), before.end(), of_rows.begin()) ||
        !std::equal(after.begin(), after.end(), indices + index_rank)) {
      return std::nullopt;
    }
    Indexing indexing;
    indexing.table_ = {ElementCount(before), shape[at], ElementCount(after)};
    indexing.rows_ = indexing.table_;
    indexing.rows_[1] = ElementCount({indices, indices + index_rank});
    indexing.is_known_ = table.dim(at).is_constant();
    return indexing;
  }

  int64_t table_count() const { return ElementCount(table_); }
  int64_t rows_count() const { return ElementCount(rows_); }

  // Calls `visit(offset in the table, offset in the rows)` in order, and returns true, if the
  // indices are fixed and in range.
  template <typename Visit>
  bool ForEachPair(const Traced& indices, const Visit& visit) const {
    if (!is_known_ || !indices.fixed || indices.fixed->size() != rows_[1]) return false;
    const std::vector<int64_t> positions = indices.fixed->ToVector<int64_t>();
    const int64_t size = table_[1];
    if (std::ranges::any_of(positions, [&](int64_t i) { return i < -size || i >= size; }))
      return false;
    int64_t next = 0;
    for (int64_t before = 0; before < table_[0]; ++before) {
      for (const int64_t position : positions) {
        const int64_t first = (before * size + (position + size) % size) * table_[2];
        for (int64_t after = 0; after < table_[2]; ++after) visit(first + after, next++);
      }
    }
    return true;
  }

  // For other indices: the union along the axis, at each position of the other array.
  std::vector<SetId> FromTable(IndexSets& sets, const std::vector<SetId>& table) const {
    return Spread(sets, table, table_, rows_);
  }
  std::vector<SetId> FromRows(IndexSets& sets, const std::vector<SetId>& rows) const {
    return Spread(sets, rows, rows_, table_);
  }

 private:
  static std::vector<SetId> Spread(IndexSets& sets, const std::vector<SetId>& x, const Shape& from,
                                   const Shape& to) {
    const Shape merged = {from[0], 1, from[2]};
    return Fitted(sets, Fitted(sets, x, from, merged), merged, to);
  }

  Shape table_;
  Shape rows_;
  bool is_known_ = false;
};

Transfer Gather(const NodeView& op) {
  const std::optional<Indexing> found =
      Indexing::Of(op.input(), op.Get<int64_t>("axis"), op.output(), op.input(1).rank());
  if (!found) return nullptr;
  return [indexing = *found](const Flow& flow) {
    flow.out().resize(indexing.rows_count());
    const auto pick = [&](int64_t from, int64_t to) { flow.out()[to] = flow.in()[from]; };
    if (!indexing.ForEachPair(*flow.inputs[1], pick))
      flow.out() = indexing.FromTable(flow.sets, flow.in());
  };
}

// Puts the rows in the first output, which holds the table.
void PutRows(const Flow& flow, const Indexing& indexing, const std::vector<SetId>& rows,
             bool replaces) {
  std::vector<SetId>& table = flow.out();
  const auto put = [&](int64_t to, int64_t from) {
    table[to] = replaces ? rows[from] : flow.sets.Union(table[to], rows[from]);
  };
  if (indexing.ForEachPair(*flow.inputs[1], put)) return;
  const std::vector<SetId> anywhere = indexing.FromRows(flow.sets, rows);
  for (size_t i = 0; i < table.size(); ++i) table[i] = flow.sets.Union(table[i], anywhere[i]);
}

// A scatter into zeros, or a reduction of segments.
Transfer Collect(const NodeView& op) {
  const int64_t axis = op.Is(ops::kScatterAdd) ? op.Get<int64_t>("axis") : 0;
  const std::optional<Indexing> found =
      Indexing::Of(op.output(), axis, op.input(), op.input(1).rank());
  if (!found) return nullptr;
  return [indexing = *found,
          empty = op.Is(ops::kSegmentProd) ? kIndependent : kZero](const Flow& flow) {
    flow.out().assign(indexing.table_count(), empty);
    PutRows(flow, indexing, flow.in(), /*replaces=*/false);
  };
}

Transfer Scatter(const NodeView& op) {
  const std::optional<Indexing> found =
      Indexing::Of(op.output(), op.Get<int64_t>("axis"), op.input(2), op.input(1).rank());
  if (!found || TracedShape(op.input()) != TracedShape(op.output())) return nullptr;
  return [indexing = *found, replaces = op.Get<std::string>("mode") == "update"](const Flow& flow) {
    flow.TakeFirst();
    PutRows(flow, indexing, flow.in(2), replaces);
  };
}

}  // namespace

Rules IndexingRules() {
  return {
      {ops::kGather, Gather},      {ops::kScatter, Scatter},    {ops::kScatterAdd, Collect},
      {ops::kSegmentMax, Collect}, {ops::kSegmentMin, Collect}, {ops::kSegmentProd, Collect},
  };
}

}  // namespace cotangent::sparsity
