#include "cotangent/ops/image/boxes.h"

#include <array>
#include <functional>
#include <string_view>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/choices.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/transform_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

// The first values of `ResizeMethod`.
constexpr auto kCropMethods = std::to_array<std::string_view>({"nearest", "linear"});

// Where the points of each box lie along one axis of the image. All are [boxes, points].
struct Samples {
  SDVariable inside;
  SDVariable coordinates;  // In pixels; 0 for a point that is outside.
};

Samples SamplesBetween(const SDVariable& from, const SDVariable& to, const Dim& points,
                       const Dim& pixels) {
  const SDVariable shares = Squeeze(Linspace(from, to, points), {2});
  const SDVariable middle = (from + to) / 2;
  const SDVariable single = Equal(DimValues(from.ir(), {points}, DataType::kInt64), 1);
  const SDVariable at = Select(single, middle, Transpose(shares)) * (pixels - 1);
  const SDVariable inside = And(at >= 0, at <= pixels - 1);
  return {inside, Select(inside, at, 0)};
}

// `read` takes int64 pixel numbers. The last pixel belongs to the interval before it, so that a box
// on the edge has the slope from inside.
SDVariable Interpolated(const SDVariable& coordinates, const Dim& pixels, ResizeMethod method,
                        const std::function<SDVariable(const SDVariable&)>& read) {
  const auto floor = [](const SDVariable& x) { return Cast(x, DataType::kInt64); };
  if (method == ResizeMethod::kNearest) return read(floor(coordinates + 0.5));
  const SDVariable low = Minimum(floor(coordinates), MaxDim(pixels - 2, 0));
  const SDVariable share = ExpandDims(coordinates - CastLike(low, coordinates), {-1});
  return ChainMul(1 - share, read(low)) + ChainMul(share, read(Minimum(low + 1, pixels - 1)));
}

SDVariable SampleBoxes(const NodeView& op, const SDVariable& images, const SDVariable& boxes,
                       const SDVariable& image_indices) {
  const auto method = ChoiceOf<ResizeMethod>(op, "method", kCropMethods);
  const Dims& size = op.Get<Dims>("size");
  const Dim& height = images.dim(1);
  const Dim& width = images.dim(2);
  const Variables corners = Split(boxes, 4, 1);
  const Samples rows = SamplesBetween(corners[0], corners[2], size[0], height);
  const Samples columns = SamplesBetween(corners[1], corners[3], size[1], width);

  const SDVariable pixels = MergeAxes(images, 0, 3);
  const SDVariable image = LaidAlong(AbsolutePositions(image_indices, images.dim(0)), 0, 3);
  const auto along_row = [&](const SDVariable& row) {
    const auto read = [&](const SDVariable& column) {
      return Gather(pixels, (image * height + row) * width + column);
    };
    return Interpolated(ExpandDims(columns.coordinates, {1}), width, method, read);
  };
  const SDVariable crops =
      Interpolated(ExpandDims(rows.coordinates, {2}), height, method, along_row);
  return Select(And(ExpandDims(rows.inside, {2, 3}), ExpandDims(columns.inside, {1, 3})), crops,
                op.Get<double>("outside"));
}

Types CropType(const NodeView& op) {
  const SDVariable images = op.input(0);
  const SDVariable boxes = op.input(1);
  const Dims& size = op.Get<Dims>("size");
  ChoiceOf<ResizeMethod>(op, "method", kCropMethods);
  RequireFloats({images});
  RequireFloats({boxes});
  RequireType(op.input(2), TypeClass::kInteger);
  RequireRank(images, 4, 4, "[batch, height, width, channels]");
  RequireAtLeast({images.dim(1), images.dim(2)}, 1, "the height and width of the images");
  RequireRank(boxes, 2, 2, "[count, 4]");
  RequireShape(boxes, {boxes.dim(0), 4}, "the boxes");
  RequireShape(op.input(2), {boxes.dim(0)}, "with one for each box, the image indices");
  if (size.size() != 2) {
    Fail(ErrorCode::kInvalidArgument, "the size must be a height and a width, not ",
         Bracketed(size), ".");
  }
  RequireAtLeast(size, 1, "the size");
  return {{images.dtype(), {boxes.dim(0), size[0], size[1], images.dim(3)}}};
}

const OpDescriptor& kCropAndResize = RegisterOp({
    .name = "crop_and_resize",
    .summary = "A grid of samples from each of some boxes in a batch of images.",
    .operands = {3},
    .attributes = {{"size", AttributeType::kDims},
                   {"method", AttributeType::kString},
                   {"outside", AttributeType::kFloat}},
    .infer = CropType,
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      return {InWideFloat(in[0], [&](const SDVariable& images) {
        return SampleBoxes(op, images, CastLike(in[1], images), in[2]);
      })};
    },
});

Types SuppressionType(const NodeView& op) {
  const SDVariable boxes = op.input(0);
  const SDVariable scores = op.input(1);
  for (const SDVariable& x : op.inputs()) RequireFloats({x});
  RequireRank(boxes, 2, Arity::kAny, "[..., count, 4]");
  RequireRank(scores, 1, Arity::kAny, "[..., count]");
  for (const int threshold : {2, 3}) RequireShape(op.input(threshold), {}, "a threshold");
  const std::optional<Dims> batch = BroadcastShapes(Part(boxes.shape(), 0, boxes.rank() - 2),
                                                    Part(scores.shape(), 0, scores.rank() - 1));
  if (!batch || !MayBeEqual(boxes.dim(-1), 4) || !MayBeEqual(boxes.dim(-2), scores.dim(-1))) {
    Fail(ErrorCode::kShapeMismatch, "it needs four coordinates and one score for each box: ", boxes,
         ", ", scores, ".");
  }
  const Dim max_boxes = CheckedSize(op.Get<Dim>("max_boxes"), "the number of boxes to keep");
  return {{DataType::kInt64, Joined(*batch, {MinDim(max_boxes, scores.dim(-1))})}};
}

// The operands are the boxes, the scores, and the thresholds for overlaps and for scores.
const OpDescriptor& kNonMaxSuppression = RegisterOp({
    .name = "non_max_suppression",
    .summary = "The indices of the best boxes that do not overlap a better one, padded with -1.",
    .operands = {4},
    .attributes = {{"max_boxes", AttributeType::kDim}},
    .infer = SuppressionType,
    .batch = [](const BatchedNode& op) -> Variables {
      if (op.is_batched(2) || op.is_batched(3)) return {};
      const int rank = op.output().rank();
      return Reapply(op,
                     {Aligned(op, 0, rank + 1), Aligned(op, 1, rank), op.input(2), op.input(3)});
    },
    .differentiable = false,
});

}  // namespace

SDVariable CropAndResize(const Input& images, const Input& boxes, const Input& image_indices,
                         const Dims& size, const CropAndResizeOptions& options) {
  return Apply(kCropAndResize, {images, boxes, image_indices},
               {{"size", size},
                {"method", ChoiceName(kCropMethods, options.method)},
                {"outside", options.outside}});
}

SDVariable NonMaxSuppression(const Input& boxes, const Input& scores, const Dim& max_boxes,
                             const NonMaxSuppressionOptions& options) {
  BeforeNode(kNonMaxSuppression, boxes.location(), [&] {
    RequireRank(boxes, 2, 2, "[count, 4]");
    RequireRank(scores, 1, 1, "[count]");
  });
  return AsOneOp(boxes, [&] {
    const SDVariable padded = PaddedNonMaxSuppression(boxes, scores, max_boxes, options);
    return Stretch(padded, 0, 0, LiftedSize(Sum(Cast(padded >= 0, DataType::kInt64))));
  });
}

SDVariable PaddedNonMaxSuppression(const Input& boxes, const Input& scores, const Dim& max_boxes,
                                   const NonMaxSuppressionOptions& options) {
  BeforeNode(kNonMaxSuppression, boxes.location(), [&] {
    for (const Input& x : {boxes, scores}) RequireFloats({x});
  });
  return AsOneOp(boxes, [&] {
    return Apply(kNonMaxSuppression,
                 {boxes, scores, VariableOf(options.iou_threshold, boxes.ir(), boxes.dtype()),
                  VariableOf(options.score_threshold, boxes.ir(), scores.dtype())},
                 {{"max_boxes", max_boxes}});
  });
}

}  // namespace cotangent
