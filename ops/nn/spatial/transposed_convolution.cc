#include <utility>

#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/convolution.h"
#include "cotangent/ops/nn/spatial/spatial_rules.h"

namespace cotangent {
namespace {

Variables TransposeConvolution(const NodeView& op, const Variables& in) {
  RequireFloats(in);
  const Window window = Window::Of(op);
  const Dims given = SpatialShape(in[0]);
  const Dims& output_padding = op.Get<Dims>("output_padding");
  RequireAtLeast(output_padding, 0, "the output padding");
  if (std::ssize(given) != window.rank() || given.size() != output_padding.size()) {
    Fail(ErrorCode::kShapeMismatch, "the window ", Bracketed(window.size),
         " and the output padding need an entry for each spatial axis, but ", in[0], ".");
  }
  if (in[1].rank() > 0 && !MayBeEqual(in[0].dim(1), in[1].dim(0))) {
    Fail(ErrorCode::kShapeMismatch, "the channels differ: ", in[0], ", ", in[1],
         ".\nThe axes are [batch, channels, ...] and [channels, filters / groups, ...].");
  }

  // Output padding of a whole stride makes room for another position, which holds zeros.
  Dims size;
  Dims zeros;
  for (int axis = 0; axis < window.rank(); ++axis) {
    size.push_back((given[axis] - 1) * window.strides[axis] + window.Reach(axis) -
                   window.before[axis] - window.after[axis] + output_padding[axis]);
    zeros.push_back(output_padding[axis] / window.strides[axis]);
  }
  RequireAtLeast(size, 0, "with the pads taken off, the sizes of the result");
  const SDVariable x =
      zeros == Dims(window.rank()) ? in[0] : Pad(in[0], Dims(in[0].rank()), Channeled(0, 0, zeros));
  const Attributes attributes = {{"groups", op.Get<int64_t>("groups")}, {"size", size}};
  return {WithOptionalBias(
      Apply(ops::kConvolutionInputGrad, {x, in[1]}, window.ToAttributes(attributes)), in)};
}

const OpDescriptor& kConvTranspose = RegisterOp({
    .name = "conv_transpose",
    .summary = "The adjoint of a convolution in its input, with an optional bias.",
    .operands = {2, 3},
    .attributes =
        Window::Specs({{"groups", AttributeType::kInt}, {"output_padding", AttributeType::kDims}}),
    .decompose = TransposeConvolution,
    .multiplies = true,
});

// Same and causal pads are those of the convolution from n * stride elements to n, for any n.
Attributes Geometry(Window window, const ConvTransposeOptions& options) {
  Dims extra = ForEachAxis(options.output_padding, window.rank(), 0, "the output paddings");
  RequireAtLeast(extra, 0, "the output padding");
  if (options.padding != Padding::kExplicit) {
    window = Window::For(window.strides, window.size,
                         {window.strides, window.dilations, {}, options.padding});
    for (int axis = 0; axis < window.rank(); ++axis) {
      const Dim reached = window.Reach(axis) - window.before[axis] - window.after[axis];
      extra[axis] = extra[axis] + window.strides[axis] - reached;
    }
  }
  return window.ToAttributes({{"groups", options.groups}, {"output_padding", extra}});
}

SDVariable Transposed(std::vector<Input> inputs, const ConvTransposeOptions& options) {
  const ConvOptions forward = {options.strides,      options.dilations, options.pads,
                               options.padding,      options.groups,    options.channels_last,
                               options.weight_layout};
  return Convolve(kConvTranspose, std::move(inputs), forward,
                  [&](const Window& window) { return Geometry(window, options); });
}

}  // namespace

SDVariable ConvTranspose(const Input& x, const Input& weights,
                         const ConvTransposeOptions& options) {
  return Transposed({x, weights}, options);
}

SDVariable ConvTranspose(const Input& x, const Input& weights, const Input& bias,
                         const ConvTransposeOptions& options) {
  return Transposed({x, weights, bias}, options);
}

}  // namespace cotangent
