// Gathers and scatters. Indices that are fixed are followed. Others may be any of their `Choices`,
// or else any position along the axis.

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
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

  // For other indices: the union over the positions that each may have.
  std::vector<SetId> FromTable(IndexSets& sets, const std::vector<SetId>& table,
                               const Traced& indices) const {
    std::vector<SetId> rows(rows_count());
    Move(sets, indices, table, table_, &Group::positions, rows, rows_, &Group::indices);
    return rows;
  }
  void AddToTable(IndexSets& sets, const std::vector<SetId>& rows, const Traced& indices,
                  std::vector<SetId>& table) const {
    Move(sets, indices, rows, rows_, &Group::indices, table, table_, &Group::positions);
  }

 private:
  // Indices that have the same choices, and those.
  struct Group {
    std::vector<int64_t> indices;
    std::vector<int64_t> positions;
  };
  using Side = std::vector<int64_t> Group::*;

  std::vector<Group> GroupsOf(const Traced& indices) const {
    const int64_t size = table_[1];
    const std::optional<Choices>& choices = indices.choices;
    if (!is_known_ || !choices || choices->first.size() != rows_[1] || choices->count > size) {
      Group all = {std::vector<int64_t>(rows_[1]), std::vector<int64_t>(size)};
      std::iota(all.indices.begin(), all.indices.end(), 0);
      std::iota(all.positions.begin(), all.positions.end(), 0);
      return {std::move(all)};
    }
    std::vector<Group> groups;
    absl::flat_hash_map<int64_t, size_t> group_of;
    int64_t index = 0;
    for (const int64_t first : choices->first.ToVector<int64_t>()) {
      const auto [entry, is_new] = group_of.emplace(first, groups.size());
      if (is_new) groups.emplace_back();
      Group& group = groups[entry->second];
      group.indices.push_back(index++);
      for (int64_t k = 0; is_new && k < choices->count; ++k) {
        const int64_t offset = k * choices->step;
        if (first >= -size - offset && first < size - offset)
          group.positions.push_back((first + offset + size) % size);
      }
    }
    return groups;
  }

  // Adds all that a group has on one side to each of its elements on the other.
  void Move(IndexSets& sets, const Traced& indices, const std::vector<SetId>& from,
            const Shape& from_shape, Side from_side, std::vector<SetId>& to, const Shape& to_shape,
            Side to_side) const {
    std::vector<SetId> terms;
    for (const Group& group : GroupsOf(indices)) {
      for (int64_t line = 0; line < table_[0] * table_[2]; ++line) {
        const auto offset = [&](const Shape& shape, int64_t at) {
          return (line / shape[2] * shape[1] + at) * shape[2] + line % shape[2];
        };
        terms.clear();
        for (const int64_t at : group.*from_side) terms.push_back(from[offset(from_shape, at)]);
        const SetId all = sets.Union(terms);
        for (const int64_t at : group.*to_side)
          to[offset(to_shape, at)] = sets.Union(to[offset(to_shape, at)], all);
      }
    }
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
      flow.out() = indexing.FromTable(flow.sets, flow.in(), *flow.inputs[1]);
  };
}

// Puts the rows in the first output, which holds the table.
void PutRows(const Flow& flow, const Indexing& indexing, const std::vector<SetId>& rows,
             bool replaces) {
  std::vector<SetId>& table = flow.out();
  const auto put = [&](int64_t to, int64_t from) {
    table[to] = replaces ? rows[from] : flow.sets.Union(table[to], rows[from]);
  };
  if (!indexing.ForEachPair(*flow.inputs[1], put))
    indexing.AddToTable(flow.sets, rows, *flow.inputs[1], table);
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
