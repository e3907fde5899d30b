// Makes a copy of a graph in which some values are replaced by others. Internal.
//
// A graph's nodes never change, so this works in two steps. The replacements are appended to a
// draft, in which every value of the original can be read. The draft is then copied with those
// nodes moved into place, and without what is no longer needed.

#ifndef COTANGENT_TRAINING_TUNING_SPLICER_H_
#define COTANGENT_TRAINING_TUNING_SPLICER_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"

namespace cotangent {

// The annotation of a weight that surgery has added to be trained from its start.
inline constexpr const char* kNewWeight = "training/new";

class Splicer {
 public:
  explicit Splicer(const Graph& original);

  Graph& draft() { return draft_; }

  // Has every use of `old` read what `build` returns. That may read `old` itself, any source, and
  // whatever is computed before `old`. Unless `old` is a weight, it takes over the name and the
  // paths, and the name is free during the call.
  SDVariable Replace(const SDVariable& old, absl::FunctionRef<SDVariable()> build);

  // A node whose input has changed its sizes is first tried with `to` for each `from` in its shape.
  void Resize(int64_t from, int64_t to) { resize_ = {from, to}; }

  // Throws if an output cannot be computed any more, unless it is a loss.
  Graph Finish() &&;

 private:
  struct Splice {
    ValueId old;
    ValueId replacement;
    std::vector<NodeId> nodes;
  };
  // One node, or else the point from which a splice holds.
  struct Step {
    NodeId node = kNoNode;
    const Splice* splice = nullptr;
  };
  struct Reach;
  class Copier;

  std::vector<Step> Schedule() const;
  Reach Trace(const std::vector<Step>& steps, const std::vector<ValueId>& roots,
              bool spliced) const;

  Graph draft_;
  std::vector<ValueId> outputs_;
  std::vector<NodeId> original_nodes_;
  std::vector<Splice> splices_;
  std::optional<std::pair<int64_t, int64_t>> resize_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_SPLICER_H_
