// Resize and Upsample. Scales are float32, and sizes and pixels follow from them by float32
// arithmetic, as in ONNX Runtime and PyTorch: 10 pixels by 0.7 are 7, though that scale is a little
// under 7 / 10.

#include <algorithm>
#include <numeric>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/image/resize.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"
#include "cotangent/serialization/onnx/import/ops/taps.h"

namespace cotangent::onnx {
namespace {

constexpr DataType kReal = DataType::kFloat32;
// Makes any float32 scale from 1 / 128 up a whole number.
constexpr int64_t kScaleUnit = int64_t{1} << 30;

// Those of `ResizeCoordinates`, in its order, and then the two that our op lacks.
enum class Mapping : uint8_t {
  kHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kHalfPixelSymmetric,
  kPyTorchHalfPixel,
  kTensorFlowHalfPixel,
  kCrop,
};

// Where an old opset lacks an attribute, it behaves as the first choice says.
Mapping MappingOf(const Op& op) {
  using enum Mapping;
  return op.Choice<Mapping>("coordinate_transformation_mode",
                            {{"asymmetric", kAsymmetric},
                             {"half_pixel", kHalfPixel},
                             {"half_pixel_symmetric", kHalfPixelSymmetric},
                             {"pytorch_half_pixel", kPyTorchHalfPixel},
                             {"align_corners", kAlignCorners},
                             {"tf_half_pixel_for_nn", kTensorFlowHalfPixel},
                             {"tf_crop_and_resize", kCrop}});
}

ResizeRounding RoundingOf(const Op& op) {
  return op.Choice<ResizeRounding>("nearest_mode",
                                   {{"floor", ResizeRounding::kFloor},
                                    {"ceil", ResizeRounding::kCeil},
                                    {"round_prefer_floor", ResizeRounding::kHalfDown},
                                    {"round_prefer_ceil", ResizeRounding::kHalfUp}});
}

struct Axis {
  int axis;
  Dim old_size;
  Dim size;
  ResizeScale scale;
};

// Whether float32 multiplies the size of any image by it exactly, as it does by 2 or 0.75.
bool IsShort(const ResizeScale& scale) {
  constexpr int64_t kFinest = 256;
  return AllConstant({scale.numerator, scale.denominator}) && scale.denominator.value() <= kFinest;
}

Dim ScaledSize(const Op& op, const Dim& size, const ResizeScale& fraction,
               const SDVariable& scale) {
  if (IsShort(fraction)) return size * fraction.numerator / fraction.denominator;
  const SDVariable count = Cast(ScalarOf(op.ir(), size, DataType::kInt64), kReal);
  return op.folder.AsDims(count * scale).front();
}

std::vector<Axis> ByScales(const Op& op, std::vector<Axis> axes, const SDVariable& scales) {
  const Dims units = op.folder.AsDims(Round(Cast(scales, DataType::kFloat64) * kScaleUnit));
  if (units.size() != axes.size()) return {};
  RequireAtLeast(units, 1, "the scales, in units of 2^-30,");
  Dim unchanged = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    Axis& axis = axes[i];
    const int64_t common = units[i].is_constant() ? std::gcd(units[i].value(), kScaleUnit) : 1;
    axis.scale = {units[i] / common, kScaleUnit / common};
    axis.size = ScaledSize(op, axis.old_size, axis.scale, At(scales, i));
    const bool near_one = !units[i].is_constant() || units[i].value() / kScaleUnit == 1;
    unchanged = unchanged * (near_one ? IsEqual(axis.size, axis.old_size) : 0);
  }
  // An image whose shape stays is copied, whatever the scales are.
  for (Axis& axis : axes) {
    if (axis.scale.numerator == axis.scale.denominator) continue;
    axis.scale.numerator = Choose(unchanged, axis.scale.denominator, axis.scale.numerator);
  }
  return axes;
}

std::vector<Axis> BySizes(const Op& op, std::vector<Axis> axes) {
  const Dims sizes = op.DimsOf(3);
  if (sizes.size() != axes.size()) return {};
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].size = sizes[i];
    axes[i].scale = {sizes[i], axes[i].old_size};
  }
  const auto sign = op.Choice<int>("keep_aspect_ratio_policy",
                                   {{"stretch", 0}, {"not_larger", 1}, {"not_smaller", -1}});
  if (sign == 0 || axes.empty()) return axes;
  // The least or the greatest of the scales serves every axis.
  ResizeScale shared = axes.front().scale;
  for (const Axis& axis : axes) {
    const Dim wins =
        IsNegative(sign * ((axis.size * shared.denominator) - (shared.numerator * axis.old_size)));
    shared = {Choose(wins, axis.size, shared.numerator),
              Choose(wins, axis.old_size, shared.denominator)};
  }
  for (Axis& axis : axes) {
    axis.scale = shared;
    axis.size =
        ((2 * axis.old_size * shared.numerator) + shared.denominator) / (2 * shared.denominator);
  }
  return axes;
}

// Not `valid()` if the node gives sizes instead.
SDVariable ScalesOf(const Op& op) {
  if (op.Has("scales")) {
    const auto& listed = op.Get<std::vector<double>>("scales");
    return Literal(op.ir(), NDArray::From({std::ssize(listed)}, listed).Cast(kReal));
  }
  const size_t slot = op.version < 11 ? 1 : 2;
  const bool given = op.HasInput(slot) && Product(op[slot].shape()) != 0;
  return given ? As(op[slot], kReal) : SDVariable();
}

std::vector<Axis> AxesOf(const Op& op, const SDVariable& scales) {
  std::vector<Axis> listed;
  for (const Dim& axis : op.Has("axes") ? op.Ints("axes") : AxisRange(0, op[0].rank())) {
    listed.push_back({NormalizeAxis(axis.value(), op[0].rank()), op[0].dim(axis.value())});
  }
  std::vector<Axis> axes = scales.valid() ? ByScales(op, listed, scales) : BySizes(op, listed);
  if (axes.size() == listed.size()) return axes;
  Fail(ErrorCode::kShapeMismatch, "it needs a scale or a size for each of ", listed.size(),
       " axes.");
}

// Such as the axes of the examples and the channels.
bool Stays(const Axis& axis) { return axis.scale.numerator == axis.scale.denominator; }

SDVariable Holds(const Op& op, const Dim& condition) {
  return ScalarOf(op.ir(), condition, DataType::kBool);
}

// Where each new pixel lies among the old ones. `position` is that of the axis in the node's list.
SDVariable Coordinates(const Op& op, const Axis& axis, size_t position) {
  const SDVariable pixel = Arange(op.ir(), axis.size, kReal);
  const SDVariable scale = ScalarOf(op.ir(), axis.scale.numerator, kReal) / axis.scale.denominator;
  const Dim last = axis.old_size - 1;
  const Dim gaps = MaxDim(axis.size - 1, 1);
  const auto half_pixel = [&] { return ((pixel + 0.5) / scale) - 0.5; };
  switch (MappingOf(op)) {
    case Mapping::kHalfPixel:
      return half_pixel();
    case Mapping::kAlignCorners:
      return pixel * last / gaps;
    case Mapping::kAsymmetric:
      return pixel / scale;
    case Mapping::kHalfPixelSymmetric:
      return half_pixel() + ((1 - (axis.size / (scale * axis.old_size))) * axis.old_size / 2);
    case Mapping::kPyTorchHalfPixel:
      return Select(Holds(op, IsEqual(axis.size, 1)), 0, half_pixel());
    case Mapping::kTensorFlowHalfPixel:
      return (pixel + 0.5) / scale;
    case Mapping::kCrop:
      break;
  }
  // Input 1 gives each axis's start, and then each axis's end.
  const SDVariable box = Reshape(As(op[1], kReal), {2, -1});
  const SDVariable start = At(At(box, 0), position);
  const SDVariable end = At(At(box, 1), position);
  return Select(Holds(op, IsEqual(axis.size, 1)), (start + end) / 2 * last,
                (start * last) + (pixel * (end - start) * last / gaps));
}

SDVariable NearestPixels(const Op& op, const Axis& axis, const SDVariable& at) {
  // Before opset 11, shrinking rounds up.
  if (op.version < 11) {
    return Select(Holds(op, IsNegative(axis.scale.numerator - axis.scale.denominator)), Ceil(at),
                  Floor(at));
  }
  // A coordinate this near to the middle of two pixels is a tie.
  constexpr double kMiddle = 0.5 + 1e-6;
  switch (RoundingOf(op)) {
    case ResizeRounding::kFloor:
      return Floor(at);
    case ResizeRounding::kCeil:
      return Ceil(at);
    case ResizeRounding::kHalfDown:
      return Select(at - Floor(at) <= kMiddle, Floor(at), Ceil(at));
    default:
      return Select(Ceil(at) - at <= kMiddle, Ceil(at), Floor(at));
  }
}

SDVariable Interpolated(const Op& op, const SDVariable& x, const Axis& axis, const SDVariable& at) {
  if (InterpolationOf(op) == Interpolation::kNearest) {
    const SDVariable pixels = Cast(NearestPixels(op, axis, at), DataType::kInt64);
    return Gather(x, Clip(pixels, 0, axis.old_size - 1), axis.axis);
  }
  if (op.Flag("antialias")) {
    Fail(ErrorCode::kUnsupported, "antialiasing is not supported with TensorFlow's coordinates. ",
         "Crop with Slice, and resize with half_pixel coordinates.");
  }
  const bool excludes = op.Flag("exclude_outside");
  auto [indices, weights] =
      TapsAt(As(at, x.dtype()), axis.old_size, InterpolationOf(op),
             excludes ? Beyond::kZeros : Beyond::kEdge, op.Get("cubic_coeff_a", -0.75));
  if (excludes) weights /= Sum(weights, 0, {.keep_dims = true});
  const Dims shape = Joined(weights.shape(), Dims(x.rank() - axis.axis - 1, 1));
  return Sum(Gather(x, indices, axis.axis) * Reshape(weights, shape), axis.axis);
}

// With coordinates that the graph computes.
SDVariable Sampled(const Op& op, SDVariable x, const std::vector<Axis>& axes) {
  const bool crops = MappingOf(op) == Mapping::kCrop;
  SDVariable inside = Literal(op.ir(), NDArray::Scalar(true));
  for (size_t i = 0; i < axes.size(); ++i) {
    const Axis& axis = axes[i];
    if (!crops && Stays(axis)) continue;
    SDVariable at = Coordinates(op, axis, i);
    if (crops) {
      inside = And(inside, Along(And(at >= 0, at <= axis.old_size - 1), axis.axis, x.rank()));
      at = Clip(at, 0, axis.old_size - 1);
    } else if (!AllConstant({axis.scale.numerator, axis.scale.denominator})) {
      at = Select(Holds(op, IsEqual(axis.scale.numerator, axis.scale.denominator)),
                  Arange(op.ir(), axis.size, kReal), at);
    }
    x = Interpolated(op, x, axis, at);
  }
  if (!crops) return x;
  const NDArray beyond = NDArray::Scalar(op.Float("extrapolation_value")).Cast(x.dtype());
  return Select(inside, x, Literal(op.ir(), beyond));
}

// By our own op, whose coordinates are exact.
SDVariable Resampled(const Op& op, const SDVariable& x, std::vector<Axis> axes) {
  std::erase_if(axes, Stays);
  if (axes.empty()) return x;
  const Interpolation method = InterpolationOf(op);
  ResizeOptions options = {.method = method == Interpolation::kNearest  ? ResizeMethod::kNearest
                                     : method == Interpolation::kLinear ? ResizeMethod::kLinear
                                                                        : ResizeMethod::kCubic,
                           .coordinates = static_cast<ResizeCoordinates>(MappingOf(op)),
                           .rounding = RoundingOf(op),
                           .antialias = op.Flag("antialias"),
                           .exclude_outside = op.Flag("exclude_outside"),
                           .cubic_coefficient = op.Get("cubic_coeff_a", -0.75)};
  Dims sizes;
  for (const Axis& axis : axes) {
    options.axes.emplace_back(axis.axis);
    sizes.push_back(axis.size);
    // Corners meet at the size that the result has, and not at the one before rounding.
    if (MappingOf(op) != Mapping::kAlignCorners) options.scales.push_back(axis.scale);
  }
  return Resize(x, sizes, options);
}

SDVariable Resized(const Op& op) {
  const SDVariable scales = ScalesOf(op);
  const std::vector<Axis> axes = AxesOf(op, scales);
  const bool nearest = InterpolationOf(op) == Interpolation::kNearest;
  // The nearest pixel hangs on the last bit of its coordinate.
  const bool rounds = nearest && scales.valid() && std::ranges::any_of(axes, [&](const Axis& axis) {
                        const bool shrinks =
                            IsNegative(axis.scale.numerator - axis.scale.denominator) != 0;
                        return !IsShort(axis.scale) || (op.version < 11 && shrinks);
                      });
  const bool sampled = rounds || MappingOf(op) >= Mapping::kTensorFlowHalfPixel;
  const DataType dtype = op[0].dtype();
  const bool integers = !nearest && !IsFloat(dtype);
  SDVariable x = op[0];
  if (integers) x = Cast(x, SizeOf(dtype) > 2 ? DataType::kFloat64 : kReal);
  const SDVariable y =
      sampled ? Sampled(op, nearest ? x : Widened(x), axes) : Resampled(op, x, axes);
  return As(integers ? Round(y) : y, dtype);
}

}  // namespace

Converters ResizingConverters() { return {{"Resize", Resized}, {"Upsample", Resized}}; }

}  // namespace cotangent::onnx
