// A resize is linear, with weights that follow from the sizes alone. So it and its adjoint are each
// other's gradients, and both expand, once the sizes are known, to a table of taps for each axis.

#include "cotangent/ops/image/resize.h"

#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/image/resize_taps.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/choices.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

constexpr auto kMethods = std::to_array<std::string_view>(
    {"nearest", "linear", "cubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchell"});
constexpr auto kCoordinates = std::to_array<std::string_view>(
    {"half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric", "pytorch_half_pixel"});
constexpr auto kRoundings =
    std::to_array<std::string_view>({"half_up", "half_down", "floor", "ceil"});

// Each list has an entry for each of the axes. "sizes" are those of the node's own result.
const auto& kResizeAttributes =
    *new std::vector<AttributeSpec>{{"axes", AttributeType::kDims},
                                    {"sizes", AttributeType::kDims},
                                    {"numerators", AttributeType::kDims},
                                    {"denominators", AttributeType::kDims},
                                    {"method", AttributeType::kString},
                                    {"coordinates", AttributeType::kString},
                                    {"rounding", AttributeType::kString},
                                    {"antialias", AttributeType::kBool},
                                    {"exclude_outside", AttributeType::kBool},
                                    {"cubic_coefficient", AttributeType::kFloat}};

ResizeOptions OptionsOf(const NodeView& op) {
  const double coefficient = op.Get<double>("cubic_coefficient");
  if (!std::isfinite(coefficient)) {
    Fail(ErrorCode::kInvalidArgument, "the cubic coefficient cannot be ", coefficient, ".");
  }
  return {.method = ChoiceOf<ResizeMethod>(op, "method", kMethods),
          .coordinates = ChoiceOf<ResizeCoordinates>(op, "coordinates", kCoordinates),
          .rounding = ChoiceOf<ResizeRounding>(op, "rounding", kRoundings),
          .antialias = op.Get<bool>("antialias"),
          .exclude_outside = op.Get<bool>("exclude_outside"),
          .cubic_coefficient = coefficient};
}

void RequireOneForEach(const Dims& list, const Dims& axes, std::string_view what) {
  if (list.size() != axes.size()) {
    Fail(ErrorCode::kInvalidArgument, "there are ", list.size(), " ", what, " for the axes ",
         Bracketed(axes), ".");
  }
}

Types ResizedType(const NodeView& op) {
  const SDVariable x = op.input();
  const Dims& axes = op.Get<Dims>("axes");
  const Dims& sizes = op.Get<Dims>("sizes");
  if (OptionsOf(op).method != ResizeMethod::kNearest) RequireFloats({x});
  RequireOneForEach(sizes, axes, "sizes");
  RequireOneForEach(op.Get<Dims>("numerators"), axes, "scales");
  RequireOneForEach(op.Get<Dims>("denominators"), axes, "scales");
  RequireAtLeast(sizes, 1, "the new sizes");
  RequireAtLeast(SizesAlong(x, axes), 1, "the old sizes");
  Dims shape = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dims marks = MarkAxes({axes[i]}, x.rank());
    const Dim size = CheckedSize(sizes[i], "the new sizes");
    for (int axis = 0; axis < x.rank(); ++axis)
      shape[axis] = Choose(marks[axis], size, shape[axis]);
  }
  return {{x.dtype(), std::move(shape)}};
}

// `x` has the taps along `axis`, and the new pixels along the next. A weight of 0 wins over NaN.
SDVariable Weighted(const SDVariable& x, int axis, const ResizeTaps& taps) {
  Shape shape = taps.weights.shape();
  shape.resize(x.rank() - axis, 1);
  return ChainMul(Literal(x.ir(), taps.weights.Reshape(shape).Cast(x.dtype())), x);
}

SDVariable Sampled(const NodeView& op, size_t i, const SDVariable& x, int axis) {
  const ResizeTaps taps = TapsOf(op, i, x.dim(axis).value(), op.Ints("sizes")[i]);
  const SDVariable read = Gather(x, Literal(op.ir(), taps.positions), axis);
  return read.dim(axis) == 1 ? Squeeze(read, {axis}) : Sum(Weighted(read, axis, taps), axis);
}

SDVariable Spread(const NodeView& op, size_t i, const SDVariable& x, int axis) {
  const int64_t old_size = op.Ints("sizes")[i];
  const ResizeTaps taps = TapsOf(op, i, old_size, x.dim(axis).value());
  const SDVariable shares = Weighted(ExpandDims(x, {axis}), axis, taps);
  return ScatterAdd(shares, Literal(op.ir(), taps.positions), old_size, axis);
}

Decomposition AxisByAxis(SDVariable (*step)(const NodeView&, size_t, const SDVariable&, int)) {
  return [step](const NodeView& op, const Variables& in) {
    return InWideFloat(in, [&](Variables x) {
      const Shape axes = op.Ints("axes");
      for (size_t i = 0; i < axes.size(); ++i) {
        x[0] = step(op, i, x[0], NormalizeAxis(axes[i], x[0].rank()));
      }
      return x;
    });
  };
}

GradientRule BackThrough(const char* adjoint) {
  return [adjoint](const Backward& op) -> Variables {
    Attributes attributes = op.attributes();
    attributes["sizes"] = SizesAlong(op.input(), op.Get<Dims>("axes"));
    return {Apply(FindOp(adjoint), {op.cotangent()}, std::move(attributes))};
  };
}

const OpDescriptor& kResize = RegisterOp({
    .name = "resize",
    .summary = "x, resampled to other sizes along some axes.",
    .attributes = kResizeAttributes,
    .infer = ResizedType,
    .decompose = AxisByAxis(Sampled),
    .gradient = BackThrough("resize_adjoint"),
    .tangent = LinearTangent,
    .batch = BatchByShiftingAxes,
});

const OpDescriptor& kResizeAdjoint = RegisterOp({
    .name = "resize_adjoint",
    .summary = "The adjoint of resize, which spreads each pixel over those that it was made from.",
    .attributes = kResizeAttributes,
    .infer =
        [](const NodeView& op) {
          RequireFloats(op.inputs());
          return ResizedType(op);
        },
    .decompose = AxisByAxis(Spread),
    .gradient = BackThrough("resize"),
    .tangent = LinearTangent,
    .batch = BatchByShiftingAxes,
});

// Rounding keeps order, so each size is the extreme of what the axes' own scales would make it.
Dims InProportion(const Dims& old_sizes, const Dims& bounds, AspectRatio rule) {
  if (rule == AspectRatio::kStretch) return bounds;
  Dims sizes = bounds;
  for (size_t i = 0; i < sizes.size(); ++i) {
    for (size_t j = 0; j < sizes.size(); ++j) {
      const Dim scaled = (2 * old_sizes[i] * bounds[j] + old_sizes[j]) / (2 * old_sizes[j]);
      const Dim size = MaxDim(scaled, 1);
      sizes[i] = rule == AspectRatio::kFit ? MinDim(sizes[i], size) : MaxDim(sizes[i], size);
    }
  }
  return sizes;
}

Attributes AttributesFor(const SDVariable& x, const Dims& bounds, const ResizeOptions& options) {
  Dims axes = options.axes;
  if (axes.empty()) {
    RequireRank(x, static_cast<int>(bounds.size()) + 1, Arity::kAny, "[..., spatial..., channels]");
    for (int64_t axis = -1 - std::ssize(bounds); axis < -1; ++axis) axes.emplace_back(axis);
  }
  RequireOneForEach(bounds, axes, "sizes");
  RequireAtLeast(bounds, 1, "the new sizes");
  const Dims old_sizes = SizesAlong(x, axes);
  const Dims sizes = InProportion(old_sizes, bounds, options.aspect_ratio);
  Dims numerators = options.scales.empty() ? sizes : Dims();
  Dims denominators = options.scales.empty() ? old_sizes : Dims();
  for (const ResizeScale& scale : options.scales) {
    numerators.push_back(scale.numerator);
    denominators.push_back(scale.denominator);
  }
  return {{"axes", axes},
          {"sizes", sizes},
          {"numerators", numerators},
          {"denominators", denominators},
          {"method", ChoiceName(kMethods, options.method)},
          {"coordinates", ChoiceName(kCoordinates, options.coordinates)},
          {"rounding", ChoiceName(kRoundings, options.rounding)},
          {"antialias", options.antialias},
          {"exclude_outside", options.exclude_outside},
          {"cubic_coefficient", options.cubic_coefficient}};
}

}  // namespace

ResizeTaps TapsOf(const NodeView& op, size_t i, int64_t old_size, int64_t new_size) {
  const int64_t numerator = op.Ints("numerators")[i];
  const int64_t denominator = op.Ints("denominators")[i];
  const ResizedAxis axis = {old_size, new_size, static_cast<double>(numerator),
                            static_cast<double>(denominator)};
  const double excess = old_size * axis.numerator / axis.denominator - new_size;
  if (numerator <= 0 || denominator <= 0 || excess < -0.5 || excess >= 1) {
    Fail(ErrorCode::kInvalidArgument, "the scale ", numerator, "/", denominator,
         " does not turn the size ", old_size, " into ", new_size, ".");
  }
  return TapsFor(axis, OptionsOf(op));
}

SDVariable Resize(const Input& x, const Dims& sizes, const ResizeOptions& options) {
  return Apply(kResize, {x},
               BeforeNode(kResize, x.location(), [&] { return AttributesFor(x, sizes, options); }));
}

}  // namespace cotangent
