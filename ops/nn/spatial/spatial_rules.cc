#include "cotangent/ops/nn/spatial/spatial_rules.h"

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/reductions/reductions.h"

namespace cotangent {
namespace {

// The weights as [filters, channels, window...].
SDVariable WithWindowLast(const SDVariable& weights, WeightLayout layout) {
  if (layout == WeightLayout::kWindowLast) return weights;
  const int rank = weights.rank();
  if (layout == WeightLayout::kWindowInside) {
    return Transpose(weights, InverseOrder(OrderWithLast({1}, rank)));
  }
  return Transpose(weights, Channeled(rank - 1, rank - 2, Axes().For(rank - 2)));
}

}  // namespace

Input ChannelsFirst(const OpDescriptor& op, const Input& x, bool channels_last) {
  if (!channels_last) return x;
  BeforeNode(op, x.location(), [&] { RequireRank(x, 2, Arity::kAny, "[batch, ..., channels]"); });
  return {Transpose(x, InverseOrder(OrderWithLast({1}, x.rank()))), x.location()};
}

SDVariable ChannelsLast(const SDVariable& x) { return Transpose(x, OrderWithLast({1}, x.rank())); }

SDVariable InChannelsFirst(const OpDescriptor& op, const Input& x, bool channels_last,
                           const std::function<SDVariable(const Input&)>& layer) {
  const Ir::Transaction transaction(x.ir());
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  const SDVariable y = layer(ChannelsFirst(op, x, channels_last));
  return channels_last ? ChannelsLast(y) : y;
}

SDVariable Convolve(const OpDescriptor& op, std::vector<Input> inputs, const ConvOptions& options,
                    const std::function<Attributes(const Window&)>& attributes) {
  const Input x = inputs[0];
  return InChannelsFirst(op, x, options.channels_last, [&](const Input& image) {
    const Attributes settled = BeforeNode(op, x.location(), [&] {
      const Dims spatial = SpatialShape(image);
      RequireRank(inputs[1], x.rank(), x.rank(),
                  Text("of the filters, of the channels, and ", spatial.size(), " of the window"));
      inputs[0] = image;
      inputs[1] = WithWindowLast(inputs[1], options.weight_layout);
      return attributes(
          Window::For(spatial, SpatialShape(inputs[1]),
                      {options.strides, options.dilations, options.pads, options.padding}));
    });
    return ApplyAll(op, inputs, settled).front();
  });
}

const OpDescriptor& ConvOpFor(const SDVariable& x) {
  return FindOp(Text("conv", SpatialShape(x).size(), "d"));
}

SDVariable WithOptionalBias(const SDVariable& y, const Variables& inputs) {
  if (inputs.size() < 3) return y;
  return y + AlongAxesOf(y, {1}, inputs[2], "with one entry for each filter, the bias");
}

SDVariable PooledNorm(const NodeView& op, const SDVariable& x, int64_t axis) {
  const double p = FiniteAttribute(op, "p");
  if (p < 1) Fail(ErrorCode::kInvalidArgument, "p must be 1 or more, not ", p, ".");
  return Norm(x, axis, {.p = p});
}

}  // namespace cotangent
