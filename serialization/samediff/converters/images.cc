// Ops on images, which are [..., height, width, channels].

#include <array>
#include <limits>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/image/boxes.h"
#include "cotangent/ops/image/colour.h"
#include "cotangent/ops/image/resize.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/samediff/converters/converter.h"

namespace cotangent::samediff {
namespace {

template <SDVariable (*kConvert)(const Input&, int64_t)>
SDVariable Colours(const OpCall& op) {
  return kConvert(op.real(), op.Int(0, -1));
}

template <SDVariable (*kAdjust)(const Input&, const Operand&, int64_t)>
SDVariable Adjusted(const OpCall& op) {
  return kAdjust(op.real(), op.RealOrFloat(1, 0), op.Int(0, -1));
}

// The older op takes each channel's mean over all the images together.
SDVariable ContrastOfBatch(const OpCall& op) {
  const SDVariable x = op.real();
  RequireRank(x, 3, Arity::kAny, "[..., height, width, channels]");
  const Dims rows = {Product({x.shape().begin(), x.shape().end() - 2}), x.dim(-2), x.dim(-1)};
  return Reshape(AdjustContrast(Reshape(x, rows), op.RealOrFloat(1, 0)), x.shape());
}

SDVariable Grey(const Input& x, int64_t channel_axis) {
  const NDArray luma = NDArray::From<double>({3, 1}, {0.2989, 0.5870, 0.1140}).Cast(x.dtype());
  return SwapAxes(MatMul(SwapAxes(x, channel_axis, -1), Literal(x.ir(), luma)), channel_axis, -1);
}

SDVariable Resized(const OpCall& op, const Dims& size, const ResizeOptions& options) {
  return Resize(options.method == ResizeMethod::kNearest ? op.input() : op.real(), size, options);
}

// TensorFlow 1's. The bArgs ask to align the corners, or the centres of the pixels.
template <ResizeMethod kMethod>
SDVariable ResizeBy(const OpCall& op) {
  ResizeOptions options = {.method = kMethod};
  if (op.Bool(0) || (!op.Bool(1) && kMethod != ResizeMethod::kArea)) {
    options.coordinates =
        op.Bool(0) ? ResizeCoordinates::kAlignCorners : ResizeCoordinates::kAsymmetric;
    options.rounding = op.Bool(0) ? ResizeRounding::kHalfUp : ResizeRounding::kFloor;
    options.exclude_outside = false;
    options.cubic_coefficient = -0.75;
  }
  return Resized(op, op.has_input(1) ? op.AsDims(1, 2) : op.Ints(0, 2), options);
}

// The iArgs are the method, the coordinates and the rounding. The bArgs ask to keep the aspect
// ratio, by changing the width; for antialiasing; and to leave out taps beyond the edge.
SDVariable ImageResize(const OpCall& op) {
  using enum ResizeMethod;
  using enum ResizeRounding;
  enum Coordinates : uint8_t { kAsymmetric, kHalfPixel, kHalfPixelUnshifted };
  ResizeOptions options = {
      .method = op.Choice(0, std::array{kLinear, kNearest, kCubic, kArea, kGaussian, kLanczos3,
                                        kLanczos5, kMitchell}),
      .rounding = op.Choice(2, std::array{kFloor, kHalfDown, kHalfUp, kCeil}),
      .antialias = op.Bool(1),
      .exclude_outside = op.Bool(2, true),
      .cubic_coefficient = op.Float(0, -0.5)};
  const int64_t coordinates =
      op.Int(1, options.method == kNearest ? kHalfPixelUnshifted : kHalfPixel);
  if (coordinates == kAsymmetric) options.coordinates = ResizeCoordinates::kAsymmetric;
  if (coordinates == kHalfPixelUnshifted) {
    if (options.method != kNearest || options.rounding != kFloor) {
      Fail(ErrorCode::kUnsupported,
           "HALF_PIXEL_NN serves only for the nearest pixel, rounding down.");
    }
    options.rounding = kHalfUp;
  }
  Dims size = op.AsDims(1, 2);
  const SDVariable x = op.input();
  if (op.Bool(0)) size[1] = (size[0] * x.dim(-2) + x.dim(-3) - 1) / x.dim(-3);
  return Resized(op, size, options);
}

SDVariable Crops(const OpCall& op) {
  const CropAndResizeOptions options = {
      .method = op.Choice(0, std::array{ResizeMethod::kLinear, ResizeMethod::kNearest}),
      .outside = op.Float(0, 0)};
  return CropAndResize(op.real(), op.real(1), op.whole(2), op.AsDims(3, 2), options);
}

SDVariable Suppression(const OpCall& op) {
  return NonMaxSuppression(
      op.real(), op.real(1), op.DimOrInt(2, 0),
      {.iou_threshold = op.RealOrFloat(3, 0, 0.5),
       .score_threshold = op.RealOrFloat(4, 1, -std::numeric_limits<double>::infinity())});
}

}  // namespace

Converters ImageConverters() {
  return {
      {"rgb_to_hsv", Colours<RgbToHsv>},
      {"hsv_to_rgb", Colours<HsvToRgb>},
      {"rgb_to_yiq", Colours<RgbToYiq>},
      {"yiq_to_rgb", Colours<YiqToRgb>},
      {"rgb_to_yuv", Colours<RgbToYuv>},
      {"yuv_to_rgb", Colours<YuvToRgb>},
      {"rgb_to_grs", Colours<Grey>},
      {"adjust_hue", Adjusted<AdjustHue>},
      {"adjust_saturation", Adjusted<AdjustSaturation>},
      {"adjust_contrast", ContrastOfBatch},
      {"adjust_contrast_v2", Adjusted<AdjustContrast>},
      {"image_resize", ImageResize},
      {"resize_bilinear", ResizeBy<ResizeMethod::kLinear>},
      {"resize_nearest_neighbor", ResizeBy<ResizeMethod::kNearest>},
      {"resize_bicubic", ResizeBy<ResizeMethod::kCubic>},
      {"resize_area", ResizeBy<ResizeMethod::kArea>},
      {"crop_and_resize", Crops},
      {"non_max_suppression non_max_suppression_v3", Suppression},
  };
}

}  // namespace cotangent::samediff
