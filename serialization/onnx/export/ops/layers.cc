// Convolution, pooling, resizing and the norms.

#include <algorithm>

#include "cotangent/autodiff/reverse.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/ops/rules/window_rules.h"
#include "cotangent/serialization/onnx/export/emitters.h"

namespace cotangent::onnx {
namespace {

// Whether ONNX's attributes can hold the window's spacing, and its pads.
bool HasFixedSpacing(const Window& window) {
  return AllConstant(Joined(window.strides, window.dilations));
}
bool HasFixedPads(const Window& window) {
  return std::ranges::all_of(Joined(window.before, window.after),
                             [](const Dim& pad) { return pad.is_constant() && pad.value() >= 0; });
}

PlainAttributes AttributesOf(const Window& window, PlainAttributes more) {
  more.insert({{"strides", ToShape(window.strides)},
               {"dilations", ToShape(window.dilations)},
               {"pads", ToShape(Joined(window.before, window.after))}});
  return more;
}

Window Unpadded(Window window) {
  window.before = window.after = Dims(window.rank());
  return window;
}

SDVariable WithPads(const SDVariable& x, const Window& window, double fill = 0) {
  return Pad(x, Channeled(0, 0, window.before), Channeled(0, 0, window.after), fill);
}

// The positions from `starts` on, with zeros where the spatial axes end too soon.
SDVariable Cropped(SDVariable x, const Dims& starts, const Dims& sizes) {
  const Dims shape = Channeled(x.dim(0), x.dim(1), sizes);
  Dims lacking(x.rank());
  for (int axis = 2; axis < x.rank(); ++axis) {
    lacking[axis] = MaxDim(starts[axis - 2] + shape[axis] - x.dim(axis), 0);
  }
  x = Pad(x, Dims(x.rank()), lacking);
  for (int axis = 2; axis < x.rank(); ++axis) {
    x = Slice(x, axis, {starts[axis - 2], starts[axis - 2] + shape[axis]});
  }
  return EnsureShape(x, shape);
}

SDVariable Convolved(const SDVariable& x, const SDVariable& weights, const Window& window,
                     int64_t groups) {
  return Apply(ops::kConvolution, {x, weights}, window.ToAttributes({{"groups", groups}}));
}

Name Convolution(const Site& site) {
  const Window window = Window::Of(site);
  const int64_t groups = site.Get<int64_t>("groups");
  if (!HasFixedSpacing(window)) return "";
  if (HasFixedPads(window))
    return site.out.Add("Conv", site.in, AttributesOf(window, {{"group", groups}}));
  if (site.in.size() > 2) return "";
  return site.Rewrite([&](const Variables& x) {
    return Convolved(WithPads(x[0], window), x[1], Unpadded(window), groups);
  });
}

// Without pads and with every tap in range, it is ONNX's op. The rest is cut from that.
Name InputGradient(const Site& site) {
  const Window window = Window::Of(site);
  const int64_t groups = site.Get<int64_t>("groups");
  if (!HasFixedSpacing(window)) return "";
  Dims whole = SpatialShape(site.input());
  for (int axis = 0; axis < window.rank(); ++axis) {
    whole[axis] = ((whole[axis] - 1) * window.strides[axis]) + window.Reach(axis);
  }
  if (whole == site.Get<Dims>("size") &&
      Joined(window.before, window.after) == Dims(2 * whole.size())) {
    return site.out.Add("ConvTranspose", site.in, AttributesOf(window, {{"group", groups}}));
  }
  return site.Rewrite([&](const Variables& x) {
    const Attributes attributes =
        Unpadded(window).ToAttributes({{"groups", groups}, {"size", whole}});
    return Cropped(Apply(site.descriptor(), {x[0], x[1]}, attributes), window.before,
                   site.Get<Dims>("size"));
  });
}

// A convolution in which the examples are the channels, and the cotangent is the filter.
Name WeightGradient(const Site& site) {
  return site.Rewrite([&](const Variables& in) {
    const Window window = Window::Of(site);
    const int64_t groups = site.Get<int64_t>("groups");
    const SDVariable& x = in[0];
    const Dim channels = x.dim(1) / groups;
    const SDVariable grouped = Reshape(x, Joined({x.dim(0), groups, channels}, SpatialShape(x)));
    const SDVariable images =
        Reshape(SwapAxes(grouped, 0, 2), Channeled(channels, groups * x.dim(0), SpatialShape(x)));
    const Window turned = {SpatialShape(in[1]), window.dilations, window.strides, window.before,
                           window.after};
    return SwapAxes(Cropped(Convolved(images, SwapAxes(in[1], 0, 1), turned, groups),
                            Dims(window.rank()), window.size),
                    0, 1);
  });
}

// One gather for each spatial axis gives [batch, channels, taps, positions, taps, positions, ...].
SDVariable Gathered(const SDVariable& x, const Window& window, double fill) {
  const Dims positions = window.Positions(SpatialShape(x));
  const auto steps = [&](const Dim& count, const Dim& step) {
    return Arange(x.ir(), count, DataType::kInt64) * step;
  };
  SDVariable taps = WithPads(x, window, fill);
  Dims order = Channeled(0, 1, Dims(2 * positions.size()));
  for (int i = 0; i < window.rank(); ++i) {
    const SDVariable offsets = ExpandDims(steps(window.size[i], window.dilations[i]), {1});
    taps = Gather(taps, offsets + steps(positions[i], window.strides[i]), 2 + (2 * i));
    order[2 + i] = 2 + (2 * i);
    order[2 + window.rank() + i] = 3 + (2 * i);
  }
  return Reshape(Transpose(taps, order),
                 Channeled(x.dim(0), x.dim(1), Joined({Product(window.size)}, positions)));
}

Name Unfolded(const Site& site) {
  return site.Rewrite([&](const Variables& x) {
    return Gathered(x[0], Window::Of(site), site.Get<double>("fill"));
  });
}

// As the gradient of `Gathered`, which only floats have.
Name Folded(const Site& site) {
  return site.Rewrite([&](const Variables& in) {
    const SDVariable taps = IsFloat(site.dtype()) ? in[0] : Cast(in[0], DataType::kFloat64);
    const SDVariable x = Full(taps.ir(), {taps.dtype(), site.output().shape()}, 0);
    return Cast(Backpropagate({Gathered(x, Window::Of(site), 0)}, {taps}, {x}).front(),
                site.dtype());
  });
}

// ONNX Runtime refuses a pad as large as the window.
auto Pool(const char* op) {
  return [op](const Site& site) -> Name {
    const Window window = Window::Of(site);
    if (!HasFixedSpacing(window) || !HasFixedPads(window) || !AllConstant(window.size)) return "";
    for (int axis = 0; axis < window.rank(); ++axis) {
      if (MaxDim(window.before[axis], window.after[axis]).value() >= window.size[axis].value())
        return "";
    }
    PlainAttributes attributes = AttributesOf(window, {{"kernel_shape", ToShape(window.size)}});
    // It hands the attributes on to its quantised average pool, which has no dilations.
    if (window.dilations == Dims(window.rank(), 1)) attributes.erase("dilations");
    return site.out.Add(op, site.in, attributes);
  };
}

Name BatchNorm(const Site& site) {
  const bool by_channel = site.Get<Dims>("axes") == Dims{1} && site.input(1).rank() == 1;
  return by_channel ? Same("BatchNormalization", {{"epsilon", "epsilon"}})(site) : "";
}

Name LayerNorm(const Site& site) {
  if (site.dtype() == DataType::kFloat64) return "";
  return site.out.Add("LayerNormalization", site.in,
                      {{"axis", -site.input(1).rank()}, {"epsilon", site.Get<double>("epsilon")}});
}

// Then the decomposition serves. It is exact for every method, and every runtime has its ops.
bool HasFixedSizes(const Site& site) {
  const Dims& axes = site.Get<Dims>("axes");
  return AllConstant(
             Joined(Joined(axes, site.Get<Dims>("sizes")),
                    Joined(site.Get<Dims>("numerators"), site.Get<Dims>("denominators")))) &&
         std::ranges::all_of(
             axes, [&](const Dim& axis) { return site.input().dim(axis.value()).is_constant(); });
}

// If all axes have one scale and their sizes are rounded to the nearest, the sizes within which
// ONNX's policy "not_larger" gives that scale. By scales, ONNX would round the sizes down.
std::optional<Dims> BoundsInProportion(const Dims& old_sizes, const Dims& sizes,
                                       const Dims& numerators, const Dims& denominators) {
  const Dim& over = numerators.front();
  const Dim& under = denominators.front();
  if (AllConstant({over, under})) return std::nullopt;
  Dims bounds;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const bool rounded = sizes[i] == ((2 * old_sizes[i] * over) + under) / (2 * under);
    if (numerators[i] != over || denominators[i] != under || !rounded) return std::nullopt;
    bounds.push_back(((old_sizes[i] * over) + under - 1) / under);
  }
  return bounds;
}

Name Resized(const Site& site) {
  static const auto& kRoundings =
      *new std::map<std::string, std::string>{{"half_up", "round_prefer_ceil"},
                                              {"half_down", "round_prefer_floor"},
                                              {"floor", "floor"},
                                              {"ceil", "ceil"}};
  const auto& method = site.Get<std::string>("method");
  const Dims& axes = site.Get<Dims>("axes");
  if (HasFixedSizes(site) || !AllConstant(axes)) return "";
  if (method != "nearest" && method != "linear" && method != "cubic") return "";

  Builder& out = site.out;
  const Dims& numerators = site.Get<Dims>("numerators");
  const Dims& denominators = site.Get<Dims>("denominators");
  Shape resized;
  Dims sizes;
  bool exact = true;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = resized.emplace_back(NormalizeAxis(axes[i].value(), site.input().rank()));
    sizes.push_back(site.output().dim(axis));
    const Dim& asked = site.Get<Dims>("sizes")[i];
    exact &= site.input().dim(axis) * numerators[i] == asked * denominators[i];
  }
  const auto real = [&](const Dims& dims) {
    return out.Cast(out.Vector(dims), DataType::kFloat32);
  };
  const bool antialias = site.Get<bool>("antialias") && method != "nearest";
  // Without a wider kernel, a linear tap beyond the edge gives the same either way.
  const bool excludes = site.Get<bool>("exclude_outside") && (antialias || method == "cubic");
  const auto& coordinates = site.Get<std::string>("coordinates");
  PlainAttributes attributes = {{"axes", resized},
                                {"mode", method},
                                {"coordinate_transformation_mode", coordinates},
                                {"nearest_mode", kRoundings.at(site.Get<std::string>("rounding"))},
                                {"antialias", int64_t{antialias}},
                                {"exclude_outside", int64_t{excludes}},
                                {"cubic_coeff_a", site.Get<double>("cubic_coefficient")}};
  if (exact) return out.Add("Resize", {site.in[0], "", "", out.Vector(sizes)}, attributes);
  const Dims old_sizes = SizesAlong(site.input(), axes);
  if (coordinates == "align_corners") {
    // Runtimes align corners at the rounded size. A crop that ends early gives the scale's spacing.
    if (antialias) return "";
    Dims gaps;
    Dims extents;
    for (size_t i = 0; i < axes.size(); ++i) {
      gaps.push_back((sizes[i] - 1) * denominators[i]);
      extents.push_back(MaxDim((old_sizes[i] * numerators[i]) - denominators[i], 1));
    }
    const Name box =
        out.Add("Div", {real(Joined(Dims(axes.size()), gaps)), real(Joined(extents, extents))});
    attributes["coordinate_transformation_mode"] = std::string("tf_crop_and_resize");
    return out.Add("Resize", {site.in[0], box, "", out.Vector(sizes)}, attributes);
  }
  if (const std::optional<Dims> bounds =
          BoundsInProportion(old_sizes, site.Get<Dims>("sizes"), numerators, denominators)) {
    attributes["keep_aspect_ratio_policy"] = std::string("not_larger");
    return out.Add("Resize", {site.in[0], "", "", out.Vector(*bounds)}, attributes);
  }
  return out.Add("Resize", {site.in[0], "", out.Add("Div", {real(numerators), real(denominators)})},
                 attributes);
}

// Resizing the identity matrix gives each axis's weights, to be applied the other way round.
Name ResizeAdjoint(const Site& site) {
  const Dims& axes = site.Get<Dims>("axes");
  if (HasFixedSizes(site) || !AllConstant(axes)) return "";
  return site.Rewrite([&](const Variables& in) {
    SDVariable x = in[0];
    for (size_t i = 0; i < axes.size(); ++i) {
      Attributes one = site.attributes();
      for (const char* list : {"numerators", "denominators"})
        one[list] = Dims{site.Get<Dims>(list)[i]};
      one["axes"] = Dims{0};
      one["sizes"] = Dims{x.dim(axes[i].value())};
      const SDVariable identity = Eye(x.ir(), site.Get<Dims>("sizes")[i], {.dtype = x.dtype()});
      const SDVariable weights = Apply(ops::kResize, {identity}, one);
      x = SwapAxes(MatMul(SwapAxes(x, axes[i].value(), -1), weights), axes[i].value(), -1);
    }
    return x;
  });
}

}  // namespace

Emitters LayerEmitters() {
  return {
      {ops::kConv1d, Convolution},
      {ops::kConv2d, Convolution},
      {ops::kConv3d, Convolution},
      {ops::kConvolution, Convolution},
      {ops::kConvolutionInputGrad, InputGradient},
      {ops::kConvolutionWeightGrad, WeightGradient},
      {ops::kUnfold, Unfolded},
      {ops::kFold, Folded},
      {ops::kAveragePool, Pool("AveragePool")},
      {ops::kMaxPool, Pool("MaxPool")},
      {ops::kBatchNorm, BatchNorm},
      {ops::kLayerNorm, LayerNorm},
      {ops::kLogSoftmax, Same("LogSoftmax", {{"axis", "axis"}})},
      {ops::kSoftmax, Same("Softmax", {{"axis", "axis"}})},
      {ops::kResize, Resized},
      {ops::kResizeAdjoint, ResizeAdjoint},
  };
}

}  // namespace cotangent::onnx
