// Convolution and pooling.

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/nn/convolution.h"
#include "cotangent/ops/nn/pooling.h"
#include "cotangent/ops/nn/window.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/quantized.h"

namespace cotangent::onnx {
namespace {

Padding PaddingOf(const Op& op) {
  return op.Choice<Padding>("auto_pad", {{"NOTSET", Padding::kExplicit},
                                         {"", Padding::kExplicit},
                                         {"VALID", Padding::kExplicit},
                                         {"SAME_UPPER", Padding::kSameUpper},
                                         {"SAME_LOWER", Padding::kSameLower}});
}

// The fields that the options of all windows have.
template <typename Options>
Options WindowOf(const Op& op) {
  const bool padded =
      PaddingOf(op) == Padding::kExplicit && op.Get<std::string>("auto_pad", "") != "VALID";
  return {.strides = op.Has("strides") ? op.Ints("strides") : Dims{1},
          .dilations = op.Ints("dilations"),
          .pads = padded ? op.Ints("pads") : Dims(),
          .padding = PaddingOf(op)};
}

// An attribute with an entry for each spatial axis.
Dims PerAxis(const Op& op, std::string_view name, size_t count, int64_t otherwise) {
  Dims list = op.Has(name) ? op.Ints(name) : Dims(count, otherwise);
  if (list.size() == count) return list;
  Fail(ErrorCode::kShapeMismatch, "its ", name, " must have ", count, " entries.");
}

SDVariable Deconvolve(const Op& op) {
  RequireRank(op[0], 3, 5, "[batch, channels, spatial...]");
  auto options = WindowOf<ConvTransposeOptions>(op);
  options.groups = op.Int("group");
  const size_t axes = op[0].rank() - 2;
  options.output_padding = PerAxis(op, "output_padding", axes, 0);
  if (op.Has("output_shape") || options.padding != Padding::kExplicit) {
    const Dims strides = PerAxis(op, "strides", axes, 1);
    const Dims dilations = PerAxis(op, "dilations", axes, 1);
    Dims sizes = op.Ints("output_shape");
    if (sizes.size() == axes + 2) sizes.erase(sizes.begin(), sizes.begin() + 2);
    options.pads.assign(2 * axes, 0);
    for (size_t i = 0; i < axes; ++i) {
      const auto axis = static_cast<int64_t>(i) + 2;
      const Dim size = sizes.size() == axes ? sizes[i] : op[0].dim(axis) * strides[i];
      const Dim excess = ((op[0].dim(axis) - 1) * strides[i]) + options.output_padding[i] +
                         ((op[1].dim(axis) - 1) * dilations[i]) + 1 - size;
      const Dim total = MaxDim(excess, 0);
      options.output_padding[i] = options.output_padding[i] + total - excess;
      options.pads[i] = options.padding == Padding::kSameUpper ? total / 2 : total - (total / 2);
      options.pads[axes + i] = total - options.pads[i];
    }
    options.padding = Padding::kExplicit;
  }
  return op.HasInput(2) ? ConvTranspose(op[0], op[1], op[2], options)
                        : ConvTranspose(op[0], op[1], options);
}

PoolOptions PoolOf(const Op& op) {
  auto options = WindowOf<PoolOptions>(op);
  options.ceil_mode = op.Flag("ceil_mode") && options.padding == Padding::kExplicit;
  options.count_padding = op.Flag("count_include_pad");
  return options;
}

// A position among the spatial elements in C order, as one in Fortran order.
SDVariable ColumnMajor(SDVariable position, const Dims& sizes) {
  SDVariable turned = ZerosLike(position);
  for (size_t axis = sizes.size(); axis-- > 0;) {
    turned = (turned * sizes[axis]) + Mod(position, sizes[axis]);
    position = FloorDiv(position, sizes[axis]);
  }
  return turned;
}

// ONNX's indices count through the examples and the channels too.
Variables GreatestTaps(const Op& op) {
  const SDVariable x = IsFloat(op[0].dtype()) ? op[0] : As(op[0], DataType::kFloat32);
  const Dims window = op.Ints("kernel_shape");
  if (!op.Wants(1)) return {As(MaxPool(x, window, PoolOf(op)), op[0].dtype())};
  const auto [values, indices] = MaxPoolWithIndices(x, window, PoolOf(op));
  const Dims maps = Sizes(x, 0, 2);
  const SDVariable firsts = Reshape(Arange(op.ir(), Product(maps), DataType::kInt64),
                                    Joined(maps, Dims(x.rank() - 2, 1))) *
                            Product(Sizes(x, 2));
  return {As(values, op[0].dtype()),
          firsts + (op.Flag("storage_order") ? ColumnMajor(indices, Sizes(x, 2)) : indices)};
}

SDVariable Unpooled(const Op& op) {
  Dims shape = op[0].shape();
  const size_t axes = Sizes(op[0], 2).size();
  const Dims window = PerAxis(op, "kernel_shape", axes, 1);
  const Dims strides = PerAxis(op, "strides", axes, 1);
  const Dims pads = PerAxis(op, "pads", 2 * axes, 0);
  for (size_t i = 0; i < axes; ++i) {
    shape[i + 2] = ((shape[i + 2] - 1) * strides[i]) + window[i] - pads[i] - pads[axes + i];
  }
  if (op.HasInput(2)) shape = op.DimsOf(2);
  const SDVariable zeros = Full(op.ir(), {op[0].dtype(), {Product(shape)}}, 0);
  return Reshape(Scatter(zeros, op[1], op[0]), shape);
}

SDVariable Folded(const Op& op) {
  RequireRank(op[0], 3, 3, "[batch, channels * taps, positions]");
  const Dims size = op.DimsOf(1);
  const Dims window = op.DimsOf(2);
  const auto options = WindowOf<WindowOptions>(op);
  const Dims maps = {op[0].dim(0), op[0].dim(1) / Product(window)};
  // Unfolding an image of that size shows the shape that the taps must have.
  const SDVariable taps =
      Unfold(Full(op.ir(), {op[0].dtype(), Joined(maps, size)}, 0), window, options);
  return Fold(Reshape(op[0], taps.shape()), size, window, options);
}

double OrderOf(const Op& op) { return static_cast<double>(op.Int("p")); }

}  // namespace

ConvOptions ConvOptionsOf(const Op& op) {
  auto options = WindowOf<ConvOptions>(op);
  options.groups = op.Int("group");
  return options;
}

SDVariable Convolve(const Op& op, const SDVariable& x, const SDVariable& weights,
                    const SDVariable& bias) {
  RequireRank(x, 3, 5, "[batch, channels, spatial...]");
  const ConvOptions options = ConvOptionsOf(op);
  const auto in_rank = [&](const auto&... operands) {
    if (x.rank() == 3) return Conv1d(operands..., options);
    return x.rank() == 4 ? Conv2d(operands..., options) : Conv3d(operands..., options);
  };
  return bias.valid() ? in_rank(x, weights, bias) : in_rank(x, weights);
}

Converters WindowConverters() {
  return {
      {"Conv", [](const Op& op) { return Convolve(op, op[0], op[1], op.Optional(2)); }},
      {"ConvTranspose", Deconvolve},
      {"Col2Im", Folded},
      {"MaxPool", GreatestTaps},
      {"MaxUnpool", Unpooled},
      {"AveragePool",
       [](const Op& op) { return AveragePool(op[0], op.Ints("kernel_shape"), PoolOf(op)); }},
      {"LpPool",
       [](const Op& op) {
         return PNormPool(op[0], op.Ints("kernel_shape"), OrderOf(op), PoolOf(op));
       }},
      {"GlobalAveragePool",
       [](const Op& op) { return GlobalAveragePool(op[0], {.keep_dims = true}); }},
      {"GlobalLpPool",
       [](const Op& op) { return GlobalPNormPool(op[0], OrderOf(op), {.keep_dims = true}); }},
      {"GlobalMaxPool", [](const Op& op) { return GlobalMaxPool(op[0], {.keep_dims = true}); }},
  };
}

}  // namespace cotangent::onnx
