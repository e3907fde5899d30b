#include "cotangent/compiler/passes/form_clusters.h"

#include <algorithm>
#include <utility>

#include "cotangent/compiler/passes/form_row_chains.h"
#include "cotangent/compiler/passes/group_elementwise.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

using Fusion = KernelRule::Fusion;

// Joins elementwise groups to the anchors beside them. An anchor moves to the group's place in the
// schedule, and leaves an empty cluster behind.
class AnchorFusion {
 public:
  AnchorFusion(const Function& function, const Target& target)
      : ir_(*function.ir),
        target_(target),
        clusters_(FormRowChains(function, GroupElementwise(function, target), target)),
        values_(ir_.value_count()) {
    for (int i = 0; i < std::ssize(clusters_); ++i) {
      const Cluster& cluster = clusters_[i];
      for (const ValueId id : cluster.outputs) values_[id].cluster = i;
      for (const ValueId id : InputsOf(cluster)) {
        if (values_[id].readers++ == 0) values_[id].first_reader = i;
      }
    }
    for (const ValueId id : function.Results()) ++values_[id].readers;
    for (const StateUpdate& update : function.updates) values_[update.value].is_update = true;
  }

  // A product hides the memory traffic of its epilogue wholly, so epilogues have the first choice.
  std::vector<Cluster> Run() && {
    for (int i = 0; i < std::ssize(clusters_); ++i) JoinAsEpilogue(i);
    for (int i = 0; i < std::ssize(clusters_); ++i) JoinPrologueOf(i);
    std::erase_if(clusters_, [](const Cluster& x) {
      return !x.anchor && !x.epilogue && !x.chain && !x.unrolled;
    });
    return std::move(clusters_);
  }

 private:
  static constexpr int kNone = -1;

  struct ValueFacts {
    int cluster = kNone;
    int first_reader = kNone;
    int readers = 0;  // Clusters, and the function's results.
    bool is_update = false;
  };

  // The values that a cluster's kernel reads, before any fusion.
  std::vector<ValueId> InputsOf(const Cluster& cluster) const {
    if (cluster.chain) return RowChain::ValuesOf(cluster.chain->inputs);
    if (cluster.unrolled) return cluster.unrolled->inputs;
    if (!cluster.anchor) return cluster.epilogue->inputs;
    const NodeView op(ir_, ir_.node(*cluster.anchor));
    std::vector<ValueId> inputs = op.node().inputs;
    if (const KernelRule* rule = target_.FindRule(op); rule && !rule->reads_forward_result)
      inputs.erase(inputs.begin() + GradientView(op).input_count());
    return inputs;
  }

  NodeView AnchorOf(int i) const { return {ir_, ir_.node(*clusters_[i].anchor)}; }

  bool IsLoneAnchor(int i) const {
    return i != kNone && clusters_[i].anchor && !clusters_[i].epilogue && !clusters_[i].prologue;
  }

  bool Takes(int i, Fusion fusion) const {
    const KernelRule* rule = IsLoneAnchor(i) ? target_.FindRule(AnchorOf(i)) : nullptr;
    return rule && rule->fusion == fusion;
  }

  // A group that updates variables stays by itself, so that it can be put last and write in place.
  bool IsFreeGroup(int i) const {
    return i != kNone && !clusters_[i].anchor && clusters_[i].epilogue &&
           std::ranges::none_of(clusters_[i].outputs,
                                [&](ValueId id) { return values_[id].is_update; });
  }

  // The value that `id` is a reshape of, if nothing else reads that value; and otherwise `id`.
  ValueId BeforeReshape(ValueId id) const {
    const int i = values_[id].cluster;
    if (!IsLoneAnchor(i) || !AnchorOf(i).Is(ops::kReshape)) return id;
    const ValueId input = AnchorOf(i).node().inputs[0];
    return values_[input].readers == 1 ? input : id;
  }

  // Whether `read` is the anchor's first result, and the others are not needed until after `i`.
  bool MayMoveTo(int anchor, ValueId read, int i) const {
    const std::vector<ValueId>& results = AnchorOf(anchor).node().outputs;
    return results.front() == read && std::ranges::all_of(Part(results, 1), [&](ValueId id) {
             return values_[id].first_reader == kNone || values_[id].first_reader > i;
           });
  }

  // An anchor can be put off until the first reader of its result. Of several, the latest is taken,
  // since the results of the others have left the cache by then anyway.
  void JoinAsEpilogue(int i) {
    if (!IsFreeGroup(i)) return;
    Cluster& cluster = clusters_[i];
    const Dims& shape = ir_.value(cluster.outputs.front()).type.shape;
    int anchor = kNone;
    ValueId read = 0;
    for (const ValueId id : cluster.epilogue->inputs) {
      const int candidate = values_[BeforeReshape(id)].cluster;
      if (candidate > anchor && values_[id].first_reader == i &&
          ir_.value(id).type.shape == shape && Takes(candidate, Fusion::kEpilogue) &&
          MayMoveTo(candidate, BeforeReshape(id), i)) {
        anchor = candidate;
        read = id;
      }
    }
    if (anchor == kNone) return;
    if (values_[read].cluster != anchor) {
      cluster.reshape = std::exchange(clusters_[values_[read].cluster], {}).anchor;
    }
    cluster.anchor = std::exchange(clusters_[anchor], {}).anchor;
    if (values_[read].readers > 1) cluster.outputs.push_back(read);
    cluster.outputs = Joined(cluster.outputs, Part(AnchorOf(i).node().outputs, 1));
  }

  // An anchor of one input can be brought forward to wherever that input is computed.
  void JoinPrologueOf(int i) {
    if (!Takes(i, Fusion::kPrologue)) return;
    const ValueId read = AnchorOf(i).node().inputs[0];
    if (!IsFreeGroup(values_[read].cluster)) return;
    Cluster& cluster = clusters_[values_[read].cluster];
    const Cluster anchor = std::exchange(clusters_[i], {});
    cluster.prologue = std::exchange(cluster.epilogue, std::nullopt);
    cluster.anchor = anchor.anchor;
    if (values_[read].readers == 1) std::erase(cluster.outputs, read);
    cluster.outputs = Joined(cluster.outputs, anchor.outputs);
  }

  const Ir& ir_;
  const Target& target_;
  std::vector<Cluster> clusters_;
  std::vector<ValueFacts> values_;
};

}  // namespace

std::vector<Cluster> FormClusters(const Function& function, const Target& target) {
  return AnchorFusion(function, target).Run();
}

}  // namespace cotangent
