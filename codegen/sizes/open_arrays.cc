// The ops that work on arrays of which only a prefix is in use, or at positions that a run settles.

#include <algorithm>

#include "cotangent/codegen/sizes/size_fixer.h"
#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/tiling.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent::codegen {

SDVariable SizeFixer::OnOpenArrays(const NodeView& op) {
  if (op.output_count() != 1) return {};
  if (op.Is(ops::kDimValues)) {
    Variables values;
    for (const Dim& size : AttributeDims(op.node())) values.push_back(ValueOf(size));
    return As(Stack(values), op.output().dtype());
  }
  // A reshape keeps a prefix if the one open axis has as many elements before it on both sides.
  const auto before_open_axis = [&](const Dims& shape) -> std::optional<Dim> {
    const auto is_open = [&](const Dim& size) { return IsOpen({size}); };
    if (std::ranges::count_if(shape, is_open) != 1) return std::nullopt;
    return Product(Capacity({shape.begin(), std::ranges::find_if(shape, is_open)}));
  };
  SDVariable y;
  if (op.IsOneOf({ops::kReshape, ops::kExpandDims, ops::kSqueeze})) {
    const std::optional<Dim> before = before_open_axis(op.input().shape());
    if (before && before == before_open_axis(op.output().shape())) y = Translated(op);
  } else if (op.IsOneOf({ops::kEnsureShape, ops::kSumTo, ops::kJoinSteps})) {
    const bool is_same = !op.Is(ops::kSumTo) || op.input().shape() == op.output().shape();
    if (is_same && CopyOf(op.input()).shape() == Capacity(op.output().shape()))
      y = CopyOf(op.input());
  } else if (op.descriptor().elementwise ||
             op.IsOneOf({ops::kBroadcastTo, ops::kUndefined, ops::kArange, ops::kKink})) {
    y = Translated(op);
  } else if (op.Is(ops::kTranspose)) {
    if (!IsOpen(op.Get<Dims>("axes"))) y = Translated(op);
  } else if (op.Is(ops::kSlice)) {
    y = SliceAtOpenPosition(op);
  } else if (op.Is(ops::kPad)) {
    y = PadAtOpenPosition(op);
  } else if (op.Is(ops::kSum)) {
    y = SumOfOpenArray(op);
  } else if (op.Is(ops::kGather)) {
    y = GatherFromOpenArray(op);
  }
  if (!y.valid() || !IsOpen(AttributeDims(op.node()))) return y;
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (IsOpen({op.output().dim(axis)})) y = Within(y, ValueOf(op.output().dim(axis)), y.dim(axis));
  }
  return y;
}

// The capacities of the operands need not agree, though their sizes do.
SDVariable SizeFixer::Translated(const NodeView& op) try {
  return to_->AddNode(cloner_.Translate(op.node()), {&NameOf(op), 1}).front();
} catch (const Error&) {
  return {};
}

SDVariable SizeFixer::Within(const SDVariable& x, const SDVariable& size, const Dim& capacity) {
  bounds_loops_ = true;
  return Check(x, size <= capacity,
               Text("there is room for ", options_.max_iterations,
                    " iterations of a loop. Export with a greater max_iterations."));
}

// Positions beyond the prefix of the result may lie beyond the input, and read its first element.
SDVariable SizeFixer::SliceAtOpenPosition(const NodeView& op) {
  SDVariable x = CopyOf(op.input());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& start = op.Get<Dims>("starts")[axis];
    const Dim& step = op.Get<Dims>("steps")[axis];
    const Dim& count = op.output().dim(axis);
    const Dim& size = op.input().dim(axis);
    if (start == 0 && step == 1 && count == size) continue;
    const Dim capacity = MaxDim(Capacity({count})[0], 0);
    const SDVariable steps = Iota(*to_, capacity);
    const SDVariable positions = ValueOf(start) + ValueOf(step) * steps;
    const SDVariable fits = And(positions >= 0, positions < ValueOf(size));
    const SDVariable is_used = steps < ValueOf(count);
    const SDVariable checked = Check(Select(is_used, positions, 0), Or(fits, Not(is_used)),
                                     "a slice reaches beyond its array.");
    if (x.dim(axis) == 0) x = Full(*to_, {x.dtype(), ReplaceAxes(x.shape(), axis, 1, {1})}, 0);
    x = Gather(x, checked, axis);
  }
  return x;
}

// The gradient of such a slice. What lies beyond the input's prefix adds zeros.
SDVariable SizeFixer::PadAtOpenPosition(const NodeView& op) {
  if (op.Get<double>("fill") != 0 || op.input().dtype() == DataType::kBool) return {};
  SDVariable x = CopyOf(op.input());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& start = op.Get<Dims>("starts")[axis];
    const Dim& step = op.Get<Dims>("steps")[axis];
    const Dim& count = op.input().dim(axis);
    const Dim& size = op.output().dim(axis);
    if (start == 0 && step == 1 && count == size) continue;
    const SDVariable steps = Iota(*to_, x.dim(axis));
    const SDVariable is_used = steps < ValueOf(count);
    x = ScatterAdd(Select(LaidAlong(is_used, axis, x.rank()), x, 0),
                   Select(is_used, ValueOf(start) + ValueOf(step) * steps, 0), Capacity({size})[0],
                   axis);
  }
  return x;
}

SDVariable SizeFixer::SumOfOpenArray(const NodeView& op) {
  if (IsOpen(op.Get<Dims>("axes"))) return {};
  SDVariable x = CopyOf(op.input());
  const Dims axes = Capacity(op.Get<Dims>("axes"));
  for (const int64_t given : ToShape(axes)) {
    const int axis = NormalizeAxis(given, x.rank());
    const SDVariable is_used = Iota(*to_, x.dim(axis)) < ValueOf(op.input().dim(axis));
    x = Select(LaidAlong(is_used, axis, x.rank()), x, 0);
  }
  return Apply(ops::kSum, {x}, {{"axes", axes}, {"keep_dims", op.Get<bool>("keep_dims")}});
}

SDVariable SizeFixer::GatherFromOpenArray(const NodeView& op) {
  if (IsOpen(op.input(1).shape())) return {};
  const int64_t axis = op.Get<int64_t>("axis");
  const SDVariable size = ValueOf(op.input().dim(axis));
  const SDVariable indices = As(CopyOf(op.input(1)), DataType::kInt64);
  const SDVariable positions = Select(indices < 0, indices + size, indices);
  const SDVariable fits = And(positions >= 0, positions < size);
  return Gather(CopyOf(op.input()), Check(positions, fits, "an index is out of range."), axis);
}

}  // namespace cotangent::codegen
