#include "cotangent/autodiff/reverse.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "cotangent/autodiff/activity.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/rules/region_rules.h"
#include "cotangent/ops/unary.h"

namespace cotangent {
namespace {

Variables PullBack(const Backward::Function& function, Variables arguments,
                   const std::vector<bool>& wanted, const Variables& cotangents) {
  // A fresh node for each argument keeps apart those that are the same or depend on each other.
  Variables wrt;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (wanted[i]) wrt.push_back(arguments[i] = Identity(arguments[i]));
  }
  const Variables pulled = Backpropagate(function(arguments), cotangents, wrt);
  Variables aligned(arguments.size());
  for (size_t i = 0, next = 0; i < arguments.size(); ++i) {
    if (wanted[i]) aligned[i] = pulled[next++];
  }
  return aligned;
}

class NodeBackward final : public Backward {
 public:
  NodeBackward(const Ir& ir, const Node& node, Variables cotangents, std::vector<bool> wanted)
      : Backward(ir, node), cotangents_(std::move(cotangents)), wanted_(std::move(wanted)) {}

  const Variables& cotangents() const override { return cotangents_; }
  bool Needs(int input) const override { return wanted_[input]; }

  Variables Pullback(const Function& function, const Variables& arguments,
                     const std::vector<bool>& wanted, const Variables& cotangents) const override {
    return PullBack(function, arguments, wanted, cotangents);
  }

  Variables Through(const Function& function) const override {
    return PullBack(function, inputs(), wanted_, cotangents_);
  }

  Variables ThroughDecomposition() const override {
    return Through([this](const Variables& in) { return Decompose(*this, in); });
  }

 private:
  Variables cotangents_;
  std::vector<bool> wanted_;
};

// Where the nodes of an op's gradient go, so that errors and profiles lead back to the op. That of
// an op which is itself part of a gradient goes beside it, or names would double at each order.
std::string ScopeFor(const NodeView& op, const std::string& outer) {
  const std::string& name = op.output().name();
  if (outer.empty()) return outer;
  return name.starts_with(outer) ? name.substr(0, name.rfind('/') + 1) : outer + name + '/';
}

}  // namespace

Variables PullBackThrough(const NodeView& op, Variables cotangents, std::vector<bool> wanted) {
  const Ir::ScopedOrigin origin(op.ir(), op.node().location);
  const NodeBackward node(op.ir(), op.node(), std::move(cotangents), std::move(wanted));
  Variables pulled =
      op.descriptor().gradient ? op.descriptor().gradient(node) : node.ThroughDecomposition();
  for (int i = 0; i < std::ssize(pulled); ++i) {
    if (!pulled[i].valid()) continue;
    if (pulled[i].dtype() != op.input(i).dtype() ||
        !MayBeEqual(pulled[i].shape(), op.input(i).shape())) {
      Fail(ErrorCode::kInternal, op.ir().Label(op.node()), ": its gradient rule gave a ",
           pulled[i].type(), " cotangent, but ", op.input(i), ".");
    }
  }
  return pulled;
}

Variables Backpropagate(const Variables& outputs, const Variables& cotangents,
                        const Variables& wrt) {
  Variables seeded;
  for (size_t i = 0; i < outputs.size() && i < cotangents.size(); ++i) {
    if (cotangents[i].valid()) seeded.push_back(outputs[i]);
  }
  const Activity activity = FindActivity(seeded, wrt, Sweep::kReverse);
  absl::flat_hash_map<ValueId, SDVariable> known;
  const auto add = [&](const Variables& values, const Variables& terms) {
    for (size_t i = 0; i < values.size() && i < terms.size(); ++i) {
      if (!terms[i].valid() || !activity.values.contains(values[i].id())) continue;
      SDVariable& sum = known[values[i].id()];
      sum = sum.valid() ? sum + terms[i] : terms[i];
    }
  };
  const auto look_up = [&](Variables values) {
    for (SDVariable& x : values) x = known[x.id()];
    return values;
  };

  add(outputs, cotangents);
  for (const NodeId id : std::views::reverse(activity.nodes)) {
    const NodeView op(outputs.front().ir(), outputs.front().ir().node(id));
    Variables given = look_up(op.outputs());
    if (std::ranges::none_of(given, &SDVariable::valid)) continue;
    std::vector<bool> wanted(op.input_count());
    for (int i = 0; i < op.input_count(); ++i)
      wanted[i] = activity.values.contains(op.node().inputs[i]);
    const Ir::ScopedOrigin origin(op.ir(), op.node().location);
    std::string& scope = op.ir().names().scope;
    const absl::Cleanup restore = [&scope, outer = std::exchange(scope, ScopeFor(op, scope))] {
      scope = outer;
    };
    add(op.inputs(), PullBackThrough(op, std::move(given), std::move(wanted)));
  }
  return look_up(wrt);
}

Variables Decompose(const NodeView& op, const Variables& inputs) {
  const ScopedDefaultFloatType whoever_asks(DataType::kFloat32);
  if (!op.descriptor().backward_of) return op.descriptor().decompose(op, inputs);

  // The forward outputs are ignored and computed again, so that they carry their own derivatives.
  const Node forward = ForwardNodeOf(op);
  const Variables arguments = Part(inputs, 0, forward.inputs.size());
  const Variables cotangents = Part(inputs, arguments.size() + op.descriptor().forward_outputs);
  std::vector<bool> floats;
  for (const SDVariable& x : arguments) floats.push_back(IsFloat(x.dtype()));
  const auto function = [&](const Variables& in) { return Decompose({op.ir(), forward}, in); };
  const Variables pulled = PullBack(function, arguments, floats, cotangents);
  Variables outputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (floats[i]) outputs.push_back(OrZeros(pulled[i], arguments[i]));
  }
  return outputs;
}

}  // namespace cotangent
