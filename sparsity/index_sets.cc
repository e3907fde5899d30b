#include "cotangent/sparsity/index_sets.h"

#include <bit>
#include <iterator>
#include <queue>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/types/span.h"

namespace cotangent::sparsity {
namespace {

constexpr size_t kMostListedMembers = 64;

}  // namespace

size_t IndexSets::ByItems::operator()(SetId set) const {
  const std::span<const uint32_t> items = sets->ItemsOf(set);
  return absl::HashOf(absl::MakeConstSpan(items.data(), items.size()));
}

bool IndexSets::ByItems::operator()(SetId a, SetId b) const {
  return sets->nodes_[a].is_union == sets->nodes_[b].is_union &&
         std::ranges::equal(sets->ItemsOf(a), sets->ItemsOf(b));
}

IndexSets::IndexSets(int32_t unknowns)
    : unknowns_(unknowns), interned_(0, ByItems{this}, ByItems{this}) {
  Add({}, false);
  Add({}, false);
  for (uint32_t unknown = 0; std::cmp_less(unknown, unknowns); ++unknown) Add({&unknown, 1}, false);
}

SetId IndexSets::Add(std::span<const uint32_t> items, bool is_union) {
  nodes_.push_back({std::ssize(items_), static_cast<uint32_t>(items.size()), is_union});
  items_.insert(items_.end(), items.begin(), items.end());
  return static_cast<SetId>(nodes_.size() - 1);
}

SetId IndexSets::Intern(std::span<const uint32_t> items, bool is_union) {
  const auto [entry, is_new] = interned_.insert(Add(items, is_union));
  if (!is_new) {
    items_.resize(nodes_.back().first);
    nodes_.pop_back();
  }
  return *entry;
}

SetId IndexSets::Union(std::span<const SetId> sets) {
  if (is_part_.size() < nodes_.size()) is_part_.resize(2 * nodes_.size());
  SetId greatest = kZero;
  parts_.clear();
  for (const SetId set : sets) {
    greatest = std::max(greatest, set);
    if (set <= kIndependent || is_part_[set]) continue;
    is_part_[set] = true;
    parts_.push_back(set);
  }
  for (const SetId set : parts_) is_part_[set] = false;
  if (parts_.size() <= 1) return greatest;

  members_.clear();
  for (const SetId set : parts_) {
    merged_.clear();
    if (!nodes_[set].is_union)
      std::ranges::set_union(members_, ItemsOf(set), std::back_inserter(merged_));
    if (nodes_[set].is_union || merged_.size() > kMostListedMembers) {
      std::ranges::sort(parts_);
      return Intern(parts_, /*is_union=*/true);
    }
    members_.swap(merged_);
  }
  return Intern(members_, /*is_union=*/false);
}

SetId IndexSets::Open(SetId initial) {
  const SetId parts[] = {initial, kZero};
  return Add(parts, /*is_union=*/true);
}

void IndexSets::Close(SetId open, SetId next) { items_[nodes_[open].first + 1] = next; }

// Writes out 64 unions at a time, with a bit for each, so that they share one walk through the sets
// below them. The latest set goes first, so a set is visited again only around a loop.
class IndexSets::Search {
 public:
  static constexpr size_t kWidth = 64;

  explicit Search(const IndexSets& sets)
      : sets_(sets),
        reached_by_(sets.nodes_.size()),
        is_pending_(sets.nodes_.size()),
        held_by_(sets.unknowns_) {}

  // Appends a row for each of the unions.
  void Run(std::span<const SetId> unions, Adjacency& rows) {
    for (size_t i = 0; i < unions.size(); ++i) Reach(unions[i], uint64_t{1} << i);
    while (!pending_.empty()) {
      const SetId set = pending_.top();
      pending_.pop();
      is_pending_[set] = false;
      for (const uint32_t item : sets_.ItemsOf(set)) {
        if (sets_.nodes_[set].is_union) {
          Reach(item, reached_by_[set]);
        } else {
          if (held_by_[item] == 0) held_.push_back(static_cast<int32_t>(item));
          held_by_[item] |= reached_by_[set];
        }
      }
    }
    for (const SetId set : std::exchange(reached_, {})) reached_by_[set] = 0;

    std::ranges::sort(held_);
    std::vector<std::vector<int32_t>> members(unions.size());
    for (const int32_t unknown : std::exchange(held_, {})) {
      for (uint64_t& bits = held_by_[unknown]; bits != 0; bits &= bits - 1)
        members[std::countr_zero(bits)].push_back(unknown);
    }
    for (const std::vector<int32_t>& row : members) {
      rows.columns.insert(rows.columns.end(), row.begin(), row.end());
      rows.EndRow();
    }
  }

 private:
  void Reach(SetId set, uint64_t bits) {
    if ((bits & ~reached_by_[set]) == 0) return;
    if (reached_by_[set] == 0) reached_.push_back(set);
    reached_by_[set] |= bits;
    if (!is_pending_[set]) pending_.push(set);
    is_pending_[set] = true;
  }

  const IndexSets& sets_;
  std::vector<uint64_t> reached_by_;  // By set.
  std::vector<bool> is_pending_;      // By set.
  std::vector<uint64_t> held_by_;     // By unknown.
  std::vector<SetId> reached_;
  std::vector<int32_t> held_;
  std::priority_queue<SetId> pending_;
};

std::optional<Adjacency> IndexSets::Members(std::span<const SetId> sets) const {
  std::vector<SetId> unions;
  absl::flat_hash_map<SetId, int32_t> row_of;
  for (const SetId set : sets) {
    if (nodes_[set].is_union && row_of.emplace(set, unions.size()).second) unions.push_back(set);
  }
  Adjacency written;
  Search search(*this);
  for (size_t first = 0; first < unions.size(); first += Search::kWidth) {
    search.Run(std::span(unions).subspan(first, std::min(Search::kWidth, unions.size() - first)),
               written);
    if (std::ssize(written.columns) > kMostEntries) return std::nullopt;
  }

  int64_t entries = 0;
  for (const SetId set : sets)
    entries += nodes_[set].is_union ? std::ssize(written[row_of[set]]) : nodes_[set].count;
  if (entries > kMostEntries) return std::nullopt;
  Adjacency rows = {unknowns_};
  rows.columns.reserve(entries);
  for (const SetId set : sets) {
    if (nodes_[set].is_union) {
      std::ranges::copy(written[row_of[set]], std::back_inserter(rows.columns));
    } else {
      std::ranges::copy(ItemsOf(set), std::back_inserter(rows.columns));
    }
    rows.EndRow();
  }
  return rows;
}

}  // namespace cotangent::sparsity
