#include "cotangent/ops/nn/normalization.h"

#include <algorithm>
#include <array>

#include "cotangent/core/lists.h"
#include "cotangent/graph/graph.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/nn/pooling.h"
#include "cotangent/ops/nn/spatial/spatial_rules.h"
#include "cotangent/ops/random/dropout.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/reduction_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

const auto& kEpsilon = *new AttributeSpec{"epsilon", AttributeType::kFloat};
constexpr std::string_view kPerChannel = "with one entry for each channel, this input";

double Epsilon(const NodeView& op) { return NonNegativeAttribute(op, "epsilon"); }

SDVariable OverRootMeanSquare(const NodeView& op, const SDVariable& x, const Dims& axes) {
  return x * Rsqrt(Mean(Square(x), axes, {.keep_dims = true}) + Epsilon(op));
}

SDVariable Standardized(const NodeView& op, const SDVariable& x, const Dims& axes) {
  return OverRootMeanSquare(op, Centred(x, axes), axes);
}

// The last axes of x, which the inputs after it must have.
Dims FeatureAxes(const NodeView& op) {
  const SDVariable x = op.input();
  const int count = std::max(op.input(1).rank(), 1);
  RequireRank(x, count, Arity::kAny, "of the scale, last");
  for (int i = 1; i < op.input_count(); ++i) {
    RequireShape(op.input(i), Part(x.shape(), x.rank() - count), i == 1 ? "the scale" : "the bias");
  }
  return Part(Axes().For(x.rank()), x.rank() - count);
}

const OpDescriptor& kLayerNorm = FusedOp({
    .name = "layer_norm",
    .summary = "Standardises the last axes of each example, then scales and shifts.",
    .operands = {3},
    .attributes = {kEpsilon},
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      return Standardized(op, in[0], FeatureAxes(op)) * in[1] + in[2];
    }),
});

const OpDescriptor& kRmsNorm = FusedOp({
    .name = "rms_norm",
    .summary = "Divides the last axes of each example by their root mean square, then scales.",
    .operands = {2},
    .attributes = {kEpsilon},
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      return OverRootMeanSquare(op, in[0], FeatureAxes(op)) * in[1];
    }),
});

// The inputs after x, shaped to broadcast along all but its channels.
Variables PerChannel(const Variables& in, const Shape& axes = {1}) {
  if (axes == Shape{1}) RequireRank(in[0], 2, Arity::kAny, "[batch, channels, ...]");
  Variables shaped;
  for (const SDVariable& parameter : std::span(in).subspan(1)) {
    shaped.push_back(AlongAxesOf(in[0], axes, parameter, kPerChannel));
  }
  return shaped;
}

const OpDescriptor& kBatchNorm = RegisterOp({
    .name = "batch_norm",
    .summary = "Standardises each channel by given statistics, then scales and shifts.",
    .operands = {5},
    .attributes = {kEpsilon, {"axes", AttributeType::kDims, Dims{1}}},
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      const Variables v = PerChannel(in, op.Ints("axes"));  // Scale, bias, mean, variance.
      return (in[0] - v[2]) * (v[0] * Rsqrt(v[3] + Epsilon(op))) + v[1];
    }),
});

Variables NormalizeByBatch(const NodeView& op, const Variables& narrow) {
  RequireFloats(narrow);
  return InWideFloat(narrow, [&](const Variables& in) -> Variables {
    const Variables v = PerChannel(in);
    Dims axes = Axes().For(in[0].rank());
    axes.erase(axes.begin() + 1);
    const SDVariable pivot = Pivot(in[0], axes);
    return {Standardized(op, in[0], axes) * v[0] + v[1],
            Squeeze(pivot, axes) + Mean(in[0] - pivot, axes),
            Variance(in[0], axes, {.correction = 0})};
  });
}

const OpDescriptor& kBatchNormTraining = FusedOp(
    {
        .name = "batch_norm_training",
        .summary = "Standardises each channel by the batch's statistics, and gives those too.",
        .operands = {3},
        .attributes = {kEpsilon},
        .decompose = NormalizeByBatch,
    },
    /*outputs=*/3, /*saved=*/2);

// For each example and channel, the mean of its group. Only the channels' means are regrouped, so
// the passes over x suit any memory order.
SDVariable GroupMeans(const SDVariable& x, int64_t groups) {
  const SDVariable channels =
      x.rank() == 2 ? x : Mean(x, Part(Axes().For(x.rank()), 2), {.keep_dims = true});
  const SDVariable grouped = Reshape(channels, {x.dim(0), groups, x.dim(1) / groups});
  return Reshape(BroadcastTo(Mean(grouped, 2, {.keep_dims = true}), grouped.shape()),
                 channels.shape());
}

// Likewise, the pivot of its group.
SDVariable GroupPivots(const SDVariable& x, int64_t groups) {
  const SDVariable channels = Pivot(x, Part(Axes().For(x.rank()), 2));
  const SDVariable grouped = Reshape(channels, {x.dim(0), groups, x.dim(1) / groups});
  return Reshape(BroadcastTo(Pivot(grouped, {2}), grouped.shape()), channels.shape());
}

const OpDescriptor& kGroupNorm = FusedOp({
    .name = "group_norm",
    .summary = "Standardises each group of channels of each example, then scales and shifts.",
    .operands = {3},
    .attributes = {kEpsilon, {"groups", AttributeType::kInt}},
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      const Variables v = PerChannel(in);
      const int64_t groups = op.Get<int64_t>("groups");
      RequireAtLeast({groups}, 1, "the number of groups");
      RequireDivisible(op.input(), 1, groups, "groups");
      const SDVariable shifted = in[0] - GroupPivots(in[0], groups);
      const SDVariable centred = shifted - GroupMeans(shifted, groups);
      return centred * (Rsqrt(GroupMeans(Square(centred), groups) + Epsilon(op)) * v[0]) + v[1];
    }),
});

const OpDescriptor& kInstanceNorm = FusedOp({
    .name = "instance_norm",
    .summary = "Standardises each channel of each example, then scales and shifts.",
    .operands = {3},
    .attributes = {kEpsilon},
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      const Variables v = PerChannel(in);
      return Standardized(op, in[0], Part(Axes().For(in[0].rank()), 2)) * v[0] + v[1];
    }),
});

// The mean of the squares is a pooling in which the channels and the positions trade places.
const OpDescriptor& kLocalResponseNorm = RegisterOp({
    .name = "local_response_norm",
    .summary = "Divides x by a power of the mean square of the channels around it.",
    .attributes = {{"size", AttributeType::kInt},
                   {"alpha", AttributeType::kFloat},
                   {"beta", AttributeType::kFloat},
                   {"bias", AttributeType::kFloat}},
    .decompose = OverFloats([](const NodeView& op, const Variables& x) {
      RequireRank(op.input(), 2, Arity::kAny, "[batch, channels, ...]");
      const Dims& shape = x[0].shape();
      const int64_t size = op.Get<int64_t>("size");
      RequireAtLeast({size}, 1, "the size");
      const SDVariable squares =
          Reshape(Square(x[0]), {shape[0], shape[1], Product(Part(shape, 2))});
      const SDVariable means = AveragePool(WithoutEmptyAxes(squares, {1}, 0), {size},
                                           {.strides = {1},
                                            .pads = {(size - 1) / 2, size / 2},
                                            .count_padding = true,
                                            .channels_last = true});
      const SDVariable mean = Reshape(Slice(means, 1, {.stop = shape[1]}), shape);
      const SDVariable base = FiniteAttribute(op, "bias") + FiniteAttribute(op, "alpha") * mean;
      return x[0] * Pow(base, -FiniteAttribute(op, "beta"));
    }),
});

// Calls `layer` on x with `axes` moved to the end, and moves them back in its result.
SDVariable WithAxesLast(const OpDescriptor& op, const Input& x, const Input& scale,
                        const Shape& axes, const std::function<SDVariable(const Input&)>& layer) {
  const Ir::Transaction transaction(x.ir());
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  if (axes.empty()) return layer(x);
  const Dims order = BeforeNode(op, x.location(), [&] {
    Dims features;
    for (const int64_t axis : axes) features.push_back(x.dim(axis));
    RequireShape(scale, features, "the scale");
    return OrderWithLast(axes, x.rank());
  });
  return Transpose(layer({Transpose(x, order), x.location()}), InverseOrder(order));
}

// The op takes its channels on axis 1, so other axes are gathered there.
Variables ApplyBatchNorm(const Input& x, const Input& scale, const Input& bias,
                         const BatchNormTrainingOptions& options) {
  const OpDescriptor& op = kBatchNormTraining;
  const Attributes attributes = {{"epsilon", options.epsilon}};
  if (options.axes.empty()) return ApplyAll(op, std::array{x, scale, bias}, attributes);
  Variables out;
  const SDVariable output = WithAxesLast(op, x, scale, options.axes, [&](const Input& moved) {
    BeforeNode(op, x.location(), [&] { RequireShape(bias, scale.shape(), "the bias"); });
    const SDVariable rows = Flatten(moved, -scale.rank());
    const Dims channels = {rows.dim(1)};
    out = ApplyAll(op, AsInputs({rows, Reshape(scale, channels), Reshape(bias, channels)}),
                   attributes);
    return Reshape(out[0], moved.shape());
  });
  return {output, Reshape(out[1], scale.shape()), Reshape(out[2], scale.shape())};
}

}  // namespace

SDVariable LayerNorm(const Input& x, const Input& scale, const Input& bias,
                     const NormalizationOptions& options) {
  return WithAxesLast(kLayerNorm, x, scale, options.axes, [&](const Input& moved) {
    return Apply(kLayerNorm, {moved, scale, bias}, {{"epsilon", options.epsilon}});
  });
}

SDVariable LayerNorm(const Input& x, const Input& scale, const NormalizationOptions& options) {
  const Ir::Transaction transaction(scale.ir());
  const Ir::ScopedOrigin origin(scale.ir(), x.location());
  return LayerNorm(x, scale, ZerosLike(scale), options);
}

SDVariable RmsNorm(const Input& x, const Input& scale, const NormalizationOptions& options) {
  return WithAxesLast(kRmsNorm, x, scale, options.axes, [&](const Input& moved) {
    return Apply(kRmsNorm, {moved, scale}, {{"epsilon", options.epsilon}});
  });
}

SDVariable BatchNorm(const Input& x, const Input& scale, const Input& bias, const Input& mean,
                     const Input& variance, const NormalizationOptions& options) {
  const Dims axes = options.axes.empty() ? Dims{1} : ToDims(options.axes);
  return Apply(kBatchNorm, {x, scale, bias, mean, variance},
               {{"epsilon", options.epsilon}, {"axes", axes}});
}

BatchNormResult BatchNormTraining(const Input& x, const Input& scale, const Input& bias,
                                  const BatchNormTrainingOptions& options) {
  const Ir::Transaction transaction(x.ir());
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  const Variables out = ApplyBatchNorm(x, scale, bias, options);
  const Dim count = Product(x.shape()) / Product(out[1].shape());
  const auto track = [&](const SDVariable& running, const SDVariable& observed) {
    BeforeNode(kBatchNormTraining, x.location(), [&] {
      // A layer that is applied again moves its statistics on from where the last use left them.
      Ir& ir = x.ir();
      const SDVariable from = ir.Handle(ir.record().PendingValue(ir.RootIdOf(running)));
      // An empty batch has NaN for its statistics, and must leave these as they are.
      const SDVariable to = from + ChainMul(MinDim(count, 1), options.momentum * (observed - from));
      if (from.Is(running)) {
        Graph(ir.shared_from_this()).UpdateOnStep(running, to);
      } else {
        ir.record().state_updates.push_back({running.id(), EnsureShape(to, running.shape()).id()});
      }
    });
  };
  if (options.running_mean.valid()) track(options.running_mean, out[1]);
  if (options.running_variance.valid()) {
    track(options.running_variance, InWideFloat(out[2], [&](const SDVariable& variance) {
            return variance * count / MaxDim(count - 1, 1);
          }));
  }
  return {out[0], out[1], out[2]};
}

SDVariable BatchNormLayer(const Input& x, const Input& scale, const Input& bias,
                          const Input& running_mean, const Input& running_variance,
                          const BatchNormLayerOptions& options) {
  const Ir::Transaction transaction(x.ir());
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  const auto& [epsilon, momentum, axes] = options;
  const SDVariable inferred =
      BatchNorm(x, scale, bias, running_mean, running_variance, {epsilon, axes});
  const BatchNormResult trained =
      BatchNormTraining(x, scale, bias, {epsilon, running_mean, running_variance, momentum, axes});
  Graph graph(x.ir().shared_from_this());
  return Select(IsTraining(graph), trained.output, inferred);
}

SDVariable GroupNorm(const Input& x, const Input& scale, const Input& bias, int64_t groups,
                     GroupNormOptions options) {
  return InChannelsFirst(kGroupNorm, x, options.channels_last, [&](const Input& image) {
    return Apply(kGroupNorm, {image, scale, bias},
                 {{"epsilon", options.epsilon}, {"groups", groups}});
  });
}

SDVariable InstanceNorm(const Input& x, const Input& scale, const Input& bias,
                        GroupNormOptions options) {
  return InChannelsFirst(kInstanceNorm, x, options.channels_last, [&](const Input& image) {
    return Apply(kInstanceNorm, {image, scale, bias}, {{"epsilon", options.epsilon}});
  });
}

SDVariable LocalResponseNorm(const Input& x, int64_t size, LocalResponseNormOptions options) {
  return InChannelsFirst(kLocalResponseNorm, x, options.channels_last, [&](const Input& image) {
    return Apply(
        kLocalResponseNorm, {image},
        {{"size", size}, {"alpha", options.alpha}, {"beta", options.beta}, {"bias", options.bias}});
  });
}

}  // namespace cotangent
