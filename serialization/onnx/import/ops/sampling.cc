// Ops that read images between their pixels.

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/arrays/tiling.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/segments.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/reductions/cumulative.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"
#include "cotangent/serialization/onnx/import/ops/taps.h"

namespace cotangent::onnx {
namespace {

// The grid lists a point's coordinates from the last axis to the first, each within [-1, 1].
SDVariable GridSample(const Op& op) {
  const SDVariable x = Widened(op[0]);
  RequireRank(x, 3, std::max(x.rank(), 3), "[batch, channels, spatial...]");
  const bool corners = op.Flag("align_corners");
  const auto beyond = op.Choice<Beyond>(
      "padding_mode",
      {{"zeros", Beyond::kZeros},
       {"border", Beyond::kEdge},
       {"reflection", corners ? Beyond::kMirroredAtCentres : Beyond::kMirroredAtEdges}});
  const Dims points = Sizes(op[1], 1, op[1].rank() - 1);
  const DataType real = SizeOf(op[1].dtype()) > SizeOf(x.dtype()) || !IsFloat(x.dtype())
                            ? DataType::kFloat64
                            : x.dtype();
  const SDVariable grid = Reshape(As(op[1], real), {op[1].dim(0), Product(points), x.rank() - 2});
  std::vector<Taps> axes;
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Dim& size = x.dim(axis);
    const SDVariable shifted = At(grid, x.rank() - 1 - axis, 2) + 1;
    const SDVariable at = corners ? shifted / 2 * (size - 1) : ((shifted * size) - 1) / 2;
    axes.push_back(TapsAt(at, size, InterpolationOf(op), beyond));
  }
  const SDVariable y = SumOfTaps(As(x, real), axes);
  return Reshape(As(y, op[0].dtype()), Joined(Sizes(x, 0, 2), points));
}

// The grid of an image's own pixels, in `GridSample`'s coordinates, under each example's matrix.
SDVariable AffineGrid(const Op& op) {
  const Dims size = op.DimsOf(1);
  if (size.size() < 3) Fail(ErrorCode::kShapeMismatch, Bracketed(size), " has no spatial axes.");
  const Dims pixels = Part(size, 2);
  const DataType dtype = op[0].dtype();
  Variables coordinates = {Full(op.ir(), {dtype, pixels}, 1)};
  for (int axis = 0; axis < std::ssize(pixels); ++axis) {
    const Dim& count = pixels[axis];
    const SDVariable centred = ((2 * Arange(op.ir(), count, dtype)) - (count - 1)) /
                               (op.Flag("align_corners") ? MaxDim(count - 1, 1) : count);
    coordinates.insert(coordinates.begin(),
                       BroadcastTo(Along(centred, axis, static_cast<int>(pixels.size())), pixels));
  }
  const SDVariable points = Reshape(Stack(coordinates, -1), {Product(pixels), coordinates.size()});
  return Reshape(MatMul(points, SwapAxes(op[0], 1, 2)),
                 Joined(Joined({op[0].dim(0)}, pixels), {pixels.size()}));
}

// The evenly spaced samples of each bin of each box along one axis. All are [boxes, bins].
struct BinSamples {
  SDVariable start;
  SDVariable step;
  SDVariable count;
  // Those that are worth reading, as the number of the first and how many there are, in int64.
  SDVariable first;
  SDVariable read;
};

BinSamples SamplesOf(const Op& op, int corner, int64_t bins, const Dim& size) {
  const bool centred = op.Choice<bool>("coordinate_transformation_mode",
                                       {{"output_half_pixel", false}, {"half_pixel", true}});
  const auto edge = [&](int i) {
    return ExpandDims((At(op[1], i, 1) * op.Float("spatial_scale")) - (centred ? 0.5 : 0), {1});
  };
  const SDVariable extent = edge(corner + 2) - edge(corner);
  const SDVariable least = centred ? extent : Maximum(extent, 1);
  const SDVariable bin = BroadcastTo(least / bins, {op[1].dim(0), bins});
  const SDVariable start = edge(corner) + (Arange(op.ir(), bins, bin.dtype()) * bin);
  const int64_t ratio = op.Int("sampling_ratio");
  const SDVariable count = ratio > 0 ? ZerosLike(bin) + ratio : Maximum(Ceil(bin), 0);
  const SDVariable step = bin / Maximum(count, 1);
  if (ratio > 0) return {start, step, count, ZerosLike(bin), As(count, DataType::kInt64)};

  // A box may reach far beyond the image, where every sample is 0. One or two of those are read on
  // each side, for the sake of a maximum. Several samples are more than half a pixel apart.
  const auto number_at = [&](const Dim& place, int margin) {
    return Minimum(Maximum(Floor((place - start) / step) + margin, 0), count);
  };
  const SDVariable first = Select(count > 1, number_at(-1, -2), 0);
  const SDVariable end = Select(count > 1, number_at(size, 3), count);
  const SDVariable read = Select(IsFinite(end - first), Minimum(end - first, (2 * size) + 8), 0);
  return {start, step, count, first, As(read, DataType::kInt64)};
}

// All the samples of all the boxes are one list, so each box costs only its own. The examples are
// sampled as one more axis, so that no image is copied for each box.
SDVariable RoiAlign(const Op& op) {
  const SDVariable x = op[0];
  RequireRank(x, 4, 4, "[batch, channels, height, width]");
  const Dims cells = {op[1].dim(0), op.Int("output_height"), op.Int("output_width")};
  const BinSamples rows = SamplesOf(op, 1, cells[1].value(), x.dim(2));
  const BinSamples columns = SamplesOf(op, 0, cells[2].value(), x.dim(3));
  const auto by_cell = [&](const SDVariable& values, const Dims& new_axes) {
    return Reshape(BroadcastTo(ExpandDims(values, new_axes), cells), {Product(cells)});
  };
  const SDVariable sizes = by_cell(rows.read, {2}) * by_cell(columns.read, {1});
  const Dim ratio = op.Int("sampling_ratio");
  const SDVariable numbers = Iota(op.ir(), Product(cells));
  const SDVariable cell =
      ratio.value() > 0 ? Repeat(numbers, ratio * ratio, 0) : Repeat(numbers, Input(sizes), 0);
  const auto by_sample = [&](const SDVariable& values, const Dims& new_axes) {
    return Gather(by_cell(values, new_axes), cell);
  };

  const SDVariable in_cell =
      Iota(op.ir(), cell.dim(0)) - Gather(CumSum(sizes, 0, {.exclusive = true}), cell);
  const SDVariable across = by_sample(columns.read, {1});
  const SDVariable row = in_cell / across;
  const auto taps = [&](const BinSamples& bins, int other, const SDVariable& index,
                        const Dim& size) {
    const SDVariable number = by_sample(bins.first, {other}) + As(index, bins.first.dtype());
    const SDVariable at = ExpandDims(
        by_sample(bins.start, {other}) + ((number + 0.5) * by_sample(bins.step, {other})), {0});
    Taps both = TapsAt(Clip(at, 0, size - 1), size, Interpolation::kLinear, Beyond::kEdge);
    both.weights = Select(And(at >= -1, at <= size), both.weights, 0);
    return both;
  };
  const SDVariable given = As(op[2], DataType::kInt64);
  const SDVariable examples = Check(given, And(given >= 0, given < x.dim(0)),
                                    "a box's batch index is not that of one of the images.");
  const SDVariable example = ExpandDims(by_sample(examples, {1, 2}), {0, 1});
  const SDVariable images = ExpandDims(SwapAxes(x, 0, 1), {0});
  const std::vector<Taps> axes = {{example, Full(op.ir(), {x.dtype(), example.shape()}, 1)},
                                  taps(rows, 2, row, x.dim(2)),
                                  taps(columns, 1, in_cell - (row * across), x.dim(3))};
  const auto by_channel = [](const SDVariable& samples) { return Transpose(At(samples, 0, 0)); };
  SDVariable y;
  if (op.Choice<bool>("mode", {{"avg", false}, {"max", true}})) {
    // As in ONNX's reference, this is the greatest weighted tap and not the greatest sample.
    y = SegmentMax(by_channel(Max(WeightedTaps(images, axes), 0)), cell, Product(cells));
  } else {
    const SDVariable count = by_cell(rows.count, {2}) * by_cell(columns.count, {1});
    y = SegmentSum(by_channel(SumOfTaps(images, axes)), cell, Product(cells)) /
        ExpandDims(Maximum(count, 1), {1});
  }
  return Transpose(Reshape(y, Joined(cells, {x.dim(1)})), {0, 3, 1, 2});
}

// Each tap of each position moves by its own offset, and what it reads meets the weights.
SDVariable DeformConv(const Op& op) {
  const SDVariable x = op[0];
  RequireRank(x, 3, 5, "[batch, channels, spatial...]");
  const int axes = x.rank() - 2;
  const Dims window = Sizes(op[1], 2);
  const Dims positions = Sizes(op[2], 2);
  const Dim sheets = x.dim(0) * op.Int("offset_group");
  const Dims grid = Joined(window, positions);
  const SDVariable offsets = Reshape(op[2], {sheets, Product(window), axes, Product(positions)});
  const auto setting = [&](std::string_view name, int i, int64_t otherwise) {
    const auto list = op.Get<Shape>(name, {});
    return i < std::ssize(list) ? list[i] : otherwise;
  };
  const auto counted = [&](int axis) {
    return Along(Arange(op.ir(), Pick(grid, axis), x.dtype()), axis, 2 * axes);
  };
  std::vector<Taps> taps;
  for (int i = 0; i < axes; ++i) {
    const SDVariable regular = (counted(i) * setting("dilations", i, 1)) +
                               (counted(axes + i) * setting("strides", i, 1)) -
                               setting("pads", i, 0);
    const SDVariable at = Reshape(BroadcastTo(regular, grid), {Product(grid)}) +
                          Reshape(At(offsets, i, 2), {sheets, Product(grid)});
    taps.push_back(TapsAt(at, x.dim(i + 2), Interpolation::kLinear, Beyond::kZeros));
  }
  const Dims sheet_shape = Joined({sheets, x.dim(1) / op.Int("offset_group")}, Sizes(x, 2));
  SDVariable read = SumOfTaps(Reshape(x, sheet_shape), taps);
  if (op.HasInput(4)) read *= Reshape(op[4], {sheets, 1, Product(grid)});

  const int64_t groups = op.Int("group");
  const Dim depth = Product(Sizes(op[1], 1));
  const SDVariable sums = MatMul(Reshape(op[1], {groups, op[1].dim(0) / groups, depth}),
                                 Reshape(read, {x.dim(0), groups, depth, Product(positions)}));
  const SDVariable y = Reshape(sums, Joined({x.dim(0), op[1].dim(0)}, positions));
  return op.HasInput(3) ? y + Along(op[3], 1, y.rank()) : y;
}

}  // namespace

Converters SamplingConverters() {
  return {{"AffineGrid", AffineGrid},
          {"DeformConv", DeformConv},
          {"GridSample", GridSample},
          {"RoiAlign", RoiAlign}};
}

}  // namespace cotangent::onnx
