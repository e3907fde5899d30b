#include "cotangent/compiler/passes/row_splits.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "cotangent/compiler/plan/lowering.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/quantization/narrow_products.h"

namespace cotangent {
namespace {

using Splits = std::vector<RowSplit>;

// What a rule sees. For a `_grad` op, the inputs and outputs are those of the forward node.
struct Operands {
  const NodeView& op;
  Variables inputs;
  Variables outputs;

  const SDVariable& x() const { return inputs[0]; }
  const SDVariable& y() const { return outputs[0]; }
};

int64_t SizeAlong(const SDVariable& x, int axis) { return x.dim(axis).value(); }

// The splits that `along(axis)` gives for the axes of `x` that have several indices.
template <typename Along>
Splits ForEachAxis(const SDVariable& x, const Along& along) {
  Splits splits;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (SizeAlong(x, axis) == 1) continue;
    if (std::optional<RowSplit> split = along(axis)) splits.push_back(*std::move(split));
  }
  return splits;
}

// The split along an axis of the result, to which the inputs broadcast.
RowSplit Broadcasting(const Operands& node, int axis) {
  RowSplit split = {{}, {axis}};
  for (const SDVariable& input : node.inputs) {
    const int own = axis - (node.y().rank() - input.rank());
    split.inputs.push_back(own >= 0 && SizeAlong(input, own) > 1 ? own : kShared);
  }
  return split;
}

// The same for every axis but the last few.
Splits AlongLeadingAxes(const Operands& node, int whole_axes) {
  return ForEachAxis(node.y(), [&](int axis) {
    return axis < node.y().rank() - whole_axes ? std::optional(Broadcasting(node, axis))
                                               : std::nullopt;
  });
}

// The split along one axis of the result and of the first `count` inputs. The rest are weights.
RowSplit WithWeights(const Operands& node, int axis, size_t count = 1) {
  RowSplit split = {std::vector(count, axis), {axis}};
  split.inputs.resize(node.inputs.size(), kShared);
  return split;
}

Splits Elementwise(const Operands& node) {
  Splits splits = AlongLeadingAxes(node, 0);
  // The gradients that reach a weight by several paths are added up within each tile.
  if (node.op.Is(ops::kAdd)) splits.push_back({{kSummed, kSummed}, {kSummed}});
  return splits;
}

Splits Transpose(const Operands& node) {
  const Shape axes = node.op.Ints("axes");
  return ForEachAxis(node.y(), [&](int axis) {
    return std::optional<RowSplit>({{NormalizeAxis(axes[axis], node.x().rank())}, {axis}});
  });
}

// Two axes with as many elements outside them divide the elements alike.
Splits Reshape(const Operands& node) {
  const Shape from = ToShape(node.x().shape());
  const Shape to = ToShape(node.y().shape());
  return ForEachAxis(node.y(), [&](int axis) -> std::optional<RowSplit> {
    for (int own = 0; own < node.x().rank(); ++own) {
      if (from[own] > 1 && CountOf(from, 0, own) == CountOf(to, 0, axis)) return {{{own}, {axis}}};
    }
    return std::nullopt;
  });
}

Splits SliceOrPad(const Operands& node) {
  return ForEachAxis(node.y(), [&](int axis) {
    const bool is_untouched =
        SizeAlong(node.x(), axis) == SizeAlong(node.y(), axis) && node.op.Ints("steps")[axis] == 1;
    return is_untouched ? std::optional(WithWeights(node, axis)) : std::nullopt;
  });
}

// For an op that works along its attribute `axis`, and leaves the others alone.
Splits AcrossItsAxis(const Operands& node) {
  const int own = NormalizeAxis(node.op.Get<int64_t>("axis"), node.y().rank());
  return ForEachAxis(node.y(), [&](int axis) {
    return axis == own ? std::nullopt : std::optional(WithWeights(node, axis, node.inputs.size()));
  });
}

Splits Reduction(const Operands& node) {
  Shape reduced = node.op.Ints("axes");
  for (int64_t& axis : reduced) axis = NormalizeAxis(axis, node.x().rank());
  return ForEachAxis(node.x(), [&](int axis) -> std::optional<RowSplit> {
    if (std::ranges::count(reduced, axis) > 0)
      return node.op.Is(ops::kSum) ? std::optional<RowSplit>({{axis}, {kSummed}}) : std::nullopt;
    const auto before = std::ranges::count_if(reduced, [&](int64_t other) { return other < axis; });
    return {{{axis}, {node.op.Get<bool>("keep_dims") ? axis : axis - static_cast<int>(before)}}};
  });
}

// Along the stack, along the rows of the left operand, or along the depth.
Splits Product(const Operands& node) {
  const int rank = node.y().rank();
  if (rank < 2 || node.x().rank() < 2 || node.inputs[1].rank() < 2) return {};
  Splits splits = AlongLeadingAxes(node, 2);
  if (SizeAlong(node.y(), rank - 2) > 1) {
    splits.push_back(WithWeights(node, rank - 2));
    splits.back().inputs[0] = node.x().rank() - 2;
  }
  if (node.inputs.size() == 2 && SizeAlong(node.x(), node.x().rank() - 1) > 1)
    splits.push_back({{node.x().rank() - 1, node.inputs[1].rank() - 2}, {kSummed}});
  return splits;
}

// Along the rows, for a product whose other operands describe one matrix.
Splits ProductWithCodes(const Operands& node) {
  if (node.op.Is(ops::kIntegerMatmul) && (node.inputs[1].rank() > 2 || node.inputs[2].rank() > 0))
    return {};
  return ForEachAxis(node.y(), [&](int axis) {
    return axis < node.y().rank() - 1 ? std::optional(WithWeights(node, axis)) : std::nullopt;
  });
}

Splits LayerNorm(const Operands& node) { return AlongLeadingAxes(node, node.inputs[1].rank()); }

Splits Rotary(const Operands& node) { return AlongLeadingAxes(node, 1); }

Splits CrossEntropy(const Operands& node) {
  return ForEachAxis(node.y(), [&](int axis) { return std::optional(WithWeights(node, axis, 2)); });
}

// Dropout numbers its draws through the whole batch, and the heads of the keys may be fewer.
Splits Attention(const Operands& node) {
  return node.op.Get<double>("dropout") == 0 ? AlongLeadingAxes(node, 3) : Splits();
}

Splits OverImages(const Operands& node) {
  return SizeAlong(node.x(), 0) > 1 ? Splits{WithWeights(node, 0)} : Splits();
}

Splits FilterGradient(const Operands& node) {
  return SizeAlong(node.x(), 0) > 1 ? Splits{{{0, 0}, {kSummed}}} : Splits();
}

Splits ForwardSplits(const OpDescriptor& op, const Operands& node) {
  static const auto& kRules = *new std::map<std::string_view, Splits (*)(const Operands&)>{
      {ops::kBroadcastTo.name(), Elementwise},
      {ops::kTranspose.name(), Transpose},
      {ops::kReshape.name(), Reshape},
      {ops::kSlice.name(), SliceOrPad},
      {ops::kPad.name(), SliceOrPad},
      {ops::kConcat.name(), AcrossItsAxis},
      {ops::kSoftmax.name(), AcrossItsAxis},
      {ops::kLogSoftmax.name(), AcrossItsAxis},
      {ops::kSum.name(), Reduction},
      {ops::kMax.name(), Reduction},
      {ops::kMin.name(), Reduction},
      {ops::kProd.name(), Reduction},
      {ops::kAny.name(), Reduction},
      {ops::kAll.name(), Reduction},
      {ops::kArgmax.name(), Reduction},
      {ops::kArgmin.name(), Reduction},
      {ops::kNorm.name(), Reduction},
      {ops::kLogsumexp.name(), Reduction},
      {ops::kMatmul.name(), Product},
      {ops::kLinear.name(), Product},
      {ops::kMixedMatmul.name(), Product},
      {ops::kIntegerMatmul.name(), ProductWithCodes},
      {ops::kQuantizedMatmul.name(), ProductWithCodes},
      {ops::kLayerNorm.name(), LayerNorm},
      {ops::kRmsNorm.name(), LayerNorm},
      {ops::kRotaryEmbedding.name(), Rotary},
      {ops::kSoftmaxCrossEntropy.name(), CrossEntropy},
      {ops::kAttention.name(), Attention},
      {ops::kConvolution.name(), OverImages},
      {ops::kIntegerConvolution.name(), OverImages},
      {ops::kConvolutionInputGrad.name(), OverImages},
      {ops::kConvolutionWeightGrad.name(), FilterGradient},
      {ops::kMaxPool.name(), OverImages},
      {ops::kAveragePool.name(), OverImages},
      {ops::kGroupNorm.name(), OverImages},
      {ops::kInstanceNorm.name(), OverImages},
  };
  if (op.elementwise) return Elementwise(node);
  const auto rule = kRules.find(IsGradient(node.op) ? op.name : UnmixedOp(node.op));
  return rule == kRules.end() ? Splits() : rule->second(node);
}

// A cotangent is split as its value is, and that of a shared value is a sum over the tiles.
Splits GradientSplits(const NodeView& op) {
  const GradientView view(op);
  const Variables operands = op.inputs();
  const Operands forward = {op, Part(operands, 0, view.input_count()),
                            Part(operands, view.input_count(), op.descriptor().forward_outputs)};
  // A kernel has to see that a forward result was rounded to 16 bits, which a tile's input hides.
  if (forward.y().op() == ops::kCast) return {};
  Splits splits;
  for (const auto& [inputs, outputs] : ForwardSplits(*op.descriptor().backward_of, forward)) {
    RowSplit& split = splits.emplace_back(Joined(Joined(inputs, outputs), outputs));
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (IsFloat(forward.inputs[i].dtype()))
        split.outputs.push_back(inputs[i] == kShared ? kSummed : inputs[i]);
    }
  }
  return splits;
}

}  // namespace

std::vector<RowSplit> SplitsOf(const NodeView& op) {
  // The outputs of a loop that nothing reads may still have symbolic sizes.
  if (!op.node().regions.empty()) return {};
  if (op.input_count() == 0 || op.output_count() == 0 || HasEmptyArray(op)) return {};
  if (IsGradient(op)) return GradientSplits(op);
  return ForwardSplits(op.descriptor(), {op, op.inputs(), op.outputs()});
}

}  // namespace cotangent
