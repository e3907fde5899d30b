#include "cotangent/autodiff/reverse.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "cotangent/autodiff/activity.h"
#include "cotangent/autodiff/exact_forms.h"
#include "cotangent/autodiff/singular_points.h"
#include "cotangent/core/integer_overflow.h"
#include "cotangent/core/lists.h"
#include "cotangent/ops/control/in_place.h"
#include "cotangent/ops/control/region_rules.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/custom_registry.h"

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

// The cotangents that a sweep has summed so far.
using Sums = absl::flat_hash_map<ValueId, SDVariable>;

class NodeBackward final : public Backward {
 public:
  // Rules may take from `sums`, unless that is null.
  NodeBackward(const NodeView& op, Variables cotangents, std::vector<bool> wanted, Sums* sums)
      : Backward(op.ir(), op.node()),
        cotangents_(std::move(cotangents)),
        wanted_(std::move(wanted)),
        sums_(sums) {}

  const Variables& cotangents() const override { return cotangents_; }
  bool Needs(int input) const override { return wanted_[input]; }

  Variables Pullback(const Function& function, const Variables& arguments,
                     const std::vector<bool>& wanted, const Variables& cotangents) const override {
    return PullBack(function, arguments, wanted, cotangents);
  }

  Variables PullbackWithin(const Region& region, const Variables& values,
                           const Variables& cotangents, const Variables& wrt) const override;

  SDVariable TakeSum(int input) const override {
    return sums_ && wanted_[input] ? std::exchange((*sums_)[node().inputs[input]], {})
                                   : SDVariable();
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
  Sums* sums_;
};

Variables ApplyRule(const NodeBackward& op) {
  const Ir::ScopedOrigin origin(op.ir(), op.node().location);
  Variables pulled =
      op.descriptor().gradient ? op.descriptor().gradient(op) : op.ThroughDecomposition();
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

// The outputs that have a cotangent.
Variables Seeded(const Variables& outputs, const Variables& cotangents) {
  Variables seeded;
  for (size_t i = 0; i < outputs.size() && i < cotangents.size(); ++i) {
    if (cotangents[i].valid()) seeded.push_back(outputs[i]);
  }
  return seeded;
}

// Where the nodes of an op's gradient go, so that errors and profiles lead back to the op. That of
// an op which is itself part of a gradient goes beside it, or names would double at each order.
std::string ScopeFor(const NodeView& op, const std::string& outer) {
  const std::string& name = op.output().name();
  if (outer.empty()) return outer;
  return name.starts_with(outer) ? name.substr(0, name.rfind('/') + 1) : outer + name + '/';
}

class ReverseSweep {
 public:
  // Within a body, which may run many times, a term that touches a slice is added to that slice.
  ReverseSweep(Ir& ir, const Variables& wrt, Activity activity, bool is_in_body)
      : ir_(ir),
        wrt_(wrt),
        is_in_body_(is_in_body),
        activity_(std::move(activity)),
        singular_points_(ir_, wrt, activity_) {}

  void Add(const Variables& values, const Variables& cotangents) {
    for (size_t i = 0; i < values.size() && i < cotangents.size(); ++i) {
      if (!cotangents[i].valid() || !activity_.values.contains(values[i].id())) continue;
      SDVariable& sum = known_[values[i].id()];
      if (!sum.valid()) {
        sum = cotangents[i];
      } else {
        sum = is_in_body_ ? Accumulate(sum, cotangents[i]) : sum + cotangents[i];
      }
    }
  }

  Variables Run() {
    for (const NodeId id : std::views::reverse(activity_.nodes)) Visit({ir_, ir_.node(id)});
    return LookUp(wrt_);
  }

 private:
  Variables LookUp(Variables values) {
    for (SDVariable& x : values) x = known_[x.id()];
    return values;
  }

  void Visit(const NodeView& op) {
    Variables given = LookUp(op.outputs());
    if (std::ranges::none_of(given, &SDVariable::valid)) return;
    const Ir::ScopedOrigin origin(ir_, op.node().location);
    std::string& scope = ir_.names().scope;
    const absl::Cleanup restore = [&scope, outer = std::exchange(scope, ScopeFor(op, scope))] {
      scope = outer;
    };
    if (const std::optional<ExactForm> form = AddExactForm(op, wrt_, activity_)) {
      Add({form->value}, given);
      for (const NodeId id : std::views::reverse(form->nodes)) Visit({ir_, ir_.node(id)});
      return;
    }
    std::vector<bool> wanted(op.input_count());
    for (int i = 0; i < op.input_count(); ++i)
      wanted[i] = activity_.values.contains(op.node().inputs[i]);
    Add(op.inputs(), singular_points_.PullBack(op, std::move(given), [&](Variables cotangents) {
      return ApplyRule({op, std::move(cotangents), wanted, is_in_body_ ? &known_ : nullptr});
    }));
  }

  Ir& ir_;
  const Variables& wrt_;
  bool is_in_body_;
  Activity activity_;
  SingularPoints singular_points_;
  Sums known_;
};

Variables NodeBackward::PullbackWithin(const Region& region, const Variables& values,
                                       const Variables& cotangents, const Variables& wrt) const {
  const Variables seeded = Seeded(values, cotangents);
  if (seeded.empty()) return Variables(wrt.size());
  ReverseSweep sweep(ir(), wrt, FindActivityWithin(region, seeded, wrt), true);
  sweep.Add(values, cotangents);
  return sweep.Run();
}

}  // namespace

Variables PullBackThrough(const NodeView& op, Variables cotangents, std::vector<bool> wanted) {
  return ApplyRule({op, std::move(cotangents), std::move(wanted), nullptr});
}

Variables Backpropagate(const Variables& outputs, const Variables& cotangents,
                        const Variables& wrt) {
  const Variables seeded = Seeded(outputs, cotangents);
  if (seeded.empty()) return Variables(wrt.size());
  ReverseSweep sweep(seeded.front().ir(), wrt, FindActivity(seeded, wrt, Sweep::kReverse), false);
  sweep.Add(outputs, cotangents);
  return sweep.Run();
}

Variables Decompose(const NodeView& op, const Variables& inputs) {
  const ScopedDefaultFloatType whoever_asks(DataType::kFloat32);
  // The function that a user calls puts any check for overflow after the op.
  std::optional<ScopedIntegerWrapping> as_saved;
  if (!FindCustomOp(op.descriptor().name)) as_saved.emplace();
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
