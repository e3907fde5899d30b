#include "cotangent/ops/arrays/tiling.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/cumulative.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/choices.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

const OpDescriptor& kTile = RegisterOp({
    .name = "tile",
    .summary = "Copies of x, side by side along each axis.",
    .attributes = {{"repeats", AttributeType::kDims}},
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      const size_t rank = std::max(op.Get<Dims>("repeats").size(), x[0].shape().size());
      const auto widened = [&](const Dims& dims) {
        return Joined(Dims(rank - dims.size(), 1), dims);
      };
      const Dims repeats = widened(op.Get<Dims>("repeats"));
      const Dims shape = widened(x[0].shape());
      Dims one_copy;
      Dims all_copies;
      Dims tiled;
      for (size_t axis = 0; axis < rank; ++axis) {
        const Dim copies = CheckedSize(repeats[axis], "the repeats");
        tiled.push_back(copies * shape[axis]);
        if (copies != 1) {
          one_copy.emplace_back(1);
          all_copies.push_back(copies);
        }
        one_copy.push_back(shape[axis]);
        all_copies.push_back(shape[axis]);
      }
      return {Reshape(BroadcastTo(Reshape(x[0], one_copy), all_copies), tiled)};
    },
});

const OpDescriptor& kRepeat = RegisterOp({
    .name = "repeat",
    .summary = "Each position of an axis, several times in a row.",
    .attributes = {{"axis", AttributeType::kInt}, {"count", AttributeType::kDim}},
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      const int axis = NormalizeAxis(op.Get<int64_t>("axis"), x[0].rank());
      const Dim count = CheckedSize(op.Get<Dim>("count"), "the count");
      const Dims copies = ReplaceAxes(x[0].shape(), axis + 1, 0, {count});
      return {MergeAxes(BroadcastTo(ExpandDims(x[0], {axis + 1}), copies), axis, 2)};
    },
});

// An int64 count for each position of the axis.
SDVariable CountsAlong(const SDVariable& x, const SDVariable& counts, int64_t axis) {
  RequireType(counts, TypeClass::kInteger);
  if (!MayBeEqual(Product(counts.shape()), 1) || counts.rank() > 1) {
    RequireShape(counts, {x.dim(axis)}, "with one for each position of the axis, the counts");
  }
  const SDVariable each = BroadcastTo(Cast(counts, DataType::kInt64), {x.dim(axis)});
  return Check(each, each >= 0, "a count of repeats is negative.");
}

// A position of the result reads the one whose number is that of the runs that have ended so far.
const OpDescriptor& kRepeatEach = RegisterOp({
    .name = "repeat_each",
    .summary = "Each position of an axis as often as its own count says, which makes `total`.",
    .operands = {2},
    .attributes = {{"axis", AttributeType::kInt}, {"total", AttributeType::kDim}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const int64_t axis = op.Get<int64_t>("axis");
      const Dim total = CheckedSize(op.Get<Dim>("total"), "the total");
      const SDVariable ends = CumSum(CountsAlong(in[0], in[1], axis), 0);
      const SDVariable ended = CumSum(ScatterAdd(OnesLike(ends), ends, total + 1), 0);
      return {Gather(in[0], Stretch(ended, 0, 0, total), axis)};
    },
});

constexpr auto kPadModes =
    std::to_array<std::string_view>({"reflect", "symmetric", "edge", "wrap"});

// The position within an axis of that size that stands for each of the positions around it.
SDVariable Folded(const SDVariable& positions, const Dim& size, PadMode mode) {
  if (mode == PadMode::kEdge) return Minimum(Maximum(positions, 0), size - 1);
  if (mode == PadMode::kWrap) return Mod(positions, size);
  const bool doubles_edge = mode == PadMode::kSymmetric;
  const Dim period = doubles_edge ? 2 * size : MaxDim(2 * size - 2, 1);
  const SDVariable phase = Mod(positions, period);
  return Minimum(phase, period - (doubles_edge ? 1 : 0) - phase);
}

Variables PadFromInside(const NodeView& op, const Variables& in) {
  const auto mode = ChoiceOf<PadMode>(op, "mode", kPadModes);
  const Dims& before = op.Get<Dims>("before");
  const Dims& after = op.Get<Dims>("after");
  SDVariable x = in[0];
  RequirePads(x, before, after);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim size = x.dim(axis);
    const Dim added = before[axis] + after[axis];
    if (added == 0) continue;
    if (size == 0 && added.is_constant()) {
      Fail(ErrorCode::kShapeMismatch, "axis ", axis, " has no elements to copy: ", in[0],
           ".\nPad it with a constant.");
    }
    x = Gather(x, Folded(Iota(op.ir(), size + added) - before[axis], size, mode), axis);
  }
  return {x};
}

const OpDescriptor& kPadWithCopies = RegisterOp({
    .name = "pad_with_copies",
    .summary = "x, continued at the ends of each axis by mirroring, wrapping or its edge.",
    .attributes = {{"before", AttributeType::kDims},
                   {"after", AttributeType::kDims},
                   {"mode", AttributeType::kString}},
    .decompose = PadFromInside,
});

const OpDescriptor& kMeshgrid = RegisterOp({
    .name = "meshgrid",
    .summary = "Each vector, broadcast to a grid that has an axis for each of them.",
    .operands = {1, Arity::kAny},
    .attributes = {{"cartesian", AttributeType::kBool}},
    .decompose =
        [](const NodeView& op, const Variables& vectors) {
          const int rank = op.input_count();
          const bool swaps = op.Get<bool>("cartesian") && rank > 1;
          const auto axis_of = [&](int i) { return swaps && i < 2 ? 1 - i : i; };
          Dims grid(rank);
          for (int i = 0; i < rank; ++i) {
            RequireRank(vectors[i], 1, 1, "[points]");
            grid[axis_of(i)] = vectors[i].dim(0);
          }
          Variables coordinates;
          for (int i = 0; i < rank; ++i) {
            coordinates.push_back(BroadcastTo(LaidAlong(vectors[i], axis_of(i), rank), grid));
          }
          return coordinates;
        },
});

}  // namespace

SDVariable Tile(const Input& x, Dims repeats) {
  return Apply(kTile, {x}, {{"repeats", std::move(repeats)}});
}

SDVariable Repeat(const Input& x, const Dim& count, int64_t axis) {
  return Apply(kRepeat, {x}, {{"axis", axis}, {"count", count}});
}

SDVariable Repeat(const Input& x, const Input& counts, int64_t axis) {
  return AsOneOp(x, [&] {
    const SDVariable each =
        BeforeNode(kRepeatEach, x.location(), [&] { return CountsAlong(x, counts, axis); });
    return Apply(kRepeatEach, {x, counts}, {{"axis", axis}, {"total", LiftedSize(Sum(each))}});
  });
}

SDVariable Pad(const Input& x, const Dims& before, const Dims& after, PadMode mode) {
  return Apply(kPadWithCopies, {x},
               {{"before", before}, {"after", after}, {"mode", ChoiceName(kPadModes, mode)}});
}

SDVariable Pad(const Input& x, const Dims& before, const Dims& after, const Input& fill) {
  BeforeNode(ops::kPad, x.location(), [&] {
    RequireSameType(x, fill);
    RequireShape(fill, {}, "the fill");
  });
  return AsOneOp(x, [&] {
    const SDVariable padded = Pad(x, before, after);
    return Select(Pad(Full(x.ir(), {DataType::kBool, x.shape()}, 1), before, after), padded, fill);
  });
}

Variables Meshgrid(const Variables& vectors, MeshgridOptions options,
                   std::source_location location) {
  return ApplyAll(kMeshgrid, AsInputs(vectors, location), {{"cartesian", options.cartesian}});
}

}  // namespace cotangent
