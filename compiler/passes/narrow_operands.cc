#include "cotangent/compiler/passes/narrow_operands.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/compiler/plan/lowering.h"
#include "cotangent/core/storage/convert.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

SDVariable AddLike(const NodeView& op, const OpDescriptor& with, const Variables& inputs,
                   Attributes attributes) {
  Node node = {&with, IdsOf(inputs), std::move(attributes), {}, op.node().location};
  return op.ir().AddNode(std::move(node), {&NameOf(op), 1}).front();
}

SDVariable Repeated(const NodeView& op, const Variables& inputs) {
  return AddLike(op, op.descriptor(), inputs, op.attributes());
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

bool IsWeight(const SDVariable& x) {
  const SDVariable origin = Views(x).origin();
  return origin.kind() == VariableKind::kVariable || origin.op() == ops::kLiteral;
}

SDVariable NarrowProduct(const NodeView& op, const Target& target) {
  const bool convolves = !op.IsOneOf({ops::kMatmul, ops::kLinear});
  if (!IsFloat32(op) || HasEmptyArray(op) || (!convolves && op.input(1).rank() != 2)) return {};
  const Views left(op.input(0));
  const Views right(op.input(1));
  const SDVariable a = BeforeWidening(left);
  const SDVariable b = BeforeWidening(right);
  if (!b.valid() || !(IsShortFloat(b.dtype()) || (convolves && b.dtype() == DataType::kInt8)))
    return {};
  const bool takes_pairs = MultipliesInPairs(op, target) && a.valid() &&
                           a.dtype() == DataType::kBFloat16 && b.dtype() == a.dtype();
  if (!takes_pairs && (!IsWeight(b) || op.Is(ops::kConvolutionWeightGrad))) return {};
  Variables inputs = op.inputs();
  if (takes_pairs) inputs[0] = left.Of(a);
  inputs[1] = right.Of(b);
  if (!convolves) return AddLike(op, ops::kMixedMatmul, inputs, {});
  Attributes attributes = op.attributes();
  attributes.emplace("of", op.descriptor().name);
  attributes.emplace("size", Dims());
  return AddLike(op, ops::kMixedConvolution, inputs, std::move(attributes));
}

// What is to stand for the node's output, if anything else is.
SDVariable Narrower(const NodeView& op, const Target& target) {
  if (op.IsOneOf({ops::kMatmul, ops::kLinear, ops::kConvolution, ops::kConvolutionInputGrad,
                  ops::kConvolutionWeightGrad}))
    return target.has_narrow_products ? NarrowProduct(op, target) : SDVariable();
  if (!op.IsOneOf({ops::kCast, ops::kGather})) return {};
  const Views views(op.input());
  const SDVariable narrow = BeforeWidening(views);
  if (!narrow.valid()) return {};
  if (op.Is(ops::kCast))
    return narrow.dtype() == op.output().dtype() ? views.Of(narrow) : SDVariable();
  if (Product(op.output().shape()).value() > Product(narrow.shape()).value()) return {};
  return CastNode(Repeated(op, {views.Of(narrow), op.input(1)}), op.output().dtype());
}

bool QuantizesWeight(const NodeView& op) {
  // Fewer are cheaper to quantise within their reader.
  constexpr int64_t kLeastElements = 256;
  return op.Is(ops::kQuantize) && SizeOf(op.input(2).dtype()) == 1 &&
         Product(op.input().shape()).value() >= kLeastElements &&
         std::ranges::all_of(op.inputs(), IsWeight);
}

// What is to stand for the node's output, if it gives or takes the codes of a weight.
SDVariable WithWeightCodes(const NodeView& op) {
  if (QuantizesWeight(op)) {
    return CastNode(AddLike(op, ops::kQuantizeWeights, op.inputs(), op.attributes()),
                    op.output().dtype());
  }
  if (!op.Is(ops::kDequantize)) return {};
  const Views views(op.input());
  const SDVariable codes = BeforeWidening(views);
  if (!codes.valid() || codes.op() != ops::kQuantizeWeights) return {};
  return Repeated(op, {views.Of(codes), op.input(1), op.input(2)});
}

// `replace` gives what is to stand for a node's output, or a value that is not `valid()`.
Function Replacing(const Function& function,
                   absl::FunctionRef<SDVariable(const NodeView&)> replace) {
  return Rebuild(function, {}, [&](Ir& ir, Node node, const NodeView& original) {
    const Variables copies = CopyNode(ir, std::move(node), original, NameOf(original));
    const SDVariable other = copies.size() == 1 ? replace(*ProducerOf(copies[0])) : SDVariable();
    return other.valid() ? Variables{other} : copies;
  });
}

bool HasWideningCast(const Function& function) {
  return std::ranges::any_of(function.Nodes(), [&](NodeId id) {
    return IsWideningCast({*function.ir, function.ir->node(id)});
  });
}

// Time is counted in anchors, which are the nodes that are neither elementwise nor views.
class CastRepeater {
 public:
  Variables Add(Ir& ir, Node node, const NodeView& original) {
    const bool is_view = original.IsOneOf(
        {ops::kReshape, ops::kTranspose, ops::kSlice, ops::kBroadcastTo, ops::kLiteral});
    // A region names the values that it captures, so those have to stay.
    if (!is_view && node.regions.empty()) {
      for (ValueId& input : node.inputs) input = Recent(ir.Handle(input), original).id();
    }
    if (!is_view && !node.op->elementwise) ++now_;
    Variables outputs = CopyNode(ir, std::move(node), original, NameOf(original));
    if (IsWideningCast(original)) latest_[outputs[0].id()] = {outputs[0], now_};
    return outputs;
  }

 private:
  struct Copy {
    SDVariable value;
    int64_t made_at;
  };

  SDVariable Recent(const SDVariable& x, const NodeView& reader) {
    const Views views(x);
    const auto found = latest_.find(views.origin().id());
    // A cast of which only a part is read would be repeated for each part.
    if (found == latest_.end() || Product(x.shape()) != Product(views.origin().shape())) return x;
    // A cast that joins its reader costs nothing. Any other is a pass over memory, which pays only
    // if the wide value would be kept for long, as for a gradient.
    constexpr int64_t kLongLife = 8;
    const bool joins = reader.descriptor().elementwise && views.nodes().empty() &&
                       x.shape() == reader.output().shape();
    Copy& copy = found->second;
    if (now_ - copy.made_at > (joins ? 0 : kLongLife)) {
      const NodeView cast = *ProducerOf(copy.value);
      copy = {Repeated(cast, cast.inputs()), now_};
    }
    return copy.value.id() == views.origin().id() ? x : views.Of(copy.value);
  }

  int64_t now_ = 0;
  std::unordered_map<ValueId, Copy> latest_;  // By the first copy of each cast.
};

}  // namespace

Function QuantizeWeightsOnce(const Function& function) {
  const auto quantizes = [&](NodeId id) {
    return QuantizesWeight({*function.ir, function.ir->node(id)});
  };
  if (!function.updates.empty() || std::ranges::none_of(function.Nodes(), quantizes))
    return function;
  return Replacing(function, WithWeightCodes);
}

Function KeepOperandsNarrow(const Function& function, const Target& target) {
  if (!HasWideningCast(function)) return function;
  return Replacing(function, [&](const NodeView& op) { return Narrower(op, target); });
}

Function RepeatWideningCasts(const Function& function) {
  if (!HasWideningCast(function)) return function;
  CastRepeater repeater;
  return Rebuild(function, {}, [&](Ir& ir, Node node, const NodeView& original) {
    return repeater.Add(ir, std::move(node), original);
  });
}

bool MultipliesInPairs(const NodeView& op, const Target& target) {
  if (!target.multiplies_bfloat16) return false;
  if (op.IsOneOf({ops::kMatmul, ops::kLinear})) return op.input(1).rank() == 2;
  return op.IsOneOf({ops::kConv1d, ops::kConv2d, ops::kConv3d, ops::kConvolution,
                     ops::kConvolutionInputGrad, ops::kConvolutionWeightGrad}) &&
         op.Get<int64_t>("groups") == 1;
}

SDVariable CastNode(const SDVariable& x, DataType dtype) {
  const std::optional<NodeView> producer = ProducerOf(x);
  Node node = {&ops::kCast.descriptor(), {x.id()}, {{"dtype", dtype}}};
  if (producer) node.location = producer->node().location;
  return x.ir().AddNode(std::move(node), {&x.name(), 1}).front();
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
