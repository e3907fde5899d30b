#include "cotangent/autodiff/structural_zeros.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cotangent/autodiff/reverse.h"
#include "cotangent/autodiff/value_facts.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/indexing/index_ops.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

// The sign has no derivative, but its zero is as arithmetic as that of its input.
bool PassesOnChanges(const Node& node) {
  return node.op->differentiable || node.op->name == ops::kSign;
}

// A mask may have been built in a region that has since been closed, or have been dropped as
// unused.
bool IsUsable(const Ir& ir, const SDVariable& mask) {
  if (!mask.valid()) return true;
  const RegionId home = ir.value(mask.id()).region;
  RegionId open = ir.current_region();
  while (open != home && open != kRootRegion) open = ir.region(open).parent;
  return open == home;
}

// A mask as a real array, with the shape of the value that it describes.
SDVariable SpeltOut(const SDVariable& mask, const SDVariable& x) {
  if (!mask.valid()) return Full(x.ir(), {DataType::kBool, x.shape()}, 0);
  return mask.shape() == x.shape() ? mask : BroadcastTo(mask, x.shape());
}

// Ops that leave some elements of their result without a term.
bool LeavesGaps(std::string_view op) {
  return IsOneOf(
      op, {ops::kPad, ops::kScatterAdd, ops::kScatterAddAlongAxis, ops::kCumsum, ops::kUnfold,
           ops::kFold, ops::kResizeAdjoint, ops::kMaxPoolGrad, ops::kAveragePoolGrad});
}

}  // namespace

SDVariable Both(const SDVariable& a, const SDVariable& b) {
  return a.valid() && b.valid() ? And(a, b) : SDVariable();
}

SDVariable Either(const SDVariable& a, const SDVariable& b) {
  if (a.valid() && b.valid()) return Or(a, b);
  return a.valid() ? a : b;
}

SDVariable Except(const SDVariable& mask, const SDVariable& excluded) {
  return mask.valid() && excluded.valid() ? And(mask, Not(excluded)) : mask;
}

SDVariable AllAlong(const SDVariable& mask, const SDVariable& x, const Dims& axes) {
  return mask.valid() ? All(SpeltOut(mask, x), axes, kKeepDims) : mask;
}

StructuralZeros::StructuralZeros(Ir& ir, const Variables& wrt) : ir_(ir) {
  for (RegionId id = ir.current_region(); id != kRootRegion; id = ir.region(id).parent)
    enclosing_.insert(id);
  for (const SDVariable& x : wrt) wrt_.insert(x.id());
}

// Of a loop that a rule builds or looks into. Nothing is known of what such a parameter depends on.
bool StructuralZeros::IsLoopParameter(ValueId id) const {
  const Value& value = ir_.value(id);
  return value.kind == VariableKind::kComputed && value.producer == kNoNode &&
         !enclosing_.contains(value.region);
}

void StructuralZeros::MoveWith(const SDVariable& x) {
  const size_t before = moving_.size();
  for (std::vector<ValueId> open = {x.id()}; !open.empty();) {
    const ValueId id = open.back();
    open.pop_back();
    if (!searched_.insert(id).second) continue;
    if (wrt_.contains(id)) moving_.insert(id);
    if (IsLoopParameter(id)) moving_ = wrt_;
    const NodeId producer = ir_.value(id).producer;
    if (producer == kNoNode || !PassesOnChanges(ir_.node(producer))) continue;
    open.insert(open.end(), ir_.node(producer).inputs.begin(), ir_.node(producer).inputs.end());
  }
  if (moving_.size() == before) return;
  varies_.clear();
  if (std::ranges::any_of(constants_, [&](ValueId id) { return Varies(ir_.Handle(id)); })) {
    masks_.clear();
    constants_.clear();
  }
}

bool StructuralZeros::Varies(const SDVariable& x) {
  for (auto id = static_cast<ValueId>(varies_.size()); id <= x.id(); ++id) {
    const Value& value = ir_.value(id);
    bool varies = moving_.contains(id) || IsLoopParameter(id);
    if (!varies && value.producer != kNoNode && PassesOnChanges(ir_.node(value.producer))) {
      varies = std::ranges::any_of(ir_.node(value.producer).inputs,
                                   [&](ValueId input) { return varies_[input]; });
    }
    varies_.push_back(varies && IsFloat(value.type.dtype));
  }
  return varies_[x.id()];
}

// A long chain of nodes is worked off in stretches, from its far end, so that the stack stays
// small.
SDVariable StructuralZeros::Of(const SDVariable& x) {
  const absl::Cleanup resume = [this, depth = std::exchange(depth_, 0)] { depth_ = depth; };
  SDVariable mask;
  for (Variables open = {x}; !open.empty();) {
    mask = Visit(open.back());
    if (postponed_) {
      open.push_back(*std::exchange(postponed_, std::nullopt));
    } else {
      open.pop_back();
    }
  }
  return mask;
}

SDVariable StructuralZeros::Visit(const SDVariable& x) {
  constexpr int kDeepest = 64;
  if (const auto known = masks_.find(x.id()); known != masks_.end() && IsUsable(ir_, known->second))
    return known->second;
  if (!postponed_ && depth_ == kDeepest) postponed_ = x;
  if (postponed_) return {};

  SDVariable mask;
  const std::optional<NodeView> op = ProducerOf(x);
  if (!Varies(x)) {
    constants_.push_back(x.id());
    if (!SignFactsOf(x).non_zero) mask = Equal(x, 0);
  } else if (op && !moving_.contains(x.id())) {
    ++depth_;
    const std::vector<ValueId>& outputs = op->node().outputs;
    mask = OfNode(*op, static_cast<int>(std::ranges::find(outputs, x.id()) - outputs.begin()));
    --depth_;
  }
  if (!postponed_) masks_[x.id()] = mask;
  return mask;
}

SDVariable StructuralZeros::OfElementwise(const NodeView& op) {
  const auto input = [&](int i) { return Visit(op.input(i)); };
  if (op.Is(ops::kSelect))
    return Either(Both(op.input(0), input(1)), Except(input(2), op.input(0)));
  if (op.Is(ops::kRelu)) return op.input() <= 0;
  if (op.IsOneOf({ops::kMul, ops::kChainMul, ops::kCotangentMul}))
    return Either(input(0), input(1));
  if (op.Is(ops::kAdd) || op.Is(ops::kSub)) {
    const SDVariable first = input(0);
    return first.valid() ? Both(first, input(1)) : first;
  }
  if (op.Is(ops::kMaximum) || op.Is(ops::kMinimum)) {
    const SDVariable a = input(0);
    const SDVariable b = input(1);
    const auto wins = [&](int i) { return NotEqual(op.input(1 - i), op.output()); };
    return Either(Both(a, b), Either(Both(a, wins(0)), Both(b, wins(1))));
  }
  const bool keeps_zero =
      op.IsOneOf({ops::kIdentity, ops::kCast, ops::kNeg, ops::kDiv, ops::kPow, ops::kAbs,
                  ops::kSign, ops::kSquare, ops::kSqrt, ops::kExpm1, ops::kLog1p, ops::kSin,
                  ops::kSinh, ops::kAsin, ops::kAsinh, ops::kTanh, ops::kErf});
  return keeps_zero ? input(0) : SDVariable();
}

// For an op that moves and adds its float inputs from `first_input` on. Applied to ones in the
// place of all other elements, it gives 0 where only structural zeros arrive.
SDVariable StructuralZeros::OfSum(const NodeView& op, int output, int first_input) {
  Variables inputs = op.inputs();
  bool has_zeros = LeavesGaps(op.descriptor().name);
  for (SDVariable& x : std::span(inputs).subspan(first_input)) {
    if (!IsFloat(x.dtype())) continue;
    const SDVariable mask = Visit(x);
    has_zeros = has_zeros || mask.valid();
    x = mask.valid() ? SpeltOut(CastLike(Not(mask), x), x) : OnesLike(x);
  }
  return has_zeros ? Equal(Reapply(op, inputs)[output], 0) : SDVariable();
}

// For an op that mixes the elements of a row, and keeps the rows apart.
SDVariable StructuralZeros::OfRows(const NodeView& op, int output) {
  const auto whole = [&](const SDVariable& x, const Dims& axes) {
    return AllAlong(Visit(x), x, axes);
  };
  if (op.Is(ops::kMatmul)) {
    return Either(whole(op.input(0), {-1}),
                  Varies(op.input(1)) ? whole(op.input(1), {-2}) : SDVariable());
  }
  if (op.Is(ops::kNorm)) {
    const SDVariable rows = whole(op.input(), ReducedAxes(op));
    return rows.valid() ? Reshape(rows, op.output().shape()) : rows;
  }
  const SDVariable g = op.input(op.input_count() - 1);
  if (op.Is(ops::kLayerNormGrad)) {
    const Dims features = Part(Axes().For(g.rank()), g.rank() - std::max(op.input(1).rank(), 1));
    return output == 0 ? whole(g, features) : SDVariable();
  }
  if (!op.Is(ops::kSoftmaxCrossEntropyGrad)) return whole(g, {op.Get<int64_t>("axis")});
  const SDVariable examples = Visit(g);
  return examples.valid() ? ExpandDims(examples, {-1}) : examples;
}

SDVariable StructuralZeros::OfBranches(const NodeView& op, int output) {
  // First the captures, so that their masks are built once, outside the branches.
  for (const SDVariable& x : op.inputs()) {
    if (IsFloat(x.dtype())) Visit(x);
  }
  if (postponed_) return {};
  const auto branch = [&](int region) -> Variables {
    const SDVariable result = RegionFunction(op, region)(op.inputs())[output];
    return {SpeltOut(Of(result), result)};
  };
  return Cond(op.input(), [&] { return branch(0); }, [&] { return branch(1); }).front();
}

SDVariable StructuralZeros::OfNode(const NodeView& op, int output) {
  const OpDescriptor& rules = op.descriptor();
  const std::string& name = rules.name;
  if (name == ops::kKink) return Except(Visit(op.input(0)), op.input(2));
  if (name == ops::kCond) return OfBranches(op, output);
  if (name == ops::kCall || name == ops::kRecompute)
    return Visit(RegionFunction(op, 0)(op.inputs())[output]);
  if (name == ops::kMaxPoolGrad || name == ops::kAveragePoolGrad) return OfSum(op, output, 2);
  if (IsOneOf(name, {ops::kMatmul, ops::kNorm, ops::kSoftmaxGrad, ops::kLogSoftmaxGrad,
                     ops::kLayerNormGrad, ops::kSoftmaxCrossEntropyGrad})) {
    return OfRows(op, output);
  }
  if (name == ops::kRelu || (rules.elementwise && !rules.is_composite())) return OfElementwise(op);
  if (OnlyMovesElements(name) || LeavesGaps(name) ||
      IsOneOf(name, {ops::kConcat, ops::kSum, ops::kSumTo, ops::kMax, ops::kMaxPool,
                     ops::kAveragePool, ops::kResize, ops::kTakeAlongAxis})) {
    return OfSum(op, output, 0);
  }
  if (op.IsOneOf({ops::kWeightedGather, ops::kWeightedGatherGrad}))
    return Visit(Decompose(op, op.inputs())[output]);
  const bool is_plain_composite = rules.decompose && !rules.gradient && !rules.multiplies;
  // These fused ops have no rule of their own here, so their decompositions stand in.
  const OpDescriptor& forward = rules.backward_of ? *rules.backward_of : rules;
  const bool is_transparent =
      IsOneOf(forward.name,
              {ops::kRmsNorm, ops::kGroupNorm, ops::kInstanceNorm, ops::kLogsumexp, ops::kScatter});
  return is_plain_composite || is_transparent ? Visit(Decompose(op, op.inputs())[output])
                                              : SDVariable();
}

}  // namespace cotangent
