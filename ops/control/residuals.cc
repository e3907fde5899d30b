#include "cotangent/ops/control/residuals.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "cotangent/core/lists.h"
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

// A residual's type has to be valid also in the runs in which its region is not.
TensorType Clamped(TensorType type) {
  for (Dim& size : type.shape) size = MaxDim(size, 0);
  return type;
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
  for (const NodeId id : draft_nodes_) Need(ir_.node(id));
  Classify();
  Choose();
  RecomputeCheapValues();
}

bool BackwardBody::UsesSizesOf(ValueId parameter) const {
  const Dims& shape = ir_.value(parameter).type.shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (ir_.OwnsSize(parameter, axis) && symbols_.contains(*SymbolName(shape[axis]))) return true;
  }
  return false;
}

void BackwardBody::Need(const Node& node) {
  needed_.insert(node.inputs.begin(), node.inputs.end());
  CollectFreeSymbols(ir_, node, symbols_);
}

bool BackwardBody::CanBeKept(ValueId id) const {
  const auto is_valid_outside = [&](const Dim& size) {
    absl::flat_hash_set<const DimAtom*> seen;
    if (!HasBroadcast(size, seen)) return true;
    const auto has_it = [&](ValueId outer) {
      return std::ranges::count(ir_.value(outer).type.shape, size) > 0;
    };
    return std::ranges::any_of(op_.node().inputs, has_it) ||
           std::ranges::any_of(op_.node().outputs, has_it);
  };
  return std::ranges::all_of(ir_.value(id).type.shape, [&](const Dim& size) {
    return !ir_.IsSettledIn(region_, size) && is_valid_outside(size);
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
  const Region& region = ir_.region(region_);
  const auto is_mentioned = [&](const Dim& size) { return symbols_.contains(*SymbolName(size)); };
  const auto has_to_be_computed = [&](ValueId id) {
    return needed_.contains(id) && (CostOf(id) != Cost::kArithmetic || !CanBeKept(id));
  };
  for (const NodeId id : std::views::reverse(region.nodes)) {
    const Node& node = ir_.node(id);
    if (std::ranges::any_of(node.op->defines_symbols ? AttributeDims(node) : node.own_sizes,
                            is_mentioned) ||
        std::ranges::any_of(node.outputs, has_to_be_computed)) {
      recomputed_.insert(id);
      Need(node);
    }
  }
}

// A cheap op on values that are there anyway needs no residual of its own.
void BackwardBody::RecomputeCheapValues() {
  const Region& region = ir_.region(region_);
  for (int i = 0; i < CarriedCount(op_); ++i) {
    const ValueId state = region.parameters[i];
    if (needed_.contains(state) && !ir_.OwnsSizes(state)) kept_.push_back(ir_.Handle(state));
  }
  const auto is_there = [&](ValueId id) {
    if (!IsInner(id) || needed_.contains(id)) return true;
    const NodeId producer = ir_.value(id).producer;
    return producer != kNoNode && ir_.node(producer).op->name == ops::kLiteral;
  };
  for (const NodeId id : region.nodes) {
    const NodeView op(ir_, ir_.node(id));
    if (recomputed_.contains(id)) continue;
    const auto is_settled_here = [&](const Dim& size) { return ir_.IsSettledIn(region_, size); };
    const bool is_free = IsCheap(op) && std::ranges::all_of(op.node().inputs, is_there) &&
                         std::ranges::none_of(AttributeDims(op.node()), is_settled_here);
    for (const ValueId output : op.node().outputs) {
      if (!needed_.contains(output)) continue;
      if (!is_free) {
        kept_.push_back(ir_.Handle(output));
        continue;
      }
      recomputed_.insert(id);
      for (const ValueId input : op.node().inputs) {
        if (IsInner(input) && !needed_.contains(input))
          recomputed_.insert(ir_.value(input).producer);
      }
    }
  }
}

Variables BackwardBody::Build(Cloner& cloner, const Variables& residuals,
                              const Variables& arguments) const {
  cloner.Map(IdsOf(kept_), ShapedLike(residuals, TypesOf(kept_)));
  for (const NodeId id : ir_.region(region_).nodes) {
    if (recomputed_.contains(id)) cloner.CloneNodes({&id, 1});
  }
  cloner.Map(ir_.region(draft_).parameters, arguments);
  cloner.CloneNodes(draft_nodes_);
  return cloner.Lookup(ir_.region(draft_).results);
}

std::vector<Variables> KeepResiduals(const NodeView& op, const std::vector<Variables>& kept,
                                     const std::function<Variables()>& more) {
  Ir& ir = op.ir();
  struct Added {
    int region;
    size_t position;
  };
  std::vector<Variables> outputs;
  std::vector<Added> added;
  for (int index = 0; index < std::ssize(kept); ++index) {
    const std::vector<ValueId>& results = op.region(index).results;
    absl::flat_hash_map<ValueId, int> returned;
    for (int i = CarriedCount(op); i < std::ssize(results); ++i) {
      if (op.Is(ops::kWhile) || !ir.OwnsSizes(op.node().outputs[i]))
        returned.emplace(results[i], i);
    }
    Variables& found = outputs.emplace_back();
    for (const SDVariable& x : kept[index]) {
      const auto entry = returned.find(x.id());
      if (entry == returned.end()) added.push_back({index, found.size()});
      found.push_back(entry == returned.end() ? SDVariable() : op.output(entry->second));
    }
  }

  const Variables residuals = ir.AddResiduals(ir.value(op.output().id()).producer, [&](int index) {
    Variables results;
    if (op.Is(ops::kWhile) && index == 0) return results;
    for (const auto [region, position] : added) {
      const SDVariable& x = kept[region][position];
      const TensorType type = Clamped(x.type());
      results.push_back(region == index ? EnsureShape(x, type.shape) : Undefined(ir, type));
    }
    return more ? Joined(results, more()) : results;
  });
  for (size_t i = 0; i < added.size(); ++i)
    outputs[added[i].region][added[i].position] = residuals[i];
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
  }

  const std::vector<Variables> residuals = KeepResiduals(op, kept);
  const Variables pulled = assemble([&](int index) {
    Cloner cloner(op.ir(), op.ir());
    cloner.Map(op.region(index).parameters, op.inputs());
    return bodies[index].Build(cloner, residuals[index], {});
  });
  Variables cotangents(op.input_count());
  for (size_t k = 0; k < wanted.size(); ++k) cotangents[wanted[k]] = pulled[k];
  return cotangents;
}

}  // namespace cotangent
