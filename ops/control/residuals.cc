#include "cotangent/ops/control/residuals.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/guards.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/control/region_rules.h"

namespace cotangent {
namespace {

bool IsView(const NodeView& op) {
  return op.IsOneOf({ops::kIdentity, ops::kStopGradient, ops::kReshape, ops::kEnsureShape,
                     ops::kExpandDims, ops::kSqueeze, ops::kTranspose, ops::kBroadcastTo,
                     ops::kKink});
}

// Ops that take less time than storing and loading their result.
bool IsCheap(const NodeView& op) {
  return IsView(op) ||
         op.IsOneOf({ops::kAdd,     ops::kSub,          ops::kMul,      ops::kNeg,  ops::kSquare,
                     ops::kAbs,     ops::kMaximum,      ops::kMinimum,  ops::kRelu, ops::kCast,
                     ops::kSelect,  ops::kEqual,        ops::kNotEqual, ops::kLess, ops::kLessEqual,
                     ops::kGreater, ops::kGreaterEqual, ops::kAnd,      ops::kOr,   ops::kNot,
                     ops::kSlice,   ops::kPad,          ops::kConcat});
}

// Such a size has no value where the sizes clash, which a branch may be guarding against.
bool HasBroadcast(const Dim& size, absl::flat_hash_set<const DimAtom*>& seen) {
  for (const DimTerm& term : DimExpression::Terms(size)) {
    for (const auto& atom : term.factors) {
      if (atom->function == DimFunction::kBroadcast) return true;
      if (!seen.insert(atom.get()).second) continue;
      for (const Dim& argument : atom->arguments) {
        if (HasBroadcast(argument, seen)) return true;
      }
    }
  }
  return false;
}

// `x`, held to those sizes of `shape` that are not `kOwnSize`.
SDVariable WithSettledSizes(const SDVariable& x, Dims shape) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] == kOwnSize) shape[axis] = x.dim(axis);
  }
  return EnsureShape(x, std::move(shape));
}

// An output that is to be added, with the position of its value in each region's list.
struct NewOutput {
  TensorType type;
  std::array<std::optional<size_t>, 2> positions;
};

// The outputs that already hold the values of that region. The others are invalid, and get a place
// in `added`.
Variables FindOrPlanOutputs(const NodeView& op, int region, const Variables& values,
                            std::vector<NewOutput>& added) {
  const std::vector<ValueId>& results = op.region(region).results;
  absl::flat_hash_map<ValueId, int> returned;
  for (int i = CarriedCount(op); i < std::ssize(results); ++i) returned.emplace(results[i], i);
  std::multimap<std::string, size_t> shareable;  // By the text of the type, which is only a hint.
  for (size_t i = 0; i < added.size(); ++i) shareable.emplace(Text(added[i].type), i);

  Variables found;
  for (const SDVariable& x : values) {
    const auto entry = returned.find(x.id());
    found.push_back(entry == returned.end() ? SDVariable() : op.output(entry->second));
    if (found.back().valid()) continue;
    // The type has to be valid also in the runs in which the region is not.
    TensorType type = TypeOutside(op, region, x);
    for (Dim& size : type.shape) size = size == kOwnSize ? size : MaxDim(size, 0);
    const auto other = shareable.find(Text(type));
    if (other != shareable.end() && added[other->second].type == type) {
      added[shareable.extract(other).mapped()].positions[region] = found.size() - 1;
    } else {
      added.emplace_back(NewOutput{std::move(type)}).positions[region] = found.size() - 1;
    }
  }
  return found;
}

}  // namespace

BackwardBody::BackwardBody(const NodeView& op, int region, const Types& parameters,
                           const Ir::RegionBody& draft)
    : op_(op), ir_(op.ir()), region_(op.node().regions[region]) {
  const Ir::ScopedView view(ir_, region_);
  draft_ = ir_.AddRegion(parameters, draft);
  const Region& drafted = ir_.region(draft_);
  draft_nodes_ = NodesInUse(ir_, drafted.nodes, drafted.results);
  needed_.insert(drafted.results.begin(), drafted.results.end());
  ShareCalls();
  for (const NodeId id : draft_nodes_) Need(ir_.node(id));
  Classify();
  Choose();
  ListResiduals();
}

// The derivative of a sine is a cosine, which a body that rotates has computed already.
void BackwardBody::ShareCalls() {
  const auto is_call = [&](NodeId id) {
    return NodeView(ir_, ir_.node(id)).IsOneOf({ops::kSin, ops::kCos});
  };
  absl::flat_hash_map<std::pair<const OpDescriptor*, ValueId>, ValueId> forward;
  for (const NodeId id : ir_.region(region_).nodes | std::views::filter(is_call))
    forward.try_emplace({ir_.node(id).op, ir_.node(id).inputs[0]}, ir_.node(id).outputs[0]);
  std::erase_if(draft_nodes_, [&](NodeId id) {
    const Node& node = ir_.node(id);
    const auto same = is_call(id) ? forward.find({node.op, node.inputs[0]}) : forward.end();
    if (same == forward.end()) return false;
    shared_.emplace_back(node.outputs[0], same->second);
    needed_.insert(same->second);
    return true;
  });
}

bool BackwardBody::UsesSizesOf(ValueId id) const {
  const Dims& shape = ir_.value(id).type.shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (ir_.OwnsSize(id, axis) && symbols_.contains(*SymbolName(shape[axis]))) return true;
  }
  return false;
}

void BackwardBody::Need(const Node& node) {
  needed_.insert(node.inputs.begin(), node.inputs.end());
  CollectFreeSymbols(ir_, node, symbols_);
}

bool BackwardBody::IsUnsettled(ValueId id) const {
  return std::ranges::any_of(ir_.value(id).type.shape,
                             [&](const Dim& size) { return ir_.IsSettledIn(region_, size); });
}

bool BackwardBody::IsValidOutside(ValueId id) const {
  return std::ranges::all_of(ir_.value(id).type.shape, [&](const Dim& size) {
    absl::flat_hash_set<const DimAtom*> seen;
    if (ir_.IsSettledIn(region_, size) || !HasBroadcast(size, seen)) return true;
    const auto has_it = [&](ValueId outer) {
      return std::ranges::count(ir_.value(outer).type.shape, size) > 0;
    };
    return std::ranges::any_of(op_.node().inputs, has_it) ||
           std::ranges::any_of(op_.node().outputs, has_it);
  });
}

auto BackwardBody::CostOf(ValueId id) const -> Cost {
  return IsInner(id) ? costs_.at(id) : Cost::kNone;
}

void BackwardBody::Classify() {
  const Region& region = ir_.region(region_);
  const bool is_loop = op_.IsOneOf({ops::kScan, ops::kWhile});
  absl::flat_hash_set<ValueId> varying(region.parameters.begin(), region.parameters.end());
  for (int i = 0; i < std::ssize(region.parameters); ++i)
    costs_[region.parameters[i]] = i < CarriedCount(op_) ? Cost::kArithmetic : Cost::kNone;

  for (const NodeId id : region.nodes) {
    const NodeView op(ir_, ir_.node(id));
    const std::vector<ValueId>& inputs = op.node().inputs;
    // In a loop, a residual that never changes would still take memory for each step.
    const bool varies = !is_loop || std::ranges::any_of(inputs, [&](ValueId input) {
      return varying.contains(input);
    });
    const bool is_at_hand =
        std::ranges::all_of(inputs, [&](ValueId input) { return CostOf(input) == Cost::kNone; });
    Cost cost = IsView(op) ? Cost::kView : Cost::kArithmetic;
    if (is_at_hand && (inputs.empty() || !varies || IsView(op) || op.Is(ops::kSlice)))
      cost = Cost::kNone;
    for (const ValueId output : op.node().outputs) {
      costs_[output] = cost;
      if (varies) varying.insert(output);
    }
  }
}

void BackwardBody::Choose() {
  const auto is_mentioned = [&](const Dim& size) { return symbols_.contains(*SymbolName(size)); };
  const auto is_not_to_be_kept = [&](ValueId id) {
    return (needed_.contains(id) || UsesSizesOf(id)) &&
           (CostOf(id) != Cost::kArithmetic || !IsValidOutside(id));
  };
  for (const NodeId id : std::views::reverse(ir_.region(region_).nodes)) {
    const Node& node = ir_.node(id);
    if (node.op->defines_symbols ? std::ranges::any_of(AttributeDims(node), is_mentioned)
                                 : std::ranges::any_of(node.outputs, is_not_to_be_kept)) {
      recomputed_.insert(id);
      Need(node);
      continue;
    }
    for (const ValueId output : node.outputs) {
      if (needed_.contains(output) || UsesSizesOf(output))
        CollectSymbols(ir_.value(output).type.shape, symbols_);
    }
  }
}

// A cheap op on values that are there anyway needs no residual of its own.
bool BackwardBody::IsFreeToRecompute(const NodeView& op) const {
  const auto is_there = [&](const SDVariable& x) {
    return !IsInner(x.id()) || needed_.contains(x.id()) || x.op() == ops::kLiteral;
  };
  const auto is_settled_here = [&](const Dim& size) { return ir_.IsSettledIn(region_, size); };
  return IsCheap(op) && needed_.contains(op.output().id()) &&
         std::ranges::all_of(op.inputs(), is_there) &&
         std::ranges::none_of(AttributeDims(op.node()), is_settled_here);
}

void BackwardBody::Keep(ValueId id) {
  if (!IsUnsettled(id)) {
    if (needed_.contains(id)) kept_.push_back(ir_.Handle(id));
  } else if (needed_.contains(id) || UsesSizesOf(id)) {
    unsettled_.push_back({ir_.Handle(id), needed_.contains(id)});
  }
}

void BackwardBody::ListResiduals() {
  const Region& region = ir_.region(region_);
  for (int i = 0; i < CarriedCount(op_); ++i) Keep(region.parameters[i]);
  for (const NodeId id : region.nodes) {
    const NodeView op(ir_, ir_.node(id));
    if (recomputed_.contains(id)) continue;
    if (!IsFreeToRecompute(op)) {
      for (const ValueId output : op.node().outputs) Keep(output);
      continue;
    }
    recomputed_.insert(id);
    for (const SDVariable& x : op.inputs()) {
      if (IsInner(x.id()) && x.op() == ops::kLiteral)
        recomputed_.insert(ir_.value(x.id()).producer);
    }
  }
}

// The type of an unsettled value may use the symbols of the nodes before it.
Variables BackwardBody::Build(Cloner& cloner, const Variables& residuals, Restore restore,
                              const Variables& arguments) const {
  cloner.Map(IdsOf(kept_), ShapedLike(residuals, TypesOf(kept_)));
  size_t next = 0;
  const auto restore_those_of = [&](NodeId producer) {
    for (; next < unsettled_.size(); ++next) {
      const ValueId id = unsettled_[next].value.id();
      if (ir_.value(id).producer != producer) return;
      cloner.Map(id, restore(next, cloner.Translate(ir_.OpenType(id))).id());
    }
  };
  restore_those_of(kNoNode);
  for (const NodeId id : ir_.region(region_).nodes) {
    if (recomputed_.contains(id)) cloner.CloneNodes({&id, 1});
    restore_those_of(id);
  }
  cloner.Map(ir_.region(draft_).parameters, arguments);
  for (const auto& [drafted, forward] : shared_) cloner.Map(drafted, cloner.Lookup(forward));
  cloner.CloneNodes(draft_nodes_);
  return cloner.Lookup(ir_.region(draft_).results);
}

std::vector<Variables> KeepResiduals(const NodeView& op, const std::vector<Variables>& kept,
                                     const std::function<Variables()>& more) {
  Ir& ir = op.ir();
  std::vector<NewOutput> added;
  std::vector<Variables> outputs;
  outputs.reserve(kept.size());
  for (int index = 0; index < std::ssize(kept); ++index)
    outputs.push_back(FindOrPlanOutputs(op, index, kept[index], added));

  const Variables residuals = ir.AddResiduals(ir.value(op.output().id()).producer, [&](int index) {
    Variables results;
    if (op.Is(ops::kWhile) && index == 0) return results;
    for (const auto& [type, positions] : added) {
      TensorType filler = type;
      std::ranges::replace(filler.shape, Dim(kOwnSize), Dim(0));
      const SDVariable x =
          positions[index] ? kept[index][*positions[index]] : Undefined(ir, filler);
      results.push_back(WithSettledSizes(x, type.shape));
    }
    return more ? Joined(results, more()) : results;
  });
  for (size_t i = 0; i < added.size(); ++i) {
    for (size_t index = 0; index < kept.size(); ++index) {
      if (const auto position = added[i].positions[index]) outputs[index][*position] = residuals[i];
    }
  }
  outputs.back() = Joined(outputs.back(), Part(residuals, added.size()));
  return outputs;
}

Variables BranchGradient(
    const Backward& op,
    const std::function<Variables(const std::function<Variables(int)>& backward)>& assemble) {
  std::vector<int> wanted;
  Variables sums;
  for (int i = 0; i < op.input_count(); ++i) {
    if (!op.Needs(i)) continue;
    wanted.push_back(i);
    sums.push_back(op.TakeSum(i));
  }

  std::deque<BackwardBody> bodies;
  std::vector<Variables> kept;
  for (int index = 0; index < op.descriptor().regions; ++index) {
    const Region& region = op.region(index);
    const auto draft = [&](const Variables&) {
      Variables wrt;
      for (const int i : wanted) {
        wrt.push_back(i < std::ssize(region.parameters) ? op.ir().Handle(region.parameters[i])
                                                        : op.input(i));
      }
      const Variables results = Results(op, index);
      Variables seeds = op.cotangents();
      for (size_t i = 0; i < seeds.size(); ++i) {
        if (seeds[i].valid()) seeds[i] = EnsureShape(seeds[i], results[i].shape());
      }
      Variables pulled = op.PullbackWithin(region, Joined(wrt, results), Joined(sums, seeds), wrt);
      for (size_t k = 0; k < wrt.size(); ++k) pulled[k] = OrZeros(pulled[k], wrt[k]);
      return ShapedLike(pulled, TypesOf(wrt));
    };
    kept.push_back(bodies.emplace_back(op, index, Types(), draft).kept());
    for (const BackwardBody::Unsettled& x : bodies.back().unsettled())
      kept.back().push_back(x.value);
  }

  const std::vector<Variables> residuals = KeepResiduals(op, kept);
  const Variables pulled = assemble([&](int index) {
    Cloner cloner(op.ir(), op.ir());
    cloner.Map(op.region(index).parameters, op.inputs());
    const size_t settled = bodies[index].kept().size();
    const auto restore = [&](size_t k, const TensorType& type) {
      return WithSettledSizes(residuals[index][settled + k], type.shape);
    };
    return bodies[index].Build(cloner, Part(residuals[index], 0, settled), restore, {});
  });
  Variables cotangents(op.input_count());
  for (size_t k = 0; k < wanted.size(); ++k) cotangents[wanted[k]] = pulled[k];
  return cotangents;
}

}  // namespace cotangent
