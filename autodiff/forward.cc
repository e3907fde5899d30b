#include "cotangent/autodiff/forward.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "cotangent/autodiff/activity.h"
#include "cotangent/autodiff/reverse.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/sources.h"
#include "cotangent/ops/unary.h"

namespace cotangent {
namespace {

ForwardNode::Duals PushForward(const Backward::Function& function, ForwardNode::Duals arguments) {
  // A fresh node for each argument keeps apart those that are the same or depend on each other.
  Variables wrt;
  Variables tangents;
  for (size_t i = 0; i < arguments.values.size(); ++i) {
    if (!arguments.tangents[i].valid()) continue;
    wrt.push_back(arguments.values[i] = Identity(arguments.values[i]));
    tangents.push_back(arguments.tangents[i]);
  }
  const Variables results = function(arguments.values);
  return {results, Propagate(results, wrt, tangents)};
}

class NodeForward final : public ForwardNode {
 public:
  NodeForward(const Ir& ir, const Node& node, Variables tangents)
      : ForwardNode(ir, node), tangents_(std::move(tangents)) {}

  const Variables& tangents() const override { return tangents_; }

  Duals Pushforward(const Backward::Function& function, const Duals& arguments) const override {
    return PushForward(function, arguments);
  }

 private:
  Variables tangents_;
};

// A gradient rule is the linear map u -> J^T u. Pulling v back through that gives J v, and since
// the map is linear, what is left does not depend on u.
Variables ByTransposition(const ForwardNode& op, const Activity& activity) {
  Variables seeds(op.output_count());
  Variables wrt;
  for (int i = 0; i < op.output_count(); ++i) {
    if (activity.values.contains(op.output(i).id())) {
      wrt.push_back(seeds[i] = Identity(ZerosLike(op.output(i))));
    }
  }
  std::vector<bool> wanted(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) wanted[i] = op.tangent(i).valid();

  const Variables pulled = PullBackThrough(op, seeds, wanted);
  Variables outputs;
  Variables cotangents;
  for (int i = 0; i < std::ssize(pulled); ++i) {
    if (!wanted[i] || !pulled[i].valid()) continue;
    outputs.push_back(pulled[i]);
    cotangents.push_back(op.tangent(i));
  }
  try {
    const Variables tangents = Backpropagate(outputs, cotangents, wrt);
    auto next = tangents.begin();
    for (SDVariable& seed : seeds) seed = seed.valid() ? *next++ : seed;
    return seeds;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotDifferentiable) throw;
    throw error.In(op.ir().Label(op.node()) +
                   ": forward mode needs a tangent rule, or a gradient that has one of its own");
  }
}

Variables TangentsOf(const ForwardNode& op, const Activity& activity) {
  if (op.descriptor().tangent) return op.descriptor().tangent(op);
  if (!op.descriptor().follows_decomposition()) return ByTransposition(op, activity);
  const auto decomposition = [&](const Variables& in) { return Decompose(op, in); };
  return PushForward(decomposition, {op.inputs(), op.tangents()}).tangents;
}

}  // namespace

Variables Propagate(const Variables& outputs, const Variables& wrt, const Variables& tangents) {
  if (outputs.empty()) return {};
  Ir& ir = outputs.front().ir();
  const Activity activity = FindActivity(outputs, wrt, Sweep::kForward);
  absl::flat_hash_map<ValueId, SDVariable> known;
  const auto add = [&](const SDVariable& value, const SDVariable& tangent) {
    if (!tangent.valid() || !activity.values.contains(value.id())) return;
    if (tangent.dtype() != value.dtype() || !MayBeEqual(tangent.shape(), value.shape())) {
      Fail(ErrorCode::kInternal, "a tangent rule gave ", tangent.type(), ", but ", value, ".");
    }
    SDVariable& sum = known[value.id()];
    sum = sum.valid() ? sum + tangent : tangent;
  };
  const auto look_up = [&](Variables values) {
    for (SDVariable& x : values) x = known[x.id()];
    return values;
  };

  for (size_t i = 0; i < wrt.size(); ++i) add(wrt[i], tangents[i]);
  for (const NodeId id : activity.nodes) {
    const NodeForward op(ir, ir.node(id), look_up(ir.Handles(ir.node(id).inputs)));
    if (std::ranges::none_of(op.tangents(), &SDVariable::valid)) continue;
    const Ir::ScopedOrigin origin(ir, op.node().location);
    const Variables pushed = TangentsOf(op, activity);
    for (int i = 0; i < std::ssize(pushed); ++i) add(op.output(i), pushed[i]);
  }
  return look_up(outputs);
}

}  // namespace cotangent
