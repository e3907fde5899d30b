// Ops that measure arrays, rearrange them, join them and cut them up.

#include <algorithm>
#include <array>
#include <ranges>

#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sequences.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/arrays/tiling.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/indexing/subscripts.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/samediff/converters/converter.h"

namespace cotangent::samediff {
namespace {

// As an iArg, an order is its letter, which `reshape` negates.
SDVariable ReshapeInOrder(const OpCall& op) {
  const int64_t first = op.Int(0, 0);
  Dims shape = op.DimsOrInts(1, first == -'c' || first == -'f' ? 1 : 0);
  if (first != -'f') return Reshape(op.input(), shape);
  std::ranges::reverse(shape);
  return Transpose(Reshape(Transpose(op.input()), shape));
}

SDVariable Permute(const OpCall& op) {
  const Dims axes = op.DimsOrInts(1);
  return axes.empty() ? Transpose(op.input()) : Transpose(op.input(), axes);
}

// By default, those axes that are known to have size 1.
SDVariable SqueezeAxes(const OpCall& op) {
  Dims axes = op.DimsOrInts(1);
  if (axes.empty()) {
    for (int i = 0; i < op.input().rank(); ++i) {
      if (op.input().dim(i) == 1) axes.emplace_back(i);
    }
  }
  return Squeeze(op.input(), axes);
}

// The first bArg says that the last input is the axis. Scalars count as vectors, and an empty
// vector may stand for an empty array of any rank.
SDVariable Concatenate(const OpCall& op) {
  Variables parts = op.inputs();
  const bool axis_is_input = op.Bool(0) || !op.has_int(0);
  const int64_t axis = axis_is_input ? Fixed(op.AsDim(op.input_count() - 1)) : op.Int(0);
  if (axis_is_input) parts.pop_back();
  const auto is_empty = [](const SDVariable& part) { return part.shape() == Dims{0}; };
  if (!std::ranges::all_of(parts, is_empty)) std::erase_if(parts, is_empty);
  for (SDVariable& part : parts) {
    if (part.rank() == 0) part = Reshape(part, {1});
  }
  return Concat(Promoted(parts), axis);
}

// From TensorFlow, the axis is the first input.
Variables SplitEvenly(const OpCall& op) {
  const int data = op.has_input(1) && op.input().rank() == 0 ? 1 : 0;
  const int64_t axis = op.has_input(1) && !op.has_int(1) ? Fixed(op.AsDim(1 - data)) : op.Int(1, 0);
  return Split(op.input(data), op.output_count(), axis);
}

// One size may be -1, for the rest.
Variables SplitBySizes(const OpCall& op) {
  const int64_t axis = Fixed(op.DimOrInt(2, 0, 0));
  Dims sizes = op.AsDims(1, op.output_count());
  Dim rest = op.input().dim(axis) - 1;
  for (const Dim& size : sizes) rest = rest - size;
  std::ranges::replace(sizes, Dim(-1), rest);
  return SplitSizes(op.input(), sizes, axis);
}

// The iArgs are the counts, and then the axis.
SDVariable RepeatAlong(const OpCall& op) {
  const int last = static_cast<int>(op.node().integers.size()) - 1;
  const int64_t axis = op.Int(last);
  if (op.has_input(1) && Product(op.input(1).shape()) != 1)
    return Repeat(op.input(), op.whole(1), axis);
  const Dims counts = op.has_input(1) ? op.AsDims(1) : op.Ints(0, last);
  if (counts.size() == 1) return Repeat(op.input(), counts[0], axis);
  return Repeat(op.input(), DimValues(op.graph().ir(), counts, DataType::kInt64), axis);
}

SDVariable BroadcastShape(const OpCall& op) {
  const std::optional<Dims> shape = BroadcastShapes(op.AsDims(0), op.AsDims(1));
  if (!shape) Fail(ErrorCode::kShapeMismatch, "its shapes do not broadcast.");
  return DimValues(op.graph().ir(), *shape, DataType::kInt64);
}

// With no axes, the elements move along the flattened array.
SDVariable Roll(const OpCall& op) {
  const Dims shifts = op.has_input(1) ? op.AsDims(1) : op.Ints(0, 1);
  const Dims axes = op.has_input(1) ? op.DimsOrInts(2) : op.Ints(1);
  if (shifts.empty() || (shifts.size() != 1 && shifts.size() != axes.size())) {
    Fail(ErrorCode::kShapeMismatch, "it has ", shifts.size(), " shifts for ", axes.size(),
         " axes.");
  }
  const auto roll = [&](const SDVariable& x, const Dim& shift, int64_t axis) {
    return Gather(x, Mod(Arange(op.graph(), x.dim(axis)) - shift, x.dim(axis)), axis);
  };
  SDVariable x = op.input();
  if (axes.empty()) return Reshape(roll(Reshape(x, {-1}), shifts[0], 0), x.shape());
  for (size_t i = 0; i < axes.size(); ++i) x = roll(x, shifts[i % shifts.size()], Fixed(axes[i]));
  return x;
}

// The second input has a row for each axis: how much goes before, and how much after.
SDVariable PadRows(const OpCall& op, std::optional<PadMode> mode) {
  const SDVariable x = op.input();
  const Dims pads = op.AsDims(1, 2 * x.rank());
  std::array<Dims, 2> sides;
  for (size_t i = 0; i < pads.size(); ++i) sides[i % 2].push_back(pads[i]);
  if (mode) return Pad(x, sides[0], sides[1], *mode);
  if (!op.has_input(2)) return Pad(x, sides[0], sides[1], op.Float(0, 0));
  return Pad(x, sides[0], sides[1], As(Reshape(op.input(2), {}), x.dtype()));
}

// A size of -1 takes the rest.
SDVariable SliceBlock(const OpCall& op) {
  const int rank = op.input().rank();
  const Dims starts = op.has_input(2) ? op.AsDims(1, rank) : op.Ints(0, rank);
  const Dims sizes = op.has_input(2) ? op.AsDims(2, rank) : op.Ints(rank, rank);
  SDVariable x = op.input();
  for (int i = 0; i < rank; ++i) {
    const Dim size = MayBeNegative(sizes[i])
                         ? Choose(IsNegative(sizes[i]), x.dim(i) - starts[i], sizes[i])
                         : sizes[i];
    if (starts[i] == 0 && size == x.dim(i)) continue;
    Dims shape = x.shape();
    shape[i] = size;
    x = EnsureShape(Slice(x, i, {starts[i], starts[i] + size}), shape);
  }
  return x;
}

// TensorFlow's. Five masks come first, and then the starts, stops and steps unless they are inputs.
SDVariable StridedSlice(const OpCall& op) {
  enum Mask : uint8_t { kNoStart, kIsEllipsis, kNoStop, kIsNewAxis, kIsPoint, kMasks };
  const int count = op.has_input(1) ? static_cast<int>(op.AsDims(1).size())
                                    : static_cast<int>(op.Ints(kMasks).size() / 3);
  const auto list = [&](int i) {
    if (!op.has_input(1)) return op.Ints(kMasks + i * count, count);
    return i < 2 || op.has_input(3) ? op.AsDims(1 + i, count) : Dims(count, 1);
  };
  const std::array lists = {list(0), list(1), list(2)};
  std::vector<Subscript> subscripts;
  for (int i = 0; i < count; ++i) {
    const auto has = [&](Mask mask) { return i < 63 && (op.Int(mask) >> i & 1) != 0; };
    const auto unless = [&](Mask mask, const Dim& bound) {
      return has(mask) ? std::nullopt : std::optional(bound);
    };
    if (has(kIsEllipsis)) {
      subscripts.emplace_back(kEllipsis);
    } else if (has(kIsNewAxis)) {
      subscripts.emplace_back(kNewAxis);
    } else if (!has(kIsPoint)) {
      subscripts.emplace_back(
          Range{unless(kNoStart, lists[0][i]), unless(kNoStop, lists[1][i]), lists[2][i]});
    } else if (op.has_input(1) && !op.Known(1)) {
      // As a variable and not a size, so that one plan serves a whole loop.
      subscripts.emplace_back(At(Reshape(op.whole(1), {count}), i));
    } else {
      subscripts.emplace_back(lists[0][i]);
    }
  }
  return Get(op.input(), subscripts);
}

// Each further input describes a subscript: its kind, two unused numbers, and then a point, or a
// start, a stop, a step and whether the stop is included.
SDVariable CreateView(const OpCall& op) {
  enum Kind : uint8_t { kPoint, kInterval, kWhole, kInserted };
  std::vector<Subscript> subscripts;
  for (int i = 1; i < op.input_count(); ++i) {
    const SDVariable given = op.input(i);
    const Dims parts = given.kind() == VariableKind::kVariable
                           ? ToDims(given.value().ToVector<int64_t>())
                           : op.AsDims(i);
    if (parts.size() == 7) {
      const Dim included = 1 - IsEqual(parts[6], 0);
      subscripts.emplace_back(Range{parts[3], parts[4] + included, parts[5]});
    } else if (parts.size() == 5) {
      subscripts.emplace_back(parts[3]);
    } else if (parts.size() == 4 && Fixed(parts[0]) == kWhole) {
      subscripts.emplace_back(kAll);
    } else if (parts.size() == 4 && Fixed(parts[0]) == kInserted) {
      subscripts.emplace_back(kNewAxis);
    } else {
      Fail(ErrorCode::kInvalidArgument, Quoted(given.name()), " is not a subscript.");
    }
  }
  return Get(op.input(), subscripts);
}

}  // namespace

Converters ShapeConverters() {
  return {
      {"shape_of", [](const OpCall& op) { return ShapeOf(op.input()); }},
      {"shapes_of",
       [](const OpCall& op) {
         Variables shapes;
         for (const SDVariable& x : op.inputs()) shapes.push_back(ShapeOf(x));
         return shapes;
       }},
      {"size", [](const OpCall& op) { return SizeOf(op.input()); }},
      {"size_at", [](const OpCall& op) { return SizeOf(op.input(), Fixed(op.DimOrInt(1, 0))); }},
      {"rank", [](const OpCall& op) { return RankOf(op.input()); }},
      {"broadcast_dynamic_shape", BroadcastShape},

      {"reshape set_shape", ReshapeInOrder},
      {"reshapeas", [](const OpCall& op) { return Reshape(op.input(), op.input(1).shape()); }},
      {"flatten_2d", [](const OpCall& op) { return Flatten(op.input(), op.Int(0, 1)); }},
      {"flatten",
       [](const OpCall& op) {
         return Ravel(Promoted(op.inputs()), op.Int(0, 'c') == 'f' ? Order::kF : Order::kC);
       }},
      {"permute transpose", Permute},
      {"expand_dims", [](const OpCall& op) { return ExpandDims(op.input(), {op.DimOrInt(1, 0)}); }},
      {"squeeze", SqueezeAxes},
      {"broadcast_to", [](const OpCall& op) { return BroadcastTo(op.input(), op.AsDims(1)); }},
      {"tile", [](const OpCall& op) { return Tile(op.input(), op.DimsOrInts(1)); }},
      {"repeat", RepeatAlong},
      {"meshgrid",
       [](const OpCall& op) {
         return Meshgrid(Promoted(op.inputs()), {.cartesian = op.Int(0, 1) != 0});
       }},

      {"concat", Concatenate},
      {"stack parallel_stack",
       [](const OpCall& op) { return Stack(Promoted(op.inputs()), op.Int(0, 0)); }},
      {"unstack",
       [](const OpCall& op) { return Unstack(op.input(), op.Int(0, 0), op.output_count()); }},
      {"split", SplitEvenly},
      {"split_v", SplitBySizes},
      {"slice", SliceBlock},
      {"strided_slice stridedslice", StridedSlice},
      {"create_view", CreateView},

      {"reverse reverse_v2",
       [](const OpCall& op) { return Reverse(op.input(), op.DimsOrInts(1)); }},
      {"reverse_sequence",
       [](const OpCall& op) {
         return ReverseSequence(op.input(), op.whole(1),
                                {.batch_axis = op.Int(1, 0), .sequence_axis = op.Int(0)});
       }},
      {"roll", Roll},
      {"pad",
       [](const OpCall& op) {
         constexpr std::array<std::optional<PadMode>, 3> kModes = {std::nullopt, PadMode::kReflect,
                                                                   PadMode::kSymmetric};
         return PadRows(op, op.Choice(0, kModes));
       }},
      {"mirror_pad",
       [](const OpCall& op) {
         return PadRows(op, op.Choice(0, std::array{PadMode::kReflect, PadMode::kSymmetric}));
       }},
  };
}

}  // namespace cotangent::samediff
