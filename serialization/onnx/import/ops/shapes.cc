// Constants, sizes, and ops that rearrange elements without indices.

#include <algorithm>

#include "cotangent/core/storage/convert.h"
#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sequences.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/arrays/tiling.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/spatial/blocks.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

NDArray ConstantValue(const Op& op) {
  using Strings = std::vector<std::string>;
  if (op.Has("value_int")) return NDArray::Scalar(op.Int("value_int"));
  if (op.Has("value_float")) return NDArray::Scalar(static_cast<float>(op.Float("value_float")));
  if (op.Has("value_string"))
    return NDArray::FromStrings({}, {op.Get<std::string>("value_string")});
  if (op.Has("value_ints")) {
    const auto& values = op.Get<Shape>("value_ints");
    return NDArray::From({std::ssize(values)}, values);
  }
  if (op.Has("value_floats")) {
    const auto& values = op.Get<std::vector<double>>("value_floats");
    return NDArray::From({std::ssize(values)}, values).Cast(DataType::kFloat32);
  }
  if (op.Has("value_strings")) {
    const auto& values = op.Get<Strings>("value_strings");
    return NDArray::FromStrings({std::ssize(values)}, values);
  }
  return op.Get<NDArray>(op.Has("sparse_value") ? "sparse_value" : "value");
}

SDVariable Filled(const Op& op) {
  const NDArray value = op.Get("value", NDArray::Scalar(0.0F));
  return BroadcastTo(Literal(op.ir(), value.Reshape({})), op.DimsOf(0));
}

SDVariable Counted(const Op& op) {
  const DataType dtype = op[0].dtype();
  const auto folds = [&](const SDVariable& x) { return op.folder.ElementsOf(x).has_value(); };
  if (std::ranges::all_of(op.Inputs(), folds)) {
    const Dim start = op.DimOf(0);
    const Dim step = op.DimOf(2);
    if (step == 0) Fail(ErrorCode::kInvalidArgument, "the step cannot be 0.");
    const SDVariable count = Arange(op.ir(), MaxDim(0 - ((start - op.DimOf(1)) / step), 0), dtype);
    return start == 0 && step == 1 ? count : (count * step) + start;
  }
  const DataType wide = IsShortFloat(dtype) ? DataType::kFloat32 : dtype;
  const auto scalar = [&](int i) { return Reshape(As(op[i], wide), {}); };
  return As(Arange(scalar(0), scalar(1), scalar(2)), dtype);
}

SDVariable SomeSizes(const Op& op) {
  const int64_t rank = op[0].rank();
  const auto bound = [&](std::string_view name, int64_t otherwise) {
    const int64_t axis = op.Get(name, otherwise);
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int start = bound("start", 0);
  const Dims sizes = Sizes(op[0], start, std::max(start, bound("end", rank)));
  return DimValues(op.ir(), sizes, DataType::kInt64);
}

// Whether a size that is 0 can only be so because x is empty.
bool FollowsFrom(const Dim& size, const SDVariable& x) {
  SymbolSet used;
  SymbolSet own;
  CollectSymbols({size}, used);
  CollectSymbols(x.shape(), own);
  return std::ranges::includes(own, used);
}

// A 0 keeps the size that the axis has. One that comes from x's own sizes is meant as it is.
SDVariable Reshaped(const Op& op) {
  Dims shape = op.DimsOf(1);
  const size_t shared = op.Flag("allowzero") ? 0 : std::min(shape.size(), op[0].shape().size());
  for (size_t axis = 0; axis < shared; ++axis) {
    Dim& size = shape[axis];
    if (size == 0 || MayBeNegative(size) || !FollowsFrom(size, op[0])) {
      size = Choose(IsEqual(size, 0), op[0].shape()[axis], size);
    }
  }
  return Reshape(op[0], shape);
}

// Without axes it drops the sizes that are 1 in the run, so each that may be 1 makes two cases.
Item Squeezed(const Op& op) {
  const SDVariable x = op[0];
  if (const std::optional<Dims> axes = op.ListOf("axes", 1); axes && !axes->empty()) {
    return Squeeze(x, *axes);
  }
  std::vector<Case> cases(1);
  for (const Dim& size : x.shape()) {
    const Dim is_one = IsEqual(size, 1);
    if (!is_one.is_constant()) cases = Cases::Doubled(cases, op.cases.Holds(is_one));
  }
  const auto squeezed = [&](size_t i) {
    Dims axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Dim is_one = IsEqual(x.dim(axis), 1);
      if (is_one.is_constant() ? is_one == 1
                               : std::ranges::count(cases[i], op.cases.Holds(is_one)) > 0) {
        axes.emplace_back(axis);
      }
    }
    return Items{axes.empty() ? Identity(x) : Squeeze(x, axes)};
  };
  return (cases.size() == 1 ? squeezed(0) : op.cases.Fork(cases, squeezed)).front();
}

SDVariable Expanded(const Op& op) {
  const Dims asked = op.DimsOf(1);
  return BroadcastTo(op[0], BroadcastShapes(op[0].shape(), asked).value_or(asked));
}

Variables Parts(const Op& op) {
  const int64_t axis = op.Int("axis");
  if (const std::optional<Dims> sizes = op.ListOf("split", 1); sizes && !sizes->empty()) {
    return SplitSizes(op[0], *sizes, axis);
  }
  const int64_t count = std::ssize(op.wanted);
  if (op.version < 18) return Split(op[0], count, axis);
  const Dim size = op[0].dim(axis);
  Dims sizes(count, (size + count - 1) / count);
  sizes.back() = size - (sizes.front() * (count - 1));
  return SplitSizes(op[0], sizes, axis);
}

// Bounds and steps are often the extremes of int64, on which arithmetic of sizes would overflow.
std::optional<Dims> SliceList(const Op& op, std::string_view name, size_t i) {
  constexpr int64_t kFar = int64_t{1} << 48;
  if (op.HasInput(i) && !op.folder.ElementsOf(op[i])) {
    return op.folder.AsDims(Clip(As(op[i], DataType::kInt64), -kFar, kFar));
  }
  std::optional<Dims> list = op.ListOf(name, i);
  if (!list) return list;
  for (Dim& entry : *list) {
    if (entry.is_constant()) entry = std::clamp(entry.value(), -kFar, kFar);
  }
  return list;
}

SDVariable Sliced(const Op& op) {
  const Dims starts = SliceList(op, "starts", 1).value_or(Dims());
  const Dims ends = SliceList(op, "ends", 2).value_or(Dims());
  const Dims axes = op.ListOf("axes", 3).value_or(AxisRange(0, static_cast<int>(starts.size())));
  const Dims steps = SliceList(op, "steps", 4).value_or(Dims(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != axes.size()) {
    Fail(ErrorCode::kShapeMismatch, "its starts, ends, axes and steps differ in number.");
  }
  // With fed axes, each axis looks for its own bounds. Slice upon slice would nest their sizes.
  const int rank = op[0].rank();
  const Dims marks = MarkAxes(axes, rank);
  SDVariable x = op[0];
  for (int axis = 0; axis < rank; ++axis) {
    if (marks[axis] == 0) continue;
    const auto own = [&](const Dims& list, Dim value) {
      for (size_t i = 0; i < axes.size(); ++i) {
        value = Choose(IsEqual(FromStart(axes[i], rank), axis), list[i], value);
      }
      return value;
    };
    Range range = {own(starts, 0), own(ends, x.dim(axis)), own(steps, 1)};
    // Going backwards from before the first element still takes that one.
    if (IsNegative(range.step) != 0 && IsNegative(*range.start + 1) != 0) {
      range.start = MaxDim(*range.start, 0 - x.dim(axis));
    }
    // Exporters write "to the end" as the largest integer of either width.
    const bool far = range.stop->is_constant() && range.stop->value() >= INT32_MAX;
    if (far && IsNegative(range.step) == 0) range.stop.reset();
    if (range.start == Dim(0) && IsNegative(range.step) == 0) range.start.reset();
    x = Slice(x, axis, range);
  }
  return x;
}

SDVariable Padded(const Op& op) {
  const int rank = op[0].rank();
  const Dims pads = op.ListOf("pads", 1).value_or(Dims());
  const Dims axes = op.HasInput(3) ? op.DimsOf(3) : AxisRange(0, rank);
  if (pads.size() != 2 * axes.size()) {
    Fail(ErrorCode::kShapeMismatch, "it needs two pads for each axis, but has ", Bracketed(pads),
         ".");
  }
  MarkAxes(axes, rank);
  SDVariable x = op[0];
  Dims before(rank);
  Dims after(rank);
  for (int axis = 0; axis < rank; ++axis) {
    for (size_t i = 0; i < axes.size(); ++i) {
      const Dim mine = IsEqual(FromStart(axes[i], rank), axis);
      before[axis] = before[axis] + (mine * pads[i]);
      after[axis] = after[axis] + (mine * pads[axes.size() + i]);
    }
    // A negative pad crops.
    if (IsNegative(before[axis]) == 0 && IsNegative(after[axis]) == 0) continue;
    x = Slice(x, axis, {MaxDim(0 - before[axis], 0), x.dim(axis) + MinDim(after[axis], 0)});
    before[axis] = MaxDim(before[axis], 0);
    after[axis] = MaxDim(after[axis], 0);
  }
  const auto mode = op.Choice<std::optional<PadMode>>("mode", {{"constant", std::nullopt},
                                                               {"reflect", PadMode::kReflect},
                                                               {"edge", PadMode::kEdge},
                                                               {"wrap", PadMode::kWrap}});
  if (mode) return Pad(x, before, after, *mode);
  if (op.HasInput(2)) return Pad(x, before, after, Reshape(op[2], {}));
  return Pad(x, before, after, op.Get("value", 0.0));
}

SDVariable EyeLike(const Op& op) {
  RequireRank(op[0], 2, 2, "[rows, columns]");
  return Eye(
      op.ir(), op[0].dim(0),
      {.columns = op[0].dim(1), .offset = op.Int("k"), .dtype = op.Type("dtype", op[0].dtype())});
}

SpaceToDepthOptions BlockOrder(const Op& op) {
  return {.channel_major = op.Choice<bool>("mode", {{"DCR", false}, {"CRD", true}})};
}

}  // namespace

Converters ShapeConverters() {
  return {
      {"Constant", [](const Op& op) { return op.graph.Constant(ConstantValue(op)); }},
      {"ConstantOfShape", Filled},
      {"EyeLike", EyeLike},
      {"Range", Counted},
      {"Shape", SomeSizes},
      {"Size",
       [](const Op& op) { return ScalarOf(op.ir(), Product(op[0].shape()), DataType::kInt64); }},

      {"Expand", Expanded},
      {"Flatten", [](const Op& op) { return Flatten(op[0], op.Int("axis")); }},
      {"Reshape", Reshaped},
      {"Squeeze", Squeezed},
      {"Unsqueeze",
       [](const Op& op) { return ExpandDims(op[0], op.ListOf("axes", 1).value_or(Dims())); }},
      {"Transpose",
       [](const Op& op) {
         return op.Has("perm") ? Transpose(op[0], op.Ints("perm")) : Transpose(op[0]);
       }},

      {"Concat", [](const Op& op) { return Concat(op.Inputs(), op.Int("axis")); }},
      {"Pad", Padded},
      {"Slice", Sliced},
      {"Split", Parts},
      {"Tile", [](const Op& op) { return Tile(op[0], op.DimsOf(1)); }},
      {"Trilu",
       [](const Op& op) {
         return (op.Flag("upper") ? Triu : Tril)(op[0], op.HasInput(1) ? op.DimOf(1) : 0);
       }},
      {"ReverseSequence",
       [](const Op& op) {
         return ReverseSequence(op[0], op[1], {op.Int("batch_axis"), op.Int("time_axis")});
       }},
      {"DepthToSpace",
       [](const Op& op) { return DepthToSpace(op[0], {op.Int("blocksize")}, BlockOrder(op)); }},
      {"SpaceToDepth",
       [](const Op& op) { return SpaceToDepth(op[0], {op.Int("blocksize")}, BlockOrder(op)); }},
  };
}

}  // namespace cotangent::onnx
