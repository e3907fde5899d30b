#include "cotangent/ops/nn/pooling.h"

#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/nn/spatial/spatial_rules.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/ops/rules/window_rules.h"

namespace cotangent {
namespace {

constexpr int kTapAxis = 2;

Types PooledType(const NodeView& op) {
  const SDVariable x = op.input();
  RequireFloats({x});
  const Dims positions = Window::Of(op).Positions(SpatialShape(x));
  return {{x.dtype(), Channeled(x.dim(0), x.dim(1), positions)}};
}

const OpDescriptor& kMaxPool = FusedOp({
    .name = "max_pool",
    .summary = "The greatest tap of each position of a window.",
    .attributes = Window::Specs(),
    .infer = PooledType,
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      const Window window = Window::Of(op);
      const SDVariable taps = Unfold(x[0], window, -kInfinity);
      Dims column(window.rank() + 1, 1);
      column[0] = taps.dim(kTapAxis);
      const SDVariable tap = Reshape(Arange(op.ir(), column[0], DataType::kInt64), column);
      const SDVariable wins = Equal(tap, ArgMax(taps, kTapAxis, {.keep_dims = true}));
      return {Sum(Select(wins, taps, 0), kTapAxis)};
    },
});

const OpDescriptor& kAveragePool = FusedOp({
    .name = "average_pool",
    .summary = "The mean of the taps that lie inside x, for each position of a window.",
    .attributes = Window::Specs(),
    .infer = PooledType,
    .decompose = [](const NodeView& op, const Variables& inputs) -> Variables {
      const auto total = [&](const SDVariable& x) {
        return Sum(Unfold(x, Window::Of(op), 0), kTapAxis);
      };
      return {InWideFloat(inputs[0], [&](const SDVariable& x) {
        const SDVariable inside = Full(op.ir(), {x.dtype(), Channeled(1, 1, SpatialShape(x))}, 1);
        return total(x) / Maximum(total(inside), 1);
      })};
    },
});

const OpDescriptor& kPNormPool = RegisterOp({
    .name = "p_norm_pool",
    .summary = "The p-norm of the taps of each position of a window.",
    .attributes = Window::Specs({{"p", AttributeType::kFloat}}),
    .decompose = OverFloats([](const NodeView& op, const Variables& x) {
      return PooledNorm(op, Unfold(x[0], Window::Of(op), 0), kTapAxis);
    }),
});

// The elements of a plane count down to 1, and the padding reads 0. So of the taps that tie, the
// first has the greatest count, and the padding never wins.
const OpDescriptor& kMaxPoolIndices = RegisterOp({
    .name = "max_pool_indices",
    .summary = "Where the first greatest tap of each position of a window lies in its plane.",
    .attributes = Window::Specs(),
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      RequireFloats(x);
      const Window window = Window::Of(op);
      const Dims plane = SpatialShape(x[0]);
      const Dim size = Product(plane);
      const SDVariable taps = Unfold(x[0], window, -kInfinity);
      const SDVariable ties =
          Or(IsNan(taps), Equal(taps, Max(taps, kTapAxis, {.keep_dims = true})));
      const SDVariable countdown =
          Reshape(size - Arange(op.ir(), size, DataType::kInt64), Channeled(1, 1, plane));
      const SDVariable first = Max(Select(ties, Unfold(countdown, window, 0), 0), kTapAxis);
      return {Select(first > 0, size - first, -1)};
    },
    .differentiable = false,
});

const OpDescriptor& kMorphologicalDilation = RegisterOp({
    .name = "morphological_dilation",
    .summary = "The greatest sum of a tap and its weight, for each position of a window.",
    .operands = {2},
    .attributes = Window::Specs(),
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      const Window window = Window::Of(op);
      const Dims positions = window.Positions(SpatialShape(in[0]));
      const Dim batch = in[0].dim(0);
      const Dim channels = in[0].dim(1);
      const Dim count = Product(window.size);
      RequireShape(op.input(1), Joined({channels}, window.size), "for that window, the weights");
      const SDVariable taps =
          Reshape(Unfold(in[0], window, -kInfinity), {batch, channels, count, Product(positions)});
      const SDVariable sums = taps + Reshape(in[1], {channels, count, 1});
      // This is `Max`, but with pooling's rule for ties.
      return Reshape(MaxPool(sums, {count, 1}), Channeled(batch, channels, positions));
    }),
});

Window PoolWindow(const OpDescriptor& op, const Input& x, const Dims& size,
                  const PoolOptions& options) {
  return BeforeNode(op, x.location(), [&] {
    const Dims& strides = options.strides.empty() ? size : options.strides;
    return Window::For(SpatialShape(x), size,
                       {strides, options.dilations, options.pads, options.padding});
  });
}

// How much padding ceil mode adds after each axis.
Dims Overhang(const Window& window, const Dims& input, const PoolOptions& options) {
  Dims overhang(window.rank());
  for (int axis = 0; options.ceil_mode && axis < window.rank(); ++axis) {
    const Dim& stride = window.strides[axis];
    const Dim end = window.before[axis] + input[axis];
    const Dim slack = end + window.after[axis] - window.Reach(axis);
    const Dim last_start = MinDim((slack + stride - 1) / stride, (end - 1) / stride) * stride;
    overhang[axis] = MaxDim(last_start - slack, 0);
  }
  return overhang;
}

SDVariable Pool(const OpDescriptor& op, const Input& x, const Dims& size,
                const PoolOptions& options, Attributes more = {}) {
  return InChannelsFirst(op, x, options.channels_last, [&](Input image) {
    Window window = PoolWindow(op, image, size, options);
    const Dims overhang = Overhang(window, SpatialShape(image), options);
    if (options.count_padding && &op == &kAveragePool) {
      image = {Pad(image, Channeled(0, 0, window.before), Channeled(0, 0, window.after)),
               x.location()};
      window.before = window.after = Dims(window.rank());
    }
    for (int axis = 0; axis < window.rank(); ++axis) {
      window.after[axis] = window.after[axis] + overhang[axis];
    }
    return Apply(op, {image}, window.ToAttributes(std::move(more)));
  });
}

}  // namespace

SDVariable MaxPool(const Input& x, const Dims& window, const PoolOptions& options) {
  return Pool(kMaxPool, x, window, options);
}

SDVariable AveragePool(const Input& x, const Dims& window, const PoolOptions& options) {
  return Pool(kAveragePool, x, window, options);
}

SDVariable PNormPool(const Input& x, const Dims& window, double p, const PoolOptions& options) {
  return Pool(kPNormPool, x, window, options, {{"p", p}});
}

MaxPoolResult MaxPoolWithIndices(const Input& x, const Dims& window, const PoolOptions& options) {
  const Ir::Transaction transaction(x.ir());
  return {MaxPool(x, window, options), Pool(kMaxPoolIndices, x, window, options)};
}

SDVariable MorphologicalDilation(const Input& x, const Input& weights,
                                 const WindowOptions& options) {
  const OpDescriptor& op = kMorphologicalDilation;
  return InChannelsFirst(op, x, options.channels_last, [&](const Input& image) {
    const int rank = image.rank() - 1;
    const Dims plane = BeforeNode(op, x.location(), [&] {
      const Dims spatial = SpatialShape(image);
      RequireRank(weights, rank, rank, "of the channels and of the window");
      return spatial;
    });
    SDVariable by_channel = weights;
    if (options.channels_last)
      by_channel = Transpose(weights, InverseOrder(OrderWithLast({0}, rank)));
    const Window window = BeforeNode(
        op, x.location(), [&] { return Window::For(plane, Part(by_channel.shape(), 1), options); });
    return Apply(op, {image, by_channel}, window.ToAttributes());
  });
}

}  // namespace cotangent
