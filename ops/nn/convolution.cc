// A convolution and its two adjoints are the three partial derivatives of one trilinear form,
// sum(conv(x, w) * y). So the gradient of each is made of the other two, to any order.

#include "cotangent/ops/nn/convolution.h"

#include <array>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/nn/layer_rules.h"
#include "cotangent/ops/nn/spatial/spatial_rules.h"
#include "cotangent/ops/rules/transform_rules.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/ops/rules/window_rules.h"

namespace cotangent {
namespace {

const auto& kConvAttributes =
    *new std::vector<AttributeSpec>(Window::Specs({{"groups", AttributeType::kInt}}));

int64_t Groups(const NodeView& op) {
  RequireAtLeast({op.Get<int64_t>("groups")}, 1, "the number of groups");
  return op.Get<int64_t>("groups");
}

// The three ops, with the geometry of `op`.
SDVariable Forward(const NodeView& op, const SDVariable& x, const SDVariable& w);
SDVariable InputAdjoint(const NodeView& op, const SDVariable& y, const SDVariable& w,
                        const SDVariable& like_x);
SDVariable WeightAdjoint(const NodeView& op, const SDVariable& x, const SDVariable& y);

const OpDescriptor& kConvolution = RegisterOp({
    .name = "convolution",
    .summary = "Cross-correlates x with filters, over one to three spatial axes.",
    .operands = {2},
    .attributes = kConvAttributes,
    .infer = [](const NodeView& op) -> Types {
      const SDVariable x = op.input(0);
      const SDVariable w = op.input(1);
      const Window window = Window::Of(op);
      RequireFloats({x, w});
      const Dims positions = window.Positions(SpatialShape(x));
      RequireShape(w, Channeled(w.dim(0), w.dim(1), window.size), "for that window, the weights");
      RequireDivisible(w, 0, Groups(op), "groups");
      if (!MayBeEqual(w.dim(1) * Groups(op), x.dim(1))) {
        Fail(ErrorCode::kShapeMismatch, "the channels differ: ", x, ", ", w, ", in ", Groups(op),
             " group(s).\nThe axes are [batch, channels, ...] and [filters, channels / groups, "
             "...].");
      }
      return {{x.dtype(), Channeled(x.dim(0), w.dim(0), positions)}};
    },
    .gradient = PerInput([](const Backward& op, int i) {
      return i == 0 ? InputAdjoint(op, op.cotangent(), op.input(1), op.input(0))
                    : WeightAdjoint(op, op.input(0), op.cotangent());
    }),
    .tangent = MultilinearTangent,
    .batch = BatchIntoFirstAxis,
    .multiplies = true,
});

const OpDescriptor& kInputAdjoint = RegisterOp({
    .name = "convolution_input_grad",
    .summary = "The adjoint of a convolution in its input: a transposed convolution.",
    .operands = {2},
    .attributes = Window::Specs({{"groups", AttributeType::kInt}, {"size", AttributeType::kDims}}),
    .infer = [](const NodeView& op) -> Types {
      const SDVariable y = op.input(0);
      const SDVariable w = op.input(1);
      const Window window = Window::Of(op);
      const Dims& size = op.Get<Dims>("size");
      RequireFloats({y, w});
      const Dims positions = window.Positions(size);
      SpatialShape(w);
      RequireShape(w, Channeled(w.dim(0), w.dim(1), window.size), "for that window, the weights");
      RequireShape(y, Channeled(y.dim(0), w.dim(0), positions), "the convolution's result");
      RequireDivisible(w, 0, Groups(op), "groups");
      return {{y.dtype(), Channeled(y.dim(0), w.dim(1) * Groups(op), size)}};
    },
    .gradient = PerInput([](const Backward& op, int i) {
      return i == 0 ? Forward(op, op.cotangent(), op.input(1))
                    : WeightAdjoint(op, op.cotangent(), op.input(0));
    }),
    .tangent = MultilinearTangent,
    .batch = BatchIntoFirstAxis,
    .multiplies = true,
});

// For each example and group, the product of y [filters, batch * positions] with the taps of x.
Variables WeightAdjointOfEach(const BatchedNode& op) {
  const Dim batch = op.input(0).dim(0);
  const Dim positions = Product(SpatialShape(op.input(1)));
  const auto as_matrices = [&](const SDVariable& x, const Dim& examples, const Dim& rows) {
    const SDVariable grouped = Reshape(x, {examples, batch, Groups(op), rows, positions});
    return Reshape(Transpose(grouped, {0, 2, 3, 1, 4}),
                   {examples, Groups(op), rows, batch * positions});
  };
  const Dims& shape = op.output().shape();
  const Dim images = op.is_batched(0) ? op.size() : 1;
  const SDVariable x =
      Reshape(op.Current(0), Joined({images * batch}, Part(op.input(0).shape(), 1)));
  const SDVariable taps =
      as_matrices(Unfold(x, Window::Of(op), 0), images, Product(Part(shape, 1)));
  const SDVariable y = as_matrices(op.Batched(1), op.size(), shape[0] / Groups(op));
  return {Reshape(MatMul(y, SwapAxes(taps, -1, -2)), Joined({op.size()}, shape))};
}

const OpDescriptor& kWeightAdjoint = RegisterOp({
    .name = "convolution_weight_grad",
    .summary = "The adjoint of a convolution in its weights.",
    .operands = {2},
    .attributes = kConvAttributes,
    .infer = [](const NodeView& op) -> Types {
      const SDVariable x = op.input(0);
      const SDVariable y = op.input(1);
      const Window window = Window::Of(op);
      RequireFloats({x, y});
      const Dims positions = window.Positions(SpatialShape(x));
      RequireShape(y, Channeled(x.dim(0), y.dim(1), positions), "the convolution's result");
      for (const SDVariable& side : {x, y}) RequireDivisible(side, 1, Groups(op), "groups");
      return {{x.dtype(), Channeled(y.dim(1), x.dim(1) / Groups(op), window.size)}};
    },
    .gradient = PerInput([](const Backward& op, int i) {
      return i == 0 ? InputAdjoint(op, op.input(1), op.cotangent(), op.input(0))
                    : Forward(op, op.input(0), op.cotangent());
    }),
    .tangent = MultilinearTangent,
    .batch = WeightAdjointOfEach,
    .multiplies = true,
});

Attributes Geometry(const NodeView& op, Attributes more = {}) {
  more.emplace("groups", Groups(op));
  return Window::Of(op).ToAttributes(std::move(more));
}

SDVariable Forward(const NodeView& op, const SDVariable& x, const SDVariable& w) {
  return Apply(kConvolution, {x, w}, Geometry(op));
}

SDVariable InputAdjoint(const NodeView& op, const SDVariable& y, const SDVariable& w,
                        const SDVariable& like_x) {
  return Apply(kInputAdjoint, {y, w}, Geometry(op, {{"size", SpatialShape(like_x)}}));
}

SDVariable WeightAdjoint(const NodeView& op, const SDVariable& x, const SDVariable& y) {
  return Apply(kWeightAdjoint, {x, y}, Geometry(op));
}

const OpDescriptor& ConvOp(int rank) {
  return RegisterOp({
      .name = Text("conv", rank, "d"),
      .summary = Text("A convolution over ", rank, " spatial axes, with an optional bias."),
      .operands = {2, 3},
      .attributes = kConvAttributes,
      .decompose = [rank](const NodeView& op, const Variables& in) -> Variables {
        RequireFloats(in);
        RequireRank(in[0], rank + 2, rank + 2, Text("[batch, channels, ", rank, " spatial axes]"));
        return {WithOptionalBias(Forward(op, in[0], in[1]), in)};
      },
      .multiplies = true,
  });
}

const std::array kConvOps = {&ConvOp(1), &ConvOp(2), &ConvOp(3)};

SDVariable Conv(int rank, std::initializer_list<Input> inputs, const ConvOptions& options) {
  const OpDescriptor& op = *kConvOps[rank - 1];
  const Input& x = inputs.begin()[0];
  BeforeNode(op, x.location(), [&] {
    const std::string axes = Text(rank, " spatial axes");
    RequireRank(x, rank + 2, rank + 2,
                options.channels_last ? "[batch, " + axes + ", channels]"
                                      : "[batch, channels, " + axes + "]");
  });
  return Convolve(op, inputs, options, [&](const Window& window) {
    return window.ToAttributes({{"groups", options.groups}});
  });
}

}  // namespace

SDVariable Conv1d(const Input& x, const Input& weights, const ConvOptions& options) {
  return Conv(1, {x, weights}, options);
}

SDVariable Conv1d(const Input& x, const Input& weights, const Input& bias,
                  const ConvOptions& options) {
  return Conv(1, {x, weights, bias}, options);
}

SDVariable Conv2d(const Input& x, const Input& weights, const ConvOptions& options) {
  return Conv(2, {x, weights}, options);
}

SDVariable Conv2d(const Input& x, const Input& weights, const Input& bias,
                  const ConvOptions& options) {
  return Conv(2, {x, weights, bias}, options);
}

SDVariable Conv3d(const Input& x, const Input& weights, const ConvOptions& options) {
  return Conv(3, {x, weights}, options);
}

SDVariable Conv3d(const Input& x, const Input& weights, const Input& bias,
                  const ConvOptions& options) {
  return Conv(3, {x, weights, bias}, options);
}

}  // namespace cotangent
