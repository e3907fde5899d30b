#include "cotangent/compiler/passes/narrow_operands.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/compiler/plan/lowering.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

SDVariable AddLike(const NodeView& op, const OpDescriptor& with, const Variables& inputs) {
  Node node = {&with, IdsOf(inputs), op.attributes(), {}, op.node().location};
  return op.ir().AddNode(std::move(node), {&NameOf(op), 1}).front();
}

SDVariable Repeated(const NodeView& op, const Variables& inputs) {
  return AddLike(op, op.descriptor(), inputs);
}

// Whether the node casts numbers of one or two bytes to a float type that holds them all.
bool IsWideningCast(const NodeView& op) {
  if (!op.Is(ops::kCast)) return false;
  const DataType from = op.input().dtype();
  const DataType to = op.output().dtype();
  return (IsFloat(from) || IsInteger(from)) && SizeOf(from) <= 2 && IsFloat(to) && SizeOf(to) >= 4;
}

// The value that `views` would start from if they came before a widening cast. It may not be
// `valid()`.
SDVariable BeforeWidening(const Views& views) {
  const std::optional<NodeView> cast = ProducerOf(views.origin());
  return cast && IsWideningCast(*cast) ? cast->input() : SDVariable();
}

bool IsStored(const SDVariable& x) {
  const SDVariable origin = Views(x).origin();
  return !ProducerOf(origin) || origin.op() == ops::kLiteral;
}

SDVariable NarrowProduct(const NodeView& op, const Target& target) {
  if (!IsFloat32(op) || HasEmptyArray(op)) return {};
  const bool convolves = op.Is(ops::kConvolution);
  const Views left(op.input(0));
  const Views right(op.input(1));
  const SDVariable a = BeforeWidening(left);
  const SDVariable b = BeforeWidening(right);
  if (!b.valid() || !IsShortFloat(b.dtype()) || (!convolves && op.input(1).rank() != 2)) return {};
  const bool takes_pairs = target.multiplies_bfloat16 && !convolves && a.valid() &&
                           a.dtype() == DataType::kBFloat16 && b.dtype() == a.dtype();
  if (!takes_pairs && !IsStored(b)) return {};
  Variables inputs = op.inputs();
  if (takes_pairs) inputs[0] = left.Of(a);
  inputs[1] = right.Of(b);
  return AddLike(op, (convolves ? ops::kMixedConvolution : ops::kMixedMatmul).descriptor(), inputs);
}

// What is to stand for the node's output, if anything else is.
SDVariable Narrower(const NodeView& op, const Target& target) {
  if (op.IsOneOf({ops::kMatmul, ops::kLinear, ops::kConvolution}))
    return target.has_narrow_products ? NarrowProduct(op, target) : SDVariable();
  if (!op.IsOneOf({ops::kCast, ops::kGather})) return {};
  const Views views(op.input());
  const SDVariable narrow = BeforeWidening(views);
  if (!narrow.valid()) return {};
  if (op.Is(ops::kCast))
    return narrow.dtype() == op.output().dtype() ? views.Of(narrow) : SDVariable();
  if (!IsStored(narrow)) return {};
  return CastNode(Repeated(op, {views.Of(narrow), op.input(1)}), op.output().dtype());
}

}  // namespace

Function KeepOperandsNarrow(const Function& function, const Target& target) {
  const auto widens = [&](NodeId id) {
    return IsWideningCast({*function.ir, function.ir->node(id)});
  };
  if (std::ranges::none_of(function.Nodes(), widens)) return function;
  return Rebuild(function, {}, [&](Ir& ir, Node node, const NodeView& original) {
    const Variables copies = CopyNode(ir, std::move(node), original, NameOf(original));
    const SDVariable narrower =
        copies.size() == 1 ? Narrower(*ProducerOf(copies[0]), target) : SDVariable();
    return narrower.valid() ? Variables{narrower} : copies;
  });
}

Function RepeatWideningCasts(const Function& function) {
  const auto is_widened = [](const Ir& ir, ValueId id) {
    const std::optional<NodeView> producer = ProducerOf(ir.Handle(id));
    return producer && IsWideningCast(*producer);
  };
  std::vector<bool> is_read(function.ir->value_count());
  bool is_shared = false;
  for (const NodeId id : function.Nodes()) {
    for (const ValueId input : function.ir->node(id).inputs) {
      is_shared |= is_read[input] && is_widened(*function.ir, input);
      is_read[input] = true;
    }
  }
  if (!is_shared) return function;

  std::unordered_map<ValueId, ValueId> copies;  // Within the current run.
  return Rebuild(function, {}, [&](Ir& ir, Node node, const NodeView& original) {
    if (!node.op->elementwise && !original.Is(ops::kLiteral) && !copies.empty()) copies = {};
    for (ValueId& input : node.inputs) {
      // A cast of a smaller array, such as a bias, is cheaper done once.
      if (!node.op->elementwise || !is_widened(ir, input) ||
          ir.value(input).type.shape != original.output().shape())
        continue;
      const NodeView cast = *ProducerOf(ir.Handle(input));
      if (!copies.contains(input)) copies[input] = Repeated(cast, cast.inputs()).id();
      input = copies[input];
    }
    return CopyNode(ir, std::move(node), original, NameOf(original));
  });
}

SDVariable CastNode(const SDVariable& x, DataType dtype) {
  const std::optional<NodeView> producer = ProducerOf(x);
  Node node = {&ops::kCast.descriptor(), {x.id()}, {{"dtype", dtype}}};
  if (producer) node.location = producer->node().location;
  const std::string name = x.name();
  return x.ir().AddNode(std::move(node), {&name, 1}).front();
}

Views::Views(SDVariable x) : origin_(std::move(x)) {
  // The bound keeps a long chain of views, each with a reader, from taking quadratic time.
  constexpr int kMostViews = 16;
  for (int count = 0; count < kMostViews; ++count) {
    const std::optional<NodeView> op = ProducerOf(origin_);
    if (!op) return;
    if (op->IsOneOf({ops::kReshape, ops::kTranspose, ops::kSlice})) {
      views_.push_back(*op);
    } else if (!op->IsOneOf({ops::kIdentity, ops::kStopGradient, ops::kCast}) ||
               op->input().dtype() != origin_.dtype()) {
      return;
    }
    origin_ = op->input();
  }
}

SDVariable Views::Of(SDVariable other) const {
  for (const NodeView& view : std::views::reverse(views_)) other = Repeated(view, {other});
  return other;
}

}  // namespace cotangent
