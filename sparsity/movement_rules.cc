// Ops that move elements by their attributes alone, and reductions.

#include <algorithm>
#include <utility>

#include "cotangent/compiler/op_layouts.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/sparsity/rules.h"

namespace cotangent::sparsity {
namespace {

using Offsets = std::vector<int64_t>;

Transfer Picking(const Layout& view) {
  return [offsets = OffsetsOf(view)](const Flow& flow) {
    flow.out().resize(offsets.size());
    for (size_t i = 0; i < offsets.size(); ++i) flow.out()[i] = flow.in()[offsets[i]];
  };
}

Transfer Same(const NodeView&) {
  return [](const Flow& flow) { flow.TakeFirst(); };
}

Transfer Fitting(Shape from, Shape to) {
  return [from = std::move(from), to = std::move(to)](const Flow& flow) {
    if (from == to) {
      flow.TakeFirst();
    } else {
      flow.out() = Fitted(flow.sets, flow.in(), from, to);
    }
  };
}

// A broadcast, its adjoint, or a check of sizes.
Transfer Fit(const NodeView& op) {
  return Fitting(TracedShape(op.input()), TracedShape(op.output()));
}

// The sizes that are not known, each after the product of the known ones before it.
Dims OpenSizes(const SDVariable& x) {
  Dims sizes = {1};
  for (const Dim& size : x.shape()) {
    if (size.is_constant()) {
      sizes.back() = sizes.back() * size;
    } else {
      sizes.insert(sizes.end(), {size, 1});
    }
  }
  return sizes;
}

Transfer Reshape(const NodeView& op) {
  return OpenSizes(op.input()) == OpenSizes(op.output()) ? Same(op) : nullptr;
}

Transfer Transpose(const NodeView& op) {
  if (!AllConstant(op.Get<Dims>("axes"))) return nullptr;
  AxisOrder axes = op.Ints("axes");
  for (int64_t& axis : axes) axis = NormalizeAxis(axis, op.input().rank());
  return Picking(Layout::Dense(TracedShape(op.input())).Permuted(axes));
}

// How a slice or a pad node relates its two arrays. Along an axis on which the positions are not
// known, both count as having one.
struct Grid {
  Grid(const NodeView& op, const SDVariable& whole, const SDVariable& part)
      : large(TracedShape(whole)) {
    const Dims& starts = op.Get<Dims>("starts");
    const Dims& steps = op.Get<Dims>("steps");
    const auto is_known = [&](int axis) {
      return AllConstant({starts[axis], steps[axis], whole.dim(axis), part.dim(axis)});
    };
    for (int axis = 0; axis < whole.rank(); ++axis) {
      if (!is_known(axis)) large[axis] = 1;
      is_exact &= is_known(axis) || whole.dim(axis) == part.dim(axis);
    }
    small = Layout::Dense(large);
    for (int axis = 0; axis < whole.rank(); ++axis) {
      if (is_known(axis))
        small =
            small.Sliced(axis, starts[axis].value(), part.dim(axis).value(), steps[axis].value());
    }
  }

  Shape large;
  Layout small;  // A view of the large one.
  bool is_exact = true;
};

// Runs a transfer between arrays of the shapes `from` and `to`, on a node that has other shapes.
Transfer Between(const NodeView& op, const Shape& from, const Shape& to, Transfer transfer) {
  const Shape input = TracedShape(op.input());
  const Shape output = TracedShape(op.output());
  if (input == from && output == to) return transfer;
  return [=, transfer = std::move(transfer)](const Flow& flow) {
    Traced merged = {Fitted(flow.sets, flow.in(), input, from)};
    Traced* const operand = &merged;
    transfer({flow.sets, {&operand, 1}, flow.outputs, true});
    flow.out() = Fitted(flow.sets, flow.out(), to, output);
  };
}

Transfer Slice(const NodeView& op) {
  const Grid grid(op, op.input(), op.output());
  return Between(op, grid.large, grid.small.shape, Picking(grid.small));
}

SetId FillOf(const NodeView& op) { return op.Get<double>("fill") == 0 ? kZero : kIndependent; }

Transfer Pad(const NodeView& op) {
  const Grid grid(op, op.output(), op.input());
  const auto place = [offsets = OffsetsOf(grid.small), count = ElementCount(grid.large),
                      fill = FillOf(op), is_exact = grid.is_exact](const Flow& flow) {
    flow.out().assign(count, fill);
    for (size_t i = 0; i < offsets.size(); ++i)
      flow.out()[offsets[i]] = is_exact ? flow.in()[i] : std::max(flow.in()[i], fill);
  };
  return Between(op, grid.small.shape, grid.large, place);
}

Transfer Concat(const NodeView& op) {
  const Layout whole = Layout::Dense(TracedShape(op.output()));
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), whole.rank());
  const bool is_known = op.output().dim(axis).is_constant();
  struct Part {
    Shape given;
    Shape placed;
    Offsets offsets;
  };
  std::vector<Part> parts;
  int64_t start = 0;
  for (const SDVariable& x : op.inputs()) {
    if (is_known && !x.dim(axis).is_constant()) return nullptr;
    const Layout place = is_known ? whole.Sliced(axis, start, x.dim(axis).value()) : whole;
    parts.push_back({TracedShape(x), place.shape, OffsetsOf(place)});
    start += place.shape[axis];
  }
  return [parts = std::move(parts), count = whole.size()](const Flow& flow) {
    flow.out().assign(count, kZero);
    std::vector<SetId> fitted;
    for (int k = 0; k < std::ssize(parts); ++k) {
      const auto& [given, placed, offsets] = parts[k];
      const std::vector<SetId>& part =
          given == placed ? flow.in(k) : fitted = Fitted(flow.sets, flow.in(k), given, placed);
      for (size_t i = 0; i < offsets.size(); ++i)
        flow.out()[offsets[i]] = flow.sets.Union(flow.out()[offsets[i]], part[i]);
    }
  };
}

Transfer Reduce(const NodeView& op) {
  if (!AllConstant(op.Get<Dims>("axes"))) return nullptr;
  const Shape shape = TracedShape(op.input());
  Shape kept = shape;
  for (const int64_t axis : op.Ints("axes")) kept[NormalizeAxis(axis, std::ssize(shape))] = 1;
  return Fitting(shape, kept);
}

// Each result depends on the elements up to its own. An exclusive product starts from 1.
Transfer Running(const NodeView& op) {
  if (!op.Get<Dim>("axis").is_constant()) return nullptr;
  Layout lines = Layout::Dense(TracedShape(op.output()));
  const int axis = NormalizeAxis(op.Get<Dim>("axis").value(), lines.rank());
  const int64_t length = lines.shape[axis];
  if (op.Get<bool>("reverse") && length > 0) lines = lines.Sliced(axis, length - 1, length, -1);
  const bool is_exclusive =
      op.output().dim(axis).is_constant() && (op.Is(ops::kChainScan) || op.Get<bool>("exclusive"));
  return [offsets = OffsetsOf(lines.Permuted(AxisLast(lines.rank(), axis))), length, is_exclusive,
          first = op.Is(ops::kCumprod) ? kIndependent : kZero](const Flow& flow) {
    flow.out().resize(offsets.size());
    SetId total = kZero;
    for (size_t i = 0; i < offsets.size(); ++i) {
      const SetId before = total = i % length == 0 ? first : total;
      for (const Traced* input : flow.inputs)
        total = flow.sets.Union(total, input->sets[offsets[i]]);
      flow.out()[offsets[i]] = is_exclusive ? before : total;
    }
  };
}

Transfer ChainScan(const NodeView& op) { return IsStatic(op) ? Running(op) : nullptr; }

}  // namespace

Rules MovementRules() {
  return {
      {ops::kIdentity, Same},      {ops::kCheck, Same},      {ops::kReshape, Reshape},
      {ops::kExpandDims, Reshape}, {ops::kSqueeze, Reshape}, {ops::kBroadcastTo, Fit},
      {ops::kSumTo, Fit},          {ops::kEnsureShape, Fit}, {ops::kTranspose, Transpose},
      {ops::kSlice, Slice},        {ops::kPad, Pad},         {ops::kConcat, Concat},
      {ops::kSum, Reduce},         {ops::kMax, Reduce},      {ops::kMin, Reduce},
      {ops::kCumsum, Running},     {ops::kCumprod, Running}, {ops::kChainScan, ChainScan},
  };
}

}  // namespace cotangent::sparsity
