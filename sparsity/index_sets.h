// The sets of unknowns that elements depend on. Internal.
//
// A small set is a list of its members, which is stored once however often it arises. A large one
// is only a node that names the sets whose union it is. So a running sum, or a mean that is
// subtracted from every element, takes memory for each element and not for each pair, and only the
// sets of the final results are ever written out.

#ifndef COTANGENT_SPARSITY_INDEX_SETS_H_
#define COTANGENT_SPARSITY_INDEX_SETS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "cotangent/sparsity/adjacency.h"

namespace cotangent::sparsity {

using SetId = uint32_t;

// Two kinds of element depend on no unknown: one that is always 0, and any other.
inline constexpr SetId kZero = 0;
inline constexpr SetId kIndependent = 1;

// For a function that need not be 0 where its argument is.
inline SetId NotZero(SetId set) { return std::max(set, kIndependent); }

class IndexSets {
 public:
  explicit IndexSets(int32_t unknowns);
  IndexSets(const IndexSets&) = delete;
  IndexSets& operator=(const IndexSets&) = delete;

  static SetId Of(int32_t unknown) { return unknown + 2; }

  // The set of a sum: it is `kZero` only if all terms are.
  SetId Union(SetId a, SetId b) {
    if (a == b || std::min(a, b) <= kIndependent) return std::max(a, b);
    const SetId both[] = {a, b};
    return Union(both);
  }
  SetId Union(std::span<const SetId> sets);
  // The set of a product.
  SetId Product(SetId a, SetId b) { return a == kZero || b == kZero ? kZero : Union(a, b); }

  // For the state of a loop: a set that holds `initial`, and whatever `Close` adds to it later.
  // That may itself be a union with this set.
  SetId Open(SetId initial);
  void Close(SetId open, SetId next);

  // A row for each set. Nothing if there would be more than `kMostEntries`.
  std::optional<Adjacency> Members(std::span<const SetId> sets) const;

 private:
  struct Node {
    int64_t first;  // In `items_`.
    uint32_t count;
    bool is_union;  // Whether the items are sets, and not unknowns.
  };
  // Hashes and compares sets by their items.
  struct ByItems {
    const IndexSets* sets;

    size_t operator()(SetId set) const;
    bool operator()(SetId a, SetId b) const;
  };
  class Search;

  std::span<const uint32_t> ItemsOf(SetId set) const {
    return std::span(items_).subspan(nodes_[set].first, nodes_[set].count);
  }
  SetId Add(std::span<const uint32_t> items, bool is_union);
  // The set with those items, which are added only if they are new.
  SetId Intern(std::span<const uint32_t> items, bool is_union);

  int32_t unknowns_;
  std::vector<Node> nodes_;
  std::vector<uint32_t> items_;
  absl::flat_hash_set<SetId, ByItems, ByItems> interned_;
  // For `Union`: the distinct parts, and their members so far.
  std::vector<bool> is_part_;
  std::vector<SetId> parts_;
  std::vector<uint32_t> members_;
  std::vector<uint32_t> merged_;
};

}  // namespace cotangent::sparsity

#endif  // COTANGENT_SPARSITY_INDEX_SETS_H_
