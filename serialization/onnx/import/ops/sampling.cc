// Ops that read images between their pixels.

#include <limits>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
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

// The samples of each bin of each box along one axis, as [boxes, bins, samples]. Boxes that need
// fewer samples than the others do not use them all.
struct BinSamples {
  SDVariable at;
  SDVariable used;
};

BinSamples SamplesOf(const Op& op, int corner, int64_t bins) {
  const bool centred = op.Choice<bool>("coordinate_transformation_mode",
                                       {{"output_half_pixel", false}, {"half_pixel", true}});
  const auto edge = [&](int i) {
    return ExpandDims((At(op[1], i, 1) * op.Float("spatial_scale")) - (centred ? 0.5 : 0), {1, 2});
  };
  const SDVariable extent = edge(corner + 2) - edge(corner);
  const SDVariable bin = (centred ? extent : Maximum(extent, 1)) / bins;
  const int64_t ratio = op.Int("sampling_ratio");
  const SDVariable count = ratio > 0 ? ZerosLike(bin) + ratio : Ceil(bin);
  const Dim most = ratio > 0 ? ratio : op.folder.AsDims(Maximum(Max(count), 1)).front();
  const SDVariable sample = Arange(op.ir(), most, bin.dtype());
  const SDVariable steps =
      ExpandDims(Arange(op.ir(), bins, bin.dtype()), {1}) + ((sample + 0.5) / Maximum(count, 1));
  const SDVariable at = edge(corner) + (steps * bin);
  return {at, BroadcastTo(sample < count, at.shape())};
}

// The examples are sampled as one more axis, so that no image is copied for each box.
SDVariable RoiAlign(const Op& op) {
  const SDVariable x = op[0];
  RequireRank(x, 4, 4, "[batch, channels, height, width]");
  const BinSamples rows = SamplesOf(op, 1, op.Int("output_height"));
  const BinSamples columns = SamplesOf(op, 0, op.Int("output_width"));
  const Dims shape = Joined(rows.at.shape(), Sizes(columns.at, 1));
  const auto listed = [&](const SDVariable& values, const Dims& new_axes) {
    return Reshape(BroadcastTo(ExpandDims(values, new_axes), shape), {1, Product(shape)});
  };
  const auto taps = [&](const SDVariable& at, const Dim& size) {
    Taps both = TapsAt(Clip(at, 0, size - 1), size, Interpolation::kLinear, Beyond::kEdge);
    both.weights = Select(And(at >= -1, at <= size), both.weights, 0);
    return both;
  };
  const SDVariable example = ExpandDims(listed(As(op[2], DataType::kInt64), {1, 2, 3, 4}), {0});
  const SDVariable images = ExpandDims(SwapAxes(x, 0, 1), {0});
  const std::vector<Taps> axes = {{example, Full(op.ir(), {x.dtype(), example.shape()}, 1)},
                                  taps(listed(rows.at, {3, 4}), x.dim(2)),
                                  taps(listed(columns.at, {1, 2}), x.dim(3))};
  const SDVariable used = And(ExpandDims(rows.used, {3, 4}), ExpandDims(columns.used, {1, 2}));
  const Dims by_channel = Joined({x.dim(1)}, shape);
  if (op.Choice<bool>("mode", {{"avg", false}, {"max", true}})) {
    // As in ONNX's reference, this is the greatest weighted tap and not the greatest sample.
    const SDVariable greatest = Reshape(Max(WeightedTaps(images, axes), 0), by_channel);
    const SDVariable y =
        Max(Select(used, greatest, -std::numeric_limits<double>::infinity()), {3, 5});
    return SwapAxes(Select(IsFinite(y), y, 0), 0, 1);
  }
  const SDVariable total =
      Sum(Select(used, Reshape(SumOfTaps(images, axes), by_channel), 0), {3, 5});
  return SwapAxes(total / Maximum(Sum(Cast(used, x.dtype()), {2, 4}), 1), 0, 1);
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
