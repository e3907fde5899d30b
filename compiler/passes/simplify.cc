#include "cotangent/compiler/passes/simplify.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "absl/hash/hash.h"
#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/compiler/rewrite_rule.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

// Larger results are left to the executor, which is faster and need not keep them.
constexpr int64_t kMostFoldedElements = 4096;

size_t HashOf(const Node& node) {
  size_t hash = absl::HashOf(node.op, node.inputs, ToShape(AttributeDims(node)));
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* array = std::get_if<NDArray>(&attribute); array && array->IsContiguous()) {
      hash = absl::HashOf(hash, Residency::HeadOf(*array));
    }
  }
  return hash;
}

bool KeepsType(const SDVariable& y) { return ProducerOf(y)->input().type() == y.type(); }

bool KeepsAxes(const SDVariable& y) {
  Shape axes = ProducerOf(y)->Ints("axes");
  for (int64_t& axis : axes) axis = NormalizeAxis(axis, y.rank());
  return axes == AxesInOrder(y.rank());
}

bool SwapsTwoAxes(const SDVariable& y) { return y.rank() == 2 && !KeepsAxes(y); }

// A replacement builds primitives alone, and is broadcast to the shape of what it replaces.
RewriteRules AlgebraicRules() {
  using namespace patterns;
  const Pattern x = Any();
  const Pattern zero = Splat(0);
  const auto of_x = [&](OpHandle op) { return Op(op, {x}); };
  const auto one = [=](const Match& match) {
    return Literal(match[x].ir(), NDArray::Full({}, 1, match[x].dtype()));
  };
  const auto square = [=](const Match& match) { return Apply(ops::kSquare, {match[x]}); };
  // Two roundings to 16 bits would cost too much accuracy.
  const auto cube = [=](const Match& match) {
    return SizeOf(match[x].dtype()) > 2 ? Apply(ops::kMul, {square(match), match[x]})
                                        : SDVariable();
  };
  const auto one_reshape = [=](const Match& match) {
    if (match[x].type() == match.root().type()) return match[x];
    return Apply(ops::kReshape, {match[x]}, {{"shape", match.root().shape()}});
  };
  // The gradient of a weight that is used transposed. This way it lies as the weight does.
  const Pattern g = Any();
  const auto swapped = [](const Pattern& of) {
    return Where(Op(ops::kTranspose, {of}), SwapsTwoAxes);
  };
  const auto in_weights_order = [=](const Match& match) {
    const SDVariable left = Apply(ops::kTranspose, {match[g]}, {{"axes", Dims{1, 0}}});
    return Apply(ops::kMatmul, {left, match[x]});
  };
  return {
      {of_x(ops::kIdentity) | of_x(ops::kStopGradient), x},
      {Where(of_x(ops::kCast) | of_x(ops::kReshape) | of_x(ops::kBroadcastTo), KeepsType), x},
      {Where(of_x(ops::kTranspose), KeepsAxes), x},
      {swapped(Op(ops::kMatmul, {swapped(x), g})), in_weights_order},
      {Op(ops::kReshape, {of_x(ops::kReshape)}), one_reshape},
      {Op(ops::kCheck, {x, Splat(1)}), x},
      {Op(ops::kSelect, {Splat(1), x, Any()}), x},
      {Op(ops::kSelect, {Splat(0), Any(), x}), x},
      {Commutative(ops::kAnd, zero, Any()), zero},
      {x * Splat(1), x},
      {x / Splat(1), x},
      {Op(ops::kChainMul, {Splat(1), x}), x},
      {Op(ops::kPow, {x, Splat(0)}), one},
      {Op(ops::kPow, {x, Splat(1)}), x},
      {Op(ops::kPow, {x, Splat(2)}), square},
      {Op(ops::kPow, {x, Splat(3)}), cube},
  };
}

class Simplifier {
 public:
  Simplifier(const Function& function, const HostKernel& evaluate)
      : evaluate_(evaluate), users_(function.ir->value_count()) {
    for (const ValueId id : function.Results()) ++users_[id];
    for (const NodeId id : function.Nodes()) {
      for (const ValueId input : function.ir->node(id).inputs) ++users_[input];
    }
  }

  // The nodes that this makes needless stay in the graph, unused.
  Variables Add(Ir& ir, Node node, const NodeView& original) {
    const std::string& name = NameOf(original);
    // Each undefined array is memory of its own, for a step to write in place.
    if (!node.regions.empty() || original.IsOneOf({ops::kFail, ops::kUndefined}))
      return CopyNode(ir, std::move(node), original, name);
    if (const Node* earlier = FindCommonSubexpression(ir, node))
      return ir.Handles(earlier->outputs);

    const NodeId id = ir.node_count();
    Variables outputs = CopyNode(ir, std::move(node), original, name);
    if (outputs.size() == 1) {
      if (const SDVariable simpler = Simpler({ir, ir.node(id)}, original); simpler.valid())
        return {simpler};
    }
    by_hash_.emplace(HashOf(ir.node(id)), id);
    return outputs;
  }

 private:
  const Node* FindCommonSubexpression(const Ir& ir, const Node& node) const {
    for (auto [entry, end] = by_hash_.equal_range(HashOf(node)); entry != end; ++entry) {
      const Node& other = ir.node(entry->second);
      if (other.op == node.op && other.inputs == node.inputs &&
          Identical(other.attributes, node.attributes)) {
        return &other;
      }
    }
    return nullptr;
  }

  // `x`, which has just been built, or an earlier value that is computed in the same way.
  SDVariable Shared(const SDVariable& x, NodeId first_new) {
    const Ir& ir = x.ir();
    const NodeId id = ir.value(x.id()).producer;
    if (id < first_new) return x;
    if (const Node* earlier = FindCommonSubexpression(ir, ir.node(id))) {
      return ir.Handle(earlier->outputs[0]);
    }
    by_hash_.emplace(HashOf(ir.node(id)), id);
    return x;
  }

  SDVariable Simpler(const NodeView& op, const NodeView& original) {
    static const auto* const kRules = new RuleTable(AlgebraicRules(), {});
    Ir& ir = op.ir();
    const NodeId first_new = ir.node_count();
    const auto add = [&](OpHandle with, std::vector<ValueId> inputs, Attributes attributes) {
      Node node = {
          &with.descriptor(), std::move(inputs), std::move(attributes), {}, op.node().location};
      return Shared(ir.AddNode(std::move(node), {&NameOf(op), 1}).front(), first_new);
    };
    if (std::optional<NDArray> value = Folded(op))
      return add(ops::kLiteral, {}, {{"value", *value}});

    // A product that something else reads would be computed twice.
    const auto is_cheaper = [&](const Match& match) {
      return users_[original.node().inputs.front()] == 1 ||
             std::ranges::none_of(match.interior(),
                                  [&](NodeId id) { return ir.node(id).op->multiplies; });
    };
    SDVariable simpler = kRules->Apply(op.output(), is_cheaper);
    if (!simpler.valid()) return simpler;
    simpler = Shared(simpler, first_new);
    if (simpler.type() == op.output().type()) return simpler;
    return add(ops::kBroadcastTo, {simpler.id()}, {{"shape", op.output().shape()}});
  }

  std::optional<NDArray> Folded(const NodeView& op) const {
    // A broadcast costs nothing as it is, and would cost memory traffic as a literal.
    if (op.descriptor().is_composite() || op.IsOneOf({ops::kLiteral, ops::kBroadcastTo}) ||
        ElementCount(ToShape(op.output().shape())) > kMostFoldedElements) {
      return std::nullopt;
    }
    std::vector<NDArray> inputs;
    for (const SDVariable& input : op.inputs()) {
      if (input.op() != ops::kLiteral) return std::nullopt;
      inputs.push_back(ProducerOf(input)->Get<NDArray>("value"));
    }
    return evaluate_(op, inputs).front().Contiguous();
  }

  const HostKernel& evaluate_;
  std::vector<int> users_;  // By value of the function that is being simplified.
  std::unordered_multimap<size_t, NodeId> by_hash_;
};

}  // namespace

Function Simplify(const Function& function, const HostKernel& evaluate) {
  Simplifier simplifier(function, evaluate);
  return Rebuild(function, {}, [&](Ir& ir, Node node, const NodeView& original) {
    return simplifier.Add(ir, std::move(node), original);
  });
}

}  // namespace cotangent
