#include "cotangent/compiler/passes/form_row_chains.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "cotangent/compiler/passes/row_splits.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

// A chain stops looking for members after so many clusters in a row that cannot join it.
constexpr size_t kPatience = 64;

// A larger array stays whole, so that a run is refused for its memory and does not go on for days.
constexpr int64_t kMostBytes = int64_t{1} << 40;

using Members = std::vector<RowChain::Member>;

// What is known of the whole function. Each cluster is one anchor, or one elementwise or unrolled
// group.
struct Facts {
  Facts(const Function& function, const std::vector<Cluster>& clusters, const Target& for_target)
      : ir(*function.ir),
        target(for_target),
        readers(ir.value_count()),
        is_update(ir.value_count()),
        is_in_epilogue(ir.node_count()) {
    std::vector<bool> awaits_epilogue(ir.value_count());
    for (const Cluster& cluster : clusters) {
      bool follows_anchor = false;
      for (const ValueId id : InputsOf(cluster))
        follows_anchor |= readers[id]++ == 0 && awaits_epilogue[id];
      if (cluster.unrolled) continue;
      if (cluster.epilogue) {
        is_in_epilogue[cluster.epilogue->nodes.front()] = follows_anchor;
      } else if (const NodeView op = View(*cluster.anchor); op.output_count() > 0) {
        const KernelRule* rule = target.FindRule(op);
        awaits_epilogue[op.output().id()] = rule ? rule->fusion == KernelRule::Fusion::kEpilogue
                                                 : follows_anchor && op.Is(ops::kReshape);
      }
    }
    for (const ValueId id : function.Results()) ++readers[id];
    for (const StateUpdate& update : function.updates) is_update[update.value] = true;
  }

  NodeView View(NodeId id) const { return {ir, ir.node(id)}; }

  const std::vector<ValueId>& InputsOf(const Cluster& cluster) const {
    if (cluster.unrolled) return cluster.unrolled->inputs;
    return cluster.anchor ? ir.node(*cluster.anchor).inputs : cluster.epilogue->inputs;
  }

  bool IsView(const Cluster& cluster) const {
    return cluster.anchor &&
           View(*cluster.anchor)
               .IsOneOf({ops::kReshape, ops::kTranspose, ops::kBroadcastTo, ops::kSlice});
  }

  // The ways to split a cluster. All the nodes of a group are split along the same axis.
  std::vector<Members> SplitsOf(const Cluster& cluster) const {
    if (cluster.unrolled) return {};
    const std::vector<NodeId> nodes = cluster.Nodes();
    std::vector<Members> ways;
    for (RowSplit& split : cotangent::SplitsOf(View(nodes.front())))
      ways.push_back({{nodes.front(), std::move(split)}});
    for (const NodeId id : nodes | std::views::drop(1)) {
      const std::vector<RowSplit> splits = cotangent::SplitsOf(View(id));
      for (Members& way : ways) {
        const auto same = std::ranges::find(splits, way.front().split.outputs, &RowSplit::outputs);
        if (same != splits.end()) way.push_back({id, *same});
      }
    }
    std::erase_if(ways, [&](const Members& way) { return way.size() < nodes.size(); });
    return ways;
  }

  const Ir& ir;
  const Target& target;
  std::vector<int> readers;     // By value: clusters, and the function's results.
  std::vector<bool> is_update;  // By value.
  // By the first node of a group: whether an anchor may take the group as its epilogue.
  std::vector<bool> is_in_epilogue;
};

// A cluster with one way to split it, and the sizes that decide whether it gains by that.
struct Candidate {
  Candidate(const Ir& ir, const Cluster& of, Members way) : cluster(&of), members(std::move(way)) {
    std::unordered_set<ValueId> own;
    for (const auto& [id, split] : members) {
      const Node& node = ir.node(id);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (!own.contains(node.inputs[i])) inputs.insert({node.inputs[i], split.inputs[i]});
      }
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        own.insert(node.outputs[i]);
        if (of.IsOutput(node.outputs[i])) outputs.insert({node.outputs[i], split.outputs[i]});
      }
    }
    // A tile's term of a sum needs 32 bits. Of the ops on 16-bit floats, `sum` alone gives it
    // those.
    const bool widens = ir.node(members.front().node).op->name == ops::kSum;
    for (const auto* side : {&inputs, &outputs}) {
      for (const auto& [id, axis] : *side) {
        const TensorType& type = ir.value(id).type;
        is_possible &=
            axis != kSummed || (IsFloat(type.dtype) && (widens || SizeOf(type.dtype) >= 4));
        Count(type, axis);
      }
    }
  }

  void Count(const TensorType& type, int axis) {
    const int64_t bytes = BytesOf(type);
    is_possible &= bytes <= kMostBytes && type.dtype != DataType::kString;
    if (!is_possible) return;
    if (axis < 0) {
      shared_bytes += bytes;
    } else {
      split_bytes += bytes;
      largest_bytes = std::max(largest_bytes, bytes);
      rows = std::gcd(rows, type.shape[axis].value());
    }
  }

  const Cluster* cluster;
  Members members;
  std::set<RowChain::Operand> inputs;
  std::set<RowChain::Operand> outputs;
  bool is_possible = true;
  int64_t rows = 0;  // 0 if nothing is split.
  int64_t split_bytes = 0;
  int64_t largest_bytes = 0;  // Of one split operand.
  int64_t shared_bytes = 0;   // Of the operands that are shared or summed.
};

// Grows one chain. It is shown the clusters in order, from the first that may start it.
class ChainGrower {
 public:
  explicit ChainGrower(const Facts& facts) : facts_(facts), tiling_(facts.target.row_tiling) {}

  enum class Place : uint8_t { kBefore, kInside, kAfter };

  bool IsReadBy(const Cluster& cluster) const { return Reads(cluster, axes_); }

  Place Add(const Cluster& cluster) {
    const bool reads_chain = IsReadBy(cluster);
    const bool has_to_wait = Reads(cluster, later_);
    if (!has_to_wait && (reads_chain || MayStart(cluster)) && TryToJoin(cluster, reads_chain))
      return Place::kInside;
    if (!reads_chain && !has_to_wait) return Place::kBefore;
    later_.insert(cluster.outputs.begin(), cluster.outputs.end());
    return Place::kAfter;
  }

  // Nothing if the chain would not pay. `views` receives the members that have to be repeated after
  // the chain, because their results are read outside it.
  std::optional<RowChain> Finish(std::vector<const Cluster*>& views) const {
    const int64_t threads = tiling_.threads;
    if (!links_anchors_ || inner_bytes_ < threads * tiling_.least_bytes) return std::nullopt;
    RowChain chain = {.rows = rows_, .tile_rows = TileRows()};
    if (chain.tile_rows == rows_) return std::nullopt;
    FindOperands(chain, views);
    for (const Candidate& link : links_)
      chain.members.insert(chain.members.end(), link.members.begin(), link.members.end());
    return chain;
  }

 private:
  bool Reads(const Cluster& cluster, const auto& values) const {
    return std::ranges::any_of(facts_.InputsOf(cluster),
                               [&](ValueId id) { return values.contains(id); });
  }

  // Whether a cluster that reads nothing of the chain may be in it. Elementwise work stays with the
  // anchor that can hide it, and labels stay whole so that they can be checked.
  bool MayStart(const Cluster& cluster) const {
    if (cluster.outputs.empty() || facts_.IsView(cluster)) return false;
    const TensorType& type = facts_.ir.value(cluster.outputs.front()).type;
    return IsFloat(type.dtype) && BytesOf(type) >= tiling_.least_bytes / 64 &&
           !(cluster.epilogue && facts_.is_in_epilogue[cluster.epilogue->nodes.front()]);
  }

  // A chain starts along the outermost axis of a result, which the ops after it are the most likely
  // to leave alone. A sequence in a batch of one counts too.
  bool IsAlongBatch(const Candidate& candidate) const {
    const auto [id, axis] = *candidate.outputs.begin();
    const Dims& shape = facts_.ir.value(id).type.shape;
    return (axis == 0 || (axis == 1 && shape.size() == 3 && shape[0].value() == 1)) &&
           (rows_ == 0 || candidate.rows % rows_ == 0);
  }

  bool Continues(const Candidate& candidate) const {
    const std::optional<NodeId> anchor = candidate.cluster->anchor;
    const KernelRule* rule = anchor ? facts_.target.FindRule(facts_.View(*anchor)) : nullptr;
    return std::ranges::all_of(candidate.inputs, [&](RowChain::Operand input) {
      const auto inside = axes_.find(input.value);
      if (inside == axes_.end()) return input.axis != kSummed;
      const bool is_checked =
          rule && rule->check_integers && !IsFloat(facts_.ir.value(input.value).type.dtype);
      return input.axis == inside->second && !is_checked;
    });
  }

  bool TryToJoin(const Cluster& cluster, bool reads_chain) {
    // Updates run last, and in place.
    if (cluster.outputs.empty() ||
        std::ranges::any_of(cluster.outputs, [&](ValueId id) { return facts_.is_update[id]; }))
      return false;
    for (Members& way : facts_.SplitsOf(cluster)) {
      Candidate candidate(facts_.ir, cluster, std::move(way));
      if (!Continues(candidate) || !(reads_chain || IsAlongBatch(candidate))) continue;
      if (!Pays(candidate)) return false;
      Join(std::move(candidate));
      return true;
    }
    return false;
  }

  // The most tiles over which a cluster's shared operands are a small part of its work.
  int64_t MostTiles(const Candidate& candidate) const {
    const int64_t overhead = tiling_.least_ratio * candidate.shared_bytes;
    return overhead == 0 ? candidate.rows : candidate.split_bytes / overhead;
  }

  bool Pays(const Candidate& candidate) const {
    if (!candidate.is_possible || candidate.rows == 0) return candidate.is_possible;
    const int64_t rows = std::gcd(rows_, candidate.rows);
    // A thread that has one row more than another must not keep that one waiting for long.
    const bool is_balanced = 8 * RoundUp(rows, tiling_.threads) <= 9 * rows;
    return rows > 1 && is_balanced && MostTiles(candidate) >= std::max(2, tiling_.threads) &&
           candidate.shared_bytes <=
               std::max(tiling_.most_shared_bytes, candidate.split_bytes / rows / 2);
  }

  void Join(Candidate candidate) {
    const Cluster& cluster = *candidate.cluster;
    const bool is_anchor = cluster.anchor && !facts_.IsView(cluster);
    const bool follows_anchor = Reads(cluster, after_anchor_);
    links_anchors_ |= is_anchor && follows_anchor;
    for (const auto& [id, axis] : candidate.inputs) {
      if (axis >= 0 && !facts_.IsView(cluster) && after_anchor_.contains(id))
        inner_bytes_ += BytesOf(facts_.ir.value(id).type);
    }
    for (const auto& [id, axis] : candidate.outputs) {
      axes_.emplace(id, axis);
      if (is_anchor || follows_anchor) after_anchor_.insert(id);
    }
    if (candidate.rows > 0) {
      rows_ = std::gcd(rows_, candidate.rows);
      most_tiles_ = std::min({most_tiles_, MostTiles(candidate), rows_});
      largest_bytes_ = std::max(largest_bytes_, candidate.largest_bytes);
    }
    links_.push_back(std::move(candidate));
  }

  // There are as many tiles as the cache asks for and the shared operands allow. Where a thread has
  // only a few, their rounded size has to leave every thread the same number.
  int64_t TileRows() const {
    constexpr int64_t kFewTiles = 8;
    const int64_t threads = tiling_.threads;
    const int64_t wanted = std::min(largest_bytes_ / tiling_.tile_bytes, most_tiles_);
    const auto rows_for = [&](int64_t tiles_each) { return CeilDiv(rows_, tiles_each * threads); };
    int64_t each = std::max<int64_t>(wanted / threads, 1);
    while (each > 1 && each <= kFewTiles && CeilDiv(rows_, rows_for(each)) % threads != 0) --each;
    return rows_for(each);
  }

  // A view that is read outside is made again there, since an output of a chain has its own memory.
  void FindOperands(RowChain& chain, std::vector<const Cluster*>& views) const {
    std::unordered_map<ValueId, int> inner_readers;
    std::set<RowChain::Operand> inputs;
    for (const Candidate& link : std::views::reverse(links_)) {
      const auto escapes = [&](RowChain::Operand output) {
        return inner_readers[output.value] < facts_.readers[output.value];
      };
      if (facts_.IsView(*link.cluster) && escapes(*link.outputs.begin())) {
        views.push_back(link.cluster);
      } else {
        std::ranges::copy_if(link.outputs, std::back_inserter(chain.outputs), escapes);
        for (const ValueId id : facts_.InputsOf(*link.cluster)) ++inner_readers[id];
      }
      std::ranges::copy_if(link.inputs, std::inserter(inputs, inputs.end()),
                           [&](RowChain::Operand input) { return !axes_.contains(input.value); });
    }
    std::ranges::reverse(views);
    chain.inputs.assign(inputs.begin(), inputs.end());
  }

  const Facts& facts_;
  const RowTiling& tiling_;
  std::vector<Candidate> links_;
  std::unordered_map<ValueId, int> axes_;  // Of the members' results.
  std::unordered_set<ValueId> later_;      // What has to wait for the whole chain.
  // Unless one anchor leads to another, clusters already keep everything in the cache.
  std::unordered_set<ValueId> after_anchor_;
  bool links_anchors_ = false;
  int64_t rows_ = 0;
  int64_t most_tiles_ = std::numeric_limits<int64_t>::max();
  int64_t largest_bytes_ = 0;
  int64_t inner_bytes_ = 0;  // What its steps read of each other's results.
};

class Scheduler {
 public:
  Scheduler(const Function& function, std::vector<Cluster> clusters, const Target& target)
      : clusters_(std::move(clusters)),
        facts_(function, clusters_, target),
        has_been_tried_(clusters_.size()) {
    for (size_t i = 0; i < clusters_.size(); ++i) waiting_.push_back(i);
  }

  std::vector<Cluster> Run() && {
    while (!waiting_.empty()) {
      if (!has_been_tried_[waiting_.front()] && ScheduleChain()) continue;
      schedule_.push_back(std::move(clusters_[waiting_.front()]));
      waiting_.pop_front();
    }
    return std::move(schedule_);
  }

 private:
  using enum ChainGrower::Place;

  // How many of the waiting clusters a chain spans. It ends with a member that reads another: a
  // later one would gain nothing by joining, and its result would be kept from then until it is
  // needed.
  size_t Reach() const {
    ChainGrower grower(facts_);
    if (grower.Add(clusters_[waiting_.front()]) != kInside) return 0;
    size_t reach = 1;
    for (size_t i = 1; i < std::min(waiting_.size(), reach + kPatience); ++i) {
      const Cluster& cluster = clusters_[waiting_[i]];
      const bool reads_chain = grower.IsReadBy(cluster);
      if (grower.Add(cluster) == kInside && reads_chain) reach = i + 1;
    }
    return reach;
  }

  // Tries to start a chain at the first waiting cluster. If it fails, the order stays as it is.
  bool ScheduleChain() {
    const size_t end = Reach();
    if (end == 0) return false;
    ChainGrower grower(facts_);
    std::vector<ChainGrower::Place> places;
    for (size_t i = 0; i < end; ++i) {
      if (places.emplace_back(grower.Add(clusters_[waiting_[i]])) == kInside && i > 0)
        has_been_tried_[waiting_[i]] = true;
    }
    std::vector<const Cluster*> views;
    std::optional<RowChain> chain = grower.Finish(views);
    if (!chain) return false;

    std::vector<size_t> after;
    after.reserve(end);
    for (const Cluster* view : views) after.push_back(view - clusters_.data());
    for (size_t i = 0; i < end; ++i, waiting_.pop_front()) {
      if (places[i] == kBefore) schedule_.push_back(std::move(clusters_[waiting_.front()]));
      if (places[i] == kAfter) after.push_back(waiting_.front());
    }
    waiting_.insert(waiting_.begin(), after.begin(), after.end());
    Cluster& cluster = schedule_.emplace_back();
    cluster.outputs = RowChain::ValuesOf(chain->outputs);
    cluster.chain = std::move(chain);
    return true;
  }

  std::vector<Cluster> clusters_;
  Facts facts_;
  std::deque<size_t> waiting_;
  // By cluster: whether it was in a chain that did not pay, in which case it starts no other.
  std::vector<bool> has_been_tried_;
  std::vector<Cluster> schedule_;
};

}  // namespace

std::vector<Cluster> FormRowChains(const Function& function, std::vector<Cluster> clusters,
                                   const Target& target) {
  if (target.row_tiling.tile_bytes == 0) return clusters;
  return Scheduler(function, std::move(clusters), target).Run();
}

}  // namespace cotangent
