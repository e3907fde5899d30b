#include "cotangent/serialization/onnx/import/speculation.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/logic.h"

namespace cotangent::onnx {
namespace {

bool Has(const Case& decisions, Decision one) { return std::ranges::count(decisions, one) > 0; }

std::span<const NodeId> NodesFrom(const Ir& ir, NodeId first) {
  const std::vector<NodeId>& nodes = ir.region(ir.current_region()).nodes;
  return {std::ranges::lower_bound(nodes, first), nodes.end()};
}

}  // namespace

// One node of the tree of decisions that leads to the arms. Each branch works on a copy.
class Speculation::Selector {
 public:
  Selector(Speculation& owner, const Selection& selection, NodeId first)
      : owner_(owner),
        selection_(selection),
        cloner_(owner.ir_, owner.ir_, {}, NamedCopies(owner)) {
    for (const Arm& arm : selection.arms) arms_.push_back(&arm);
    std::ranges::copy_if(NodesFrom(owner.ir_, first), std::back_inserter(pending_),
                         [&](NodeId id) { return owner.IsSpeculative(id); });
  }

  Variables Build() && {
    while (const std::optional<Decision> next = NextDecision()) {
      if (std::ranges::any_of(arms_, [&](const Arm* arm) { return !Has(arm->when, *next); })) {
        return Branch(next->test);
      }
      Require(*next);
    }
    Variables values = Obtain(arms_.front()->values);
    for (SDVariable& value : values) value = Checked(value);
    return values;
  }

 private:
  // The first copy of a value takes over its name, which errors in a run then quote.
  static CloneOptions NamedCopies(Speculation& owner) {
    const auto pass_names = [&owner](const Node& original, Variables copies) {
      NameTable& names = owner.ir_.names();
      const absl::Cleanup restore = [&names, outer = std::exchange(names.scope, "")] {
        names.scope = outer;
      };
      for (size_t i = 0; i < copies.size(); ++i) {
        if (!owner.copied_.insert(original.outputs[i]).second) continue;
        const std::string name = owner.ir_.value(original.outputs[i]).name;
        owner.ir_.Rename(original.outputs[i], names.Fresh(name));
        copies[i].Rename(name);
      }
      return copies;
    };
    return {.after_node = pass_names};
  }

  // All that comes before it in its case is decided, so its test is safe to compute.
  std::optional<Decision> NextDecision() const {
    for (const Decision decision : arms_.front()->when) {
      if (!Has(decided_, decision)) return decision;
    }
    return std::nullopt;
  }

  SDVariable Condition(int test) { return Obtain({selection_.conditions.at(test)}).front(); }

  // For a decision that every remaining arm makes, a check takes the place of a branch.
  void Require(Decision decision) {
    if (selection_.refusal) {
      const SDVariable condition = Condition(decision.test);
      requirement_ = Checked(decision.outcome ? condition : Not(condition));
      message_ = selection_.refusal(Joined(decided_, {!decision}));
    }
    decided_.push_back(decision);
  }

  SDVariable Checked(const SDVariable& x) const {
    return requirement_.valid() ? Check(x, requirement_, message_) : x;
  }

  Variables Branch(int test) {
    const SDVariable condition = Checked(Condition(test));
    const auto side = [&](Decision decision) {
      Selector inner = *this;
      inner.is_in_branch_ = true;
      inner.requirement_ = {};
      inner.decided_.push_back(decision);
      std::erase_if(inner.arms_, [&](const Arm* arm) { return Has(arm->when, !decision); });
      return std::move(inner).Build();
    };
    return Cond(condition, [&] { return side({test, true}); }, [&] { return side({test, false}); });
  }

  // What stands for speculative values here.
  Variables Obtain(const Variables& values) {
    const std::vector<ValueId> ids = IdsOf(values);
    const std::vector<NodeId> needed = NodesInUse(owner_.ir_, pending_, ids);
    std::erase_if(pending_, [&](NodeId id) { return std::ranges::binary_search(needed, id); });
    if (is_in_branch_) {
      cloner_.CloneNodes(needed);
    } else {
      for (const NodeId id : needed) owner_.speculative_[id] = false;
    }
    return cloner_.Lookup(ids);
  }

  Speculation& owner_;
  const Selection& selection_;
  Cloner cloner_;
  std::vector<const Arm*> arms_;  // Those that agree with `decided_`.
  Case decided_;
  std::vector<NodeId> pending_;  // The speculative nodes that have not been obtained.
  bool is_in_branch_ = false;
  // What must hold for the run to go on, with its message. Earlier requirements are checked on it.
  SDVariable requirement_;
  std::string message_;
};

void Speculation::Mark(NodeId first) {
  speculative_.resize(ir_.node_count());
  std::fill(speculative_.begin() + first, speculative_.end(), true);
}

Variables Speculation::Select(const Selection& selection, NodeId first) {
  if (selection.arms.front().values.empty()) return {};
  return Selector(*this, selection, first).Build();
}

void Speculation::DropRest(NodeId first) {
  std::vector<ValueId> ordinary;
  bool is_any_left = false;
  for (const NodeId id : NodesFrom(ir_, first)) {
    const std::vector<ValueId>& outputs = ir_.node(id).outputs;
    is_any_left |= IsSpeculative(id);
    if (!IsSpeculative(id)) ordinary.insert(ordinary.end(), outputs.begin(), outputs.end());
  }
  if (is_any_left) ir_.DropUnused(first, ordinary);
}

}  // namespace cotangent::onnx
