// The function is built once, in the graph itself, on stand-ins for one example. Nodes that do not
// depend on those serve as they are. Each of the others gets a counterpart from its op's rule, and
// is then dropped.

#include "cotangent/autodiff/batching.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <unordered_set>

#include "absl/container/flat_hash_map.h"
#include "cotangent/autodiff/reverse.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

// By the value for one example.
using Counterparts = absl::flat_hash_map<ValueId, SDVariable>;

class NodeInBatch final : public BatchedNode {
 public:
  NodeInBatch(const Ir& ir, const Node& node, const Counterparts& counterparts, const Dim& size)
      : BatchedNode(ir, node), size_(size), current_(inputs()), batched_(current_.size()) {
    for (size_t i = 0; i < current_.size(); ++i) {
      const auto entry = counterparts.find(node.inputs[i]);
      batched_[i] = entry != counterparts.end();
      if (batched_[i]) current_[i] = entry->second;
    }
  }

  const Dim& size() const override { return size_; }
  bool is_batched(int i) const override { return batched_[i]; }
  SDVariable Current(int i) const override { return current_[i]; }
  SDVariable Batched(int i) const override { return WithExamples(current_[i], input(i), size_); }

  Variables Vectorize(const Backward::Function& function, const Variables& arguments,
                      const std::vector<bool>& batched) const override {
    return Batch(function, arguments, batched, size_);
  }

  bool is_affected() const { return std::ranges::find(batched_, true) != batched_.end(); }

  Variables Outputs() const {
    if (descriptor().batch) {
      if (Variables outputs = descriptor().batch(*this); !outputs.empty()) return outputs;
    } else if (descriptor().elementwise) {
      return BatchByBroadcasting(*this);
    } else if (descriptor().follows_decomposition()) {
      return Vectorize([this](const Variables& in) { return Decompose(*this, in); }, current_,
                       batched_);
    }
    return ForEachExample([this](const Variables& in) { return Reapply(*this, in); }, current_,
                          batched_, size_);
  }

 private:
  const Dim& size_;
  Variables current_;
  std::vector<bool> batched_;
};

// Whether the nodes or the results read an output of `owner` that has an own size, or use that
// size.
bool UsesOwnSizes(const Ir& ir, const Node& owner, std::span<const NodeId> nodes,
                  const Variables& results) {
  if (owner.own_sizes.empty()) return false;
  std::vector<ValueId> read = IdsOf(results);
  SymbolSet symbols;
  for (const NodeId id : nodes) {
    read.insert(read.end(), ir.node(id).inputs.begin(), ir.node(id).inputs.end());
    CollectFreeSymbols(ir, ir.node(id), symbols);
  }
  const auto is_read = [&](ValueId id) {
    return ir.OwnsSizes(id) && std::ranges::find(read, id) != read.end();
  };
  const auto is_mentioned = [&](const Dim& size) { return symbols.contains(*SymbolName(size)); };
  return std::ranges::any_of(owner.outputs, is_read) ||
         std::ranges::any_of(owner.own_sizes, is_mentioned);
}

// Nothing if sizes depend on the example, as the trip count of a loop does in its gradient.
std::optional<Variables> NodeByNode(const Ir& ir, std::span<const NodeId> nodes,
                                    Counterparts counterparts, Variables results, const Dim& size) {
  for (const NodeId id : nodes) {
    const NodeInBatch op(ir, ir.node(id), counterparts, size);
    if (!op.is_affected()) continue;
    if (op.descriptor().defines_symbols || UsesOwnSizes(ir, op.node(), nodes, results))
      return std::nullopt;
    const Ir::ScopedOrigin origin(op.ir(), op.node().location);
    const Variables outputs = op.Outputs();
    for (int i = 0; i < op.output_count(); ++i) {
      if (outputs[i].rank() > op.output(i).rank()) counterparts[op.output(i).id()] = outputs[i];
    }
  }
  for (SDVariable& result : results) {
    if (const auto entry = counterparts.find(result.id()); entry != counterparts.end()) {
      result = entry->second;
    }
  }
  return results;
}

// Repeats in a loop the nodes that depend on the `example`. As with `NodeByNode`, a result that is
// the same for all gets no axis of examples, since the rules for loops count on that.
Variables ExampleByExample(std::span<const NodeId> nodes, const Variables& example,
                           const Variables& arguments, const std::vector<bool>& batched,
                           Variables results, const Dim& size) {
  Ir& ir = example.front().ir();
  std::unordered_set<ValueId> varying;
  for (size_t i = 0; i < example.size(); ++i) {
    if (batched[i]) varying.insert(example[i].id());
  }
  const std::vector<NodeId> repeated = NodesThatDependOn(ir, ir.current_region(), nodes, varying);
  std::vector<ValueId> stacked = IdsOf(results);
  std::erase_if(stacked, [&](ValueId id) { return !varying.contains(id); });
  const auto repeat = [&](const Variables& in) {
    Cloner cloner(ir, ir);
    cloner.Map(IdsOf(example), in);
    cloner.CloneNodes(repeated);
    return cloner.Lookup(stacked);
  };
  const Variables stacks = ForEachExample(repeat, arguments, batched, size);
  auto stack = stacks.begin();
  for (SDVariable& result : results) {
    if (varying.contains(result.id())) result = *stack++;
  }
  return results;
}

}  // namespace

Variables Batch(const Backward::Function& function, const Variables& arguments,
                const std::vector<bool>& batched, const Dim& size) {
  if (std::ranges::find(batched, true) == batched.end()) return function(arguments);
  Ir& ir = arguments.front().ir();
  const NodeId first = ir.node_count();
  Variables example = arguments;
  Counterparts counterparts;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!batched[i]) continue;
    example[i] = Identity(Full(ir, {arguments[i].dtype(), Part(arguments[i].shape(), 1)}, 0));
    counterparts[example[i].id()] = arguments[i];
  }

  const NodeId first_of_function = ir.node_count();
  const auto marks =
      std::tuple(ir.record().losses, ir.record().outputs, ir.record().state_updates.size());
  const Variables results = function(example);
  for (const SDVariable& result : results) ir.CheckVisible(ir.IdOf(result));
  if (marks !=
      std::tuple(ir.record().losses, ir.record().outputs, ir.record().state_updates.size())) {
    std::tie(ir.record().losses, ir.record().outputs, std::ignore) = marks;
    Fail(ErrorCode::kUnsupported,
         "a vectorised function cannot set losses or outputs, or update state ",
         "on each step. Return the value, and do that outside.");
  }
  const std::vector<NodeId>& listed = ir.region(ir.current_region()).nodes;
  const std::vector<NodeId> nodes = NodesInUse(
      ir, {std::ranges::lower_bound(listed, first_of_function), listed.end()}, IdsOf(results));

  std::optional<Variables> outputs = NodeByNode(ir, nodes, counterparts, results, size);
  if (!outputs) outputs = ExampleByExample(nodes, example, arguments, batched, results, size);
  ir.DropUnused(first, IdsOf(*outputs));
  return *std::move(outputs);
}

}  // namespace cotangent
