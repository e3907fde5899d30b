#include "cotangent/ops/indexing/slicing.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "cotangent/core/integer_overflow.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/transform_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

// `slice` and `pad` are adjoints. Both relate a small array to the positions
// starts[i] + steps[i] * (0, 1, ...) along each axis i of a large one.
struct Grid {
  Dims starts;
  Dims steps;
};

Grid GridOf(const NodeView& op) { return {op.Get<Dims>("starts"), op.Get<Dims>("steps")}; }

SDVariable Take(const Input& x, Grid grid, Dims shape);
SDVariable Place(const Input& x, Grid grid, Dims shape, double fill);

void CheckGrid(const Grid& grid, const Dims& small, const Dims& large) {
  const size_t rank = large.size();
  if (small.size() != rank || grid.starts.size() != rank || grid.steps.size() != rank) {
    Fail(ErrorCode::kShapeMismatch, "it needs a start, a step and a size for each axis.");
  }
  for (size_t axis = 0; axis < rank; ++axis) {
    const Dim& first = grid.starts[axis];
    if (grid.steps[axis] == 0) Fail(ErrorCode::kInvalidArgument, "a step cannot be 0.");
    if (!small[axis].is_constant() || small[axis].value() <= 0) continue;
    for (const Dim& position : {first, first + grid.steps[axis] * (small[axis] - 1)}) {
      if (IsNegative(position) == 1 || IsNegative(large[axis] - 1 - position) == 1) {
        Fail(ErrorCode::kOutOfRange, "position ", position, " is outside axis ", axis, " of ",
             Bracketed(large), ".");
      }
    }
  }
}

Variables GridOfEach(const BatchedNode& op) {
  return Reapply(op, {op.Current(0)},
                 {{"starts", Joined({0}, op.Get<Dims>("starts"))},
                  {"steps", Joined({1}, op.Get<Dims>("steps"))},
                  {"shape", Joined({op.size()}, op.Get<Dims>("shape"))}});
}

const OpDescriptor& kSlice = RegisterOp({
    .name = "slice",
    .summary = "Evenly spaced positions along each axis.",
    .attributes = {{"starts", AttributeType::kDims},
                   {"steps", AttributeType::kDims},
                   {"shape", AttributeType::kDims}},
    .infer = [](const NodeView& op) -> Types {
      CheckGrid(GridOf(op), op.Get<Dims>("shape"), op.input().shape());
      return {{op.input().dtype(), op.Get<Dims>("shape")}};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {Place(op.cotangent(), GridOf(op), op.input().shape(), 0)};
    },
    .tangent = LinearTangent,
    .batch = GridOfEach,
});

const OpDescriptor& kPad = RegisterOp({
    .name = "pad",
    .summary = "A larger array of one value, with x placed at evenly spaced positions.",
    .attributes = {{"starts", AttributeType::kDims},
                   {"steps", AttributeType::kDims},
                   {"shape", AttributeType::kDims},
                   {"fill", AttributeType::kFloat}},
    .infer = [](const NodeView& op) -> Types {
      CheckGrid(GridOf(op), op.input().shape(), op.Get<Dims>("shape"));
      if (op.Get<double>("fill") != 0) RequireType(op.input(), TypeClass::kCastable);
      return {{op.input().dtype(), op.Get<Dims>("shape")}};
    },
    .gradient = [](const Backward& op) -> Variables {
      return {Take(op.cotangent(), GridOf(op), op.input().shape())};
    },
    .tangent = LinearTangent,
    .batch = GridOfEach,
});

SDVariable Take(const Input& x, Grid grid, Dims shape) {
  return Apply(kSlice, {x},
               {{"starts", std::move(grid.starts)},
                {"steps", std::move(grid.steps)},
                {"shape", std::move(shape)}});
}

SDVariable Place(const Input& x, Grid grid, Dims shape, double fill) {
  return Apply(kPad, {x},
               {{"starts", std::move(grid.starts)},
                {"steps", std::move(grid.steps)},
                {"shape", std::move(shape)},
                {"fill", fill}});
}

// `count` positions of one axis, which may be fed.
SDVariable TakeAlong(const Input& x, const Dims& marks, const Dim& start, const Dim& step,
                     const Dim& count) {
  Grid grid;
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    grid.starts.push_back(Choose(marks[axis], start, 0));
    grid.steps.push_back(Choose(marks[axis], step, 1));
    shape.push_back(Choose(marks[axis], count, x.dim(axis)));
  }
  return Take(x, std::move(grid), std::move(shape));
}

// Whether a position is computed in a loop's body or a branch. As an attribute of a slice it would
// need a plan for each value, so it becomes the operand of a gather.
bool IsComputedInBody(const Ir& ir, const Dim& position) {
  SymbolSet symbols;
  CollectSymbols({position}, symbols);
  return std::ranges::any_of(symbols, [&](const std::string& symbol) {
    const SymbolSource* source = IsValueSymbol(symbol) ? ir.FindSymbol(symbol) : nullptr;
    return source && source->region != kRootRegion;
  });
}

// A fed axis that is out of range marks none, and would otherwise pass for a slice of everything.
Input WithAxisChecked(const Input& x, const Dims& marks) {
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  const Dim marked = std::accumulate(marks.begin(), marks.end(), Dim(0));
  return {Check(x, DimValues(x.ir(), {marked}, DataType::kBool),
                Text("the axis of a slice is out of range for rank ", x.rank(), ".")),
          x.location()};
}

const OpDescriptor& kConcat = RegisterOp({
    .name = "concat",
    .summary = "Joins arrays along an axis.",
    .operands = {1, Arity::kAny},
    .attributes = {{"axis", AttributeType::kInt}},
    .infer = [](const NodeView& op) -> Types {
      const SDVariable first = op.input();
      const int axis = NormalizeAxis(op.Get<int64_t>("axis"), first.rank());
      Dims shape = first.shape();
      shape[axis] = 0;
      for (const SDVariable& part : op.inputs()) {
        RequireSameType(first, part);
        for (int i = 0; i < first.rank(); ++i) {
          if (part.rank() != first.rank() || (i != axis && !MayBeEqual(shape[i], part.dim(i)))) {
            Fail(ErrorCode::kShapeMismatch, "the shapes may differ only along axis ", axis, ": ",
                 first, ", ", part, ".");
          }
          shape[i] = i == axis ? shape[i] + part.dim(i) : Better(shape[i], part.dim(i));
        }
      }
      return {{first.dtype(), std::move(shape)}};
    },
    .gradient =
        [](const Backward& op) {
          const int64_t axis = op.Get<int64_t>("axis");
          Dims sizes;
          for (const SDVariable& part : op.inputs()) sizes.push_back(part.dim(axis));
          return SplitSizes(op.cotangent(), sizes, axis);
        },
    .tangent = LinearTangent,
    .batch = BatchByShiftingAxes,
});

const OpDescriptor& kStack = RegisterOp({
    .name = "stack",
    .summary = "Joins arrays of one shape along a new axis.",
    .operands = {1, Arity::kAny},
    .attributes = {{"axis", AttributeType::kInt}},
    .decompose = [](const NodeView& op, const Variables& parts) -> Variables {
      const int64_t axis = op.Get<int64_t>("axis");
      Variables expanded;
      for (const SDVariable& part : parts) {
        RequireSameType(parts[0], part);
        RequireShape(part, parts[0].shape(), "every part");
        expanded.push_back(ExpandDims(part, {axis}));
      }
      return {Concat(expanded, axis)};
    },
});

// Its gradient is one concatenation, where that of its slices would be a sum of padded arrays.
const OpDescriptor& kSplit = RegisterOp({
    .name = "split",
    .summary = "Cuts an axis into consecutive parts.",
    .attributes = {{"axis", AttributeType::kInt}, {"sizes", AttributeType::kDims}},
    .decompose =
        [](const NodeView& op, const Variables& x) {
          const int64_t axis = op.Get<int64_t>("axis");
          const Dims& sizes = op.Get<Dims>("sizes");
          RequireAtLeast(sizes, 0, "the sizes");
          Dims starts = {0};
          for (const Dim& size : sizes) starts.push_back(starts.back() + size);
          if (sizes.empty() || !MayBeEqual(starts.back(), x[0].dim(axis))) {
            Fail(ErrorCode::kShapeMismatch, "parts of the sizes ", Bracketed(sizes),
                 " do not make up axis ", axis, ": ", x[0], ".");
          }
          const Dims marks = MarkAxes({axis}, x[0].rank());
          Variables parts;
          for (size_t i = 0; i < sizes.size(); ++i) {
            parts.push_back(TakeAlong(x[0], marks, starts[i], 1, sizes[i]));
          }
          return parts;
        },
    .gradient = [](const Backward& op) -> Variables {
      Variables parts = op.cotangents();
      for (int i = 0; i < op.output_count(); ++i) {
        if (!parts[i].valid()) parts[i] = ZerosLike(op.output(i));
      }
      return {Concat(parts, op.Get<int64_t>("axis"))};
    },
    .tangent = LinearTangent,
    .batch = BatchByShiftingAxes,
});

}  // namespace

SDVariable Slice(const Input& x, const Dim& axis, const Range& range) {
  const Dims marks = BeforeNode(kSlice, x.location(), [&] { return MarkAxes({axis}, x.rank()); });
  const Dim size = Pick(x.shape(), FromStart(axis, x.rank()));

  // Going backwards, the positions run from size - 1 down to the one before the first.
  const Dim backwards = IsNegative(range.step);
  const Dim lowest = 0 - backwards;
  const Dim highest = lowest + size;
  const auto position = [&](const std::optional<Dim>& bound, const Dim& otherwise) {
    constexpr int64_t kFar = int64_t{1} << 56;  // Keeps INT64_MAX, a usual "no bound", in range.
    if (!bound) return otherwise;
    const bool is_size = !bound->is_constant() && !MayBeNegative(*bound);
    const Dim near = is_size ? *bound : MinDim(MaxDim(*bound, -kFar), kFar);
    return MinDim(MaxDim(FromStart(near, size), lowest), highest);
  };
  const Dim start = position(range.start, Choose(backwards, highest, lowest));
  const Dim stop = position(range.stop, Choose(backwards, lowest, highest));
  const Dim count = 0 - (start - stop) / range.step;
  const bool whole = !range.start && !range.stop;
  if (axis.is_constant() && range.step != 0 && IsComputedInBody(x.ir(), start)) {
    return AsOneOp(x, [&] {
      const SDVariable offsets = Iota(x.ir(), MaxDim(count, 0)) * range.step;
      return Gather(x, offsets + ScalarOf(x.ir(), start, DataType::kInt64), axis.value());
    });
  }
  const Ir::Transaction transaction(x.ir());
  return TakeAlong(axis.is_constant() ? x : WithAxisChecked(x, marks), marks, start, range.step,
                   whole ? count : MaxDim(count, 0));
}

SDVariable At(const Input& x, const Dim& index, int64_t axis) {
  const int along = AxisOf(x, axis, kSlice);
  if (IsComputedInBody(x.ir(), index))
    return AsOneOp(x, [&] { return Gather(x, ScalarOf(x.ir(), index, DataType::kInt64), along); });
  const SDVariable one =
      TakeAlong(x, MarkAxes({along}, x.rank()), FromStart(index, x.dim(along)), 1, 1);
  return Squeeze({one, x.location()}, {along});
}

SDVariable Reverse(const Input& x, int64_t axis) { return Slice(x, axis, {.step = -1}); }

SDVariable Pad(const Input& x, const Dims& before, const Dims& after, double fill) {
  BeforeNode(kPad, x.location(), [&] {
    RequirePads(x, before, after);
    RequireFits(fill, x.dtype(), "the fill");
  });
  Dims shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis)
    shape[axis] = before[axis] + shape[axis] + after[axis];
  return Place(x, {before, Dims(x.rank(), 1)}, std::move(shape), fill);
}

SDVariable Concat(const Variables& parts, int64_t axis, std::source_location location) {
  return ApplyAll(kConcat, AsInputs(parts, location), {{"axis", axis}}).front();
}

SDVariable Stack(const Variables& parts, int64_t axis, std::source_location location) {
  return ApplyAll(kStack, AsInputs(parts, location), {{"axis", axis}}).front();
}

Variables Split(const Input& x, int64_t count, int64_t axis) {
  BeforeNode(kSplit, x.location(), [&] {
    constexpr int64_t kMostParts = int64_t{1} << 24;
    RequireAtLeast({count}, 1, "the number of parts");
    if (count > kMostParts)
      Fail(ErrorCode::kLimitExceeded, count, " parts are more than the limit of ", kMostParts, ".");
  });
  return SplitSizes(x, Dims(count, x.dim(AxisOf(x, axis, kSplit)) / count), axis);
}

Variables SplitSizes(const Input& x, Dims sizes, int64_t axis) {
  return ApplyAll(kSplit, {&x, 1}, {{"axis", axis}, {"sizes", std::move(sizes)}});
}

}  // namespace cotangent
