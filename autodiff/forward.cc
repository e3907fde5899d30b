#include "cotangent/autodiff/forward.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "cotangent/autodiff/activity.h"
#include "cotangent/autodiff/exact_forms.h"
#include "cotangent/autodiff/reverse.h"
#include "cotangent/autodiff/singular_points.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"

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

class ForwardSweep {
 public:
  ForwardSweep(const Variables& outputs, const Variables& wrt)
      : ir_(outputs.front().ir()),
        wrt_(wrt),
        activity_(FindActivity(outputs, wrt, Sweep::kForward)),
        singular_points_(ir_, wrt, activity_) {}

  void Run(const Variables& tangents) {
    for (size_t i = 0; i < wrt_.size(); ++i) Add(wrt_[i], tangents[i]);
    for (const NodeId id : activity_.nodes) Visit({ir_, ir_.node(id)});
  }

  Variables LookUp(Variables values) {
    for (SDVariable& x : values) x = known_[x.id()];
    return values;
  }

 private:
  void Add(const SDVariable& value, const SDVariable& tangent) {
    if (!tangent.valid() || !activity_.values.contains(value.id())) return;
    if (tangent.dtype() != value.dtype() || !MayBeEqual(tangent.shape(), value.shape())) {
      Fail(ErrorCode::kInternal, "a tangent rule gave ", tangent.type(), ", but ", value, ".");
    }
    SDVariable& sum = known_[value.id()];
    sum = sum.valid() ? sum + tangent : tangent;
  }

  void Visit(const NodeView& op) {
    Variables given = LookUp(op.inputs());
    if (std::ranges::none_of(given, &SDVariable::valid)) return;
    const Ir::ScopedOrigin origin(ir_, op.node().location);
    if (const std::optional<ExactForm> form = AddExactForm(op, wrt_, activity_)) {
      for (const NodeId id : form->nodes) Visit({ir_, ir_.node(id)});
      Add(op.output(), LookUp({form->value}).front());
      return;
    }
    const Variables pushed =
        singular_points_.PushForward(op, std::move(given), [&](Variables tangents) {
          return TangentsOf(NodeForward(ir_, op.node(), std::move(tangents)), activity_);
        });
    for (int i = 0; i < std::ssize(pushed); ++i) Add(op.output(i), pushed[i]);
  }

  Ir& ir_;
  const Variables& wrt_;
  Activity activity_;
  SingularPoints singular_points_;
  absl::flat_hash_map<ValueId, SDVariable> known_;
};

}  // namespace

Variables Propagate(const Variables& outputs, const Variables& wrt, const Variables& tangents) {
  if (outputs.empty()) return {};
  ForwardSweep sweep(outputs, wrt);
  sweep.Run(tangents);
  return sweep.LookUp(outputs);
}

}  // namespace cotangent
