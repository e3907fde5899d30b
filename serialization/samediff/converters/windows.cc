// Convolution, pooling and other ops that slide a window or move blocks. For n spatial axes, most
// start their iArgs with n sizes, n strides, n pads and n dilations, and then the kind of padding.

#include <array>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/bias.h"
#include "cotangent/ops/nn/convolution.h"
#include "cotangent/ops/nn/pooling.h"
#include "cotangent/ops/nn/spatial/blocks.h"
#include "cotangent/ops/nn/window.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/samediff/converters/converter.h"

namespace cotangent::samediff {
namespace {

// Fills in those fields, which the options of all these ops have. `layout` is the iArg that is 1 if
// the channels come last.
template <typename Options>
Options Sliding(const OpCall& op, int axes, int layout) {
  Options options;
  options.strides = op.Ints(axes, axes);
  options.dilations = op.Ints(3 * axes, axes);
  options.padding =
      op.Choice(4 * axes, std::array{Padding::kExplicit, Padding::kSameUpper, Padding::kCausal});
  if (options.padding == Padding::kExplicit) options.pads = op.Ints(2 * axes, axes);
  options.channels_last = op.Int(layout, 0) != 0;
  return options;
}

template <typename Options = ConvOptions>
Options Convolving(const OpCall& op, int axes) {
  auto options = Sliding<Options>(op, axes, 4 * axes + 1);
  options.weight_layout =
      op.Choice(4 * axes + 2, std::array{WeightLayout::kWindowFirst, WeightLayout::kWindowLast,
                                         WeightLayout::kWindowInside});
  return options;
}

// Adds input `i` as the bias, if it is there.
SDVariable Biased(const OpCall& op, const SDVariable& y, int i, bool channels_last) {
  return op.has_input(i) ? BiasAdd(y, Reshape(op.real(i), {-1}), channels_last ? -1 : 1) : y;
}

template <typename Options>
using Plain = SDVariable (*)(const Input&, const Input&, const Options&);
template <typename Options>
using WithBias = SDVariable (*)(const Input&, const Input&, const Input&, const Options&);

template <typename Options>
SDVariable Convolve(const OpCall& op, const Options& options, Plain<Options> plain,
                    WithBias<Options> with_bias) {
  if (!op.has_input(2)) return plain(op.real(), op.real(1), options);
  return with_bias(op.real(), op.real(1), Reshape(op.real(2), {-1}), options);
}

// Early versions have no dilation.
SDVariable Convolve1d(const OpCall& op) {
  if (op.has_int(5)) return Convolve(op, Convolving(op, 1), Conv1d, Conv1d);
  const bool same = op.Int(3) != 0;
  const ConvOptions options = {.strides = {op.Int(1)},
                               .pads = same ? Dims() : Dims{op.Int(2)},
                               .padding = same ? Padding::kSameUpper : Padding::kExplicit,
                               .channels_last = op.Int(4, 0) != 0,
                               .weight_layout = WeightLayout::kWindowFirst};
  return Convolve(op, options, Conv1d, Conv1d);
}

// The pointwise weights may be left out.
SDVariable Separable(const OpCall& op) {
  const ConvOptions options = Convolving(op, 2);
  if (!op.has_input(2) || op.input(2).rank() < 4)
    return Convolve(op, options, DepthwiseConv, DepthwiseConv);
  return Biased(op, SeparableConv(op.real(), op.real(1), op.real(2), options), 3,
                options.channels_last);
}

// The inputs are the shape of a convolution's input, its weights and the gradient of its result.
SDVariable ConvolutionAdjoint(const OpCall& op) {
  auto options = Convolving<ConvTransposeOptions>(op, 2);
  const Dims shape = op.AsDims(0, 4);
  const bool same = options.padding != Padding::kExplicit;
  options.padding = Padding::kExplicit;
  if (same) options.pads.assign(4, 0);
  for (int i = 0; i < 2; ++i) {
    const int axis = i + (options.channels_last ? 1 : 2);
    const int tap = i + (options.weight_layout == WeightLayout::kWindowFirst  ? 0
                         : options.weight_layout == WeightLayout::kWindowLast ? 2
                                                                              : 1);
    const Dim covered = (op.input(2).dim(axis) - 1) * options.strides[i] +
                        (op.input(1).dim(tap) - 1) * options.dilations[i] + 1;
    const Dim padding = same ? MaxDim(covered - shape[axis], 0) : 2 * options.pads[i];
    if (same) options.pads[i] = padding / 2;
    if (same) options.pads[2 + i] = padding - padding / 2;
    options.output_padding.push_back(shape[axis] + padding - covered);
  }
  return ConvTranspose(op.real(2), op.real(1), options);
}

// One more iArg comes before the layout: whether an average counts the padding, or the p of a norm.
PoolOptions Pooling(const OpCall& op, int axes) {
  return Sliding<PoolOptions>(op, axes, 4 * axes + 2);
}

template <int kAxes>
SDVariable Greatest(const OpCall& op) {
  return MaxPool(op.real(), op.Ints(0, kAxes), Pooling(op, kAxes));
}

template <int kAxes>
SDVariable Average(const OpCall& op) {
  PoolOptions options = Pooling(op, kAxes);
  options.count_padding = op.Int(4 * kAxes + 1, 0) != 0;
  return AveragePool(op.real(), op.Ints(0, kAxes), options);
}

// Positions count within an example, as in TensorFlow.
Variables GreatestAndWhere(const OpCall& op) {
  const SDVariable x = op.real();
  const PoolOptions options = Pooling(op, 2);
  const MaxPoolResult pooled = MaxPoolWithIndices(x, op.Ints(0, 2), options);
  if (options.channels_last)
    return {pooled.values, pooled.indices * x.dim(3) + Arange(op.graph(), x.dim(3))};
  const SDVariable planes = Arange(op.graph(), x.dim(1)) * (x.dim(2) * x.dim(3));
  return {pooled.values, pooled.indices + ExpandDims(planes, {1, 2})};
}

// The pads that give `positions` along axes of those sizes, when only the ones before are fixed.
Dims PadsFor(const Dims& positions, const Dims& sizes, const Dims& window,
             const WindowOptions& options) {
  Dims pads = options.pads;
  for (int i = 0; i < 2; ++i) {
    const Dim covered =
        (positions[i] - 1) * options.strides[i] + (window[i] - 1) * options.dilations[i] + 1;
    pads.push_back(MaxDim(covered - sizes[i] - pads[i], 0));
  }
  return pads;
}

// Gives [batch, channels, window..., positions...]. Asking for the same size changes the number of
// positions, but not where the first one lies.
SDVariable ImageToColumns(const OpCall& op) {
  const SDVariable x = op.real();
  const Dims window = op.Ints(0, 2);
  WindowOptions options = {
      .strides = op.Ints(2, 2), .dilations = op.Ints(6, 2), .pads = op.Ints(4, 2)};
  const Dims sizes = {x.dim(2), x.dim(3)};
  const Dims same = {(sizes[0] - 1) / options.strides[0] + 1,
                     (sizes[1] - 1) / options.strides[1] + 1};
  if (op.Int(8) != 0) options.pads = PadsFor(same, sizes, window, options);
  SDVariable taps = Unfold(x, window, options, op.Float(0, 0));
  if (op.Int(8) != 0) taps = Slice(Slice(taps, 3, {0, same[0]}), 4, {0, same[1]});
  return Reshape(taps, {x.dim(0), x.dim(1), window[0], window[1], taps.dim(3), taps.dim(4)});
}

// The iArgs are the strides, the pads, the image's size and the dilations.
SDVariable ColumnsToImage(const OpCall& op) {
  const SDVariable x = op.real();
  const Dims window = {x.dim(2), x.dim(3)};
  const Dims sizes = op.Ints(4, 2);
  WindowOptions options = {
      .strides = op.Ints(0, 2), .dilations = op.Ints(6, 2), .pads = op.Ints(2, 2)};
  options.pads = PadsFor({x.dim(4), x.dim(5)}, sizes, window, options);
  return Fold(Reshape(x, {x.dim(0), x.dim(1), Product(window), x.dim(4), x.dim(5)}), sizes, window,
              options);
}

Padding SameIf(int64_t flag) { return flag != 0 ? Padding::kSameUpper : Padding::kExplicit; }

// The rates and the strides have an entry for all four axes, and are inputs or follow the padding.
SDVariable Dilation(const OpCall& op) {
  const auto spatial = [&](int i) {
    const Dims all = op.has_input(3) ? op.AsDims(2 + i, 4) : op.Ints(1 + 4 * i, 4);
    return Dims{all[1], all[2]};
  };
  return MorphologicalDilation(op.real(), op.real(1),
                               {.strides = spatial(1),
                                .dilations = spatial(0),
                                .padding = SameIf(op.Int(0)),
                                .channels_last = true});
}

// The block is an iArg or an input, and the last input has two pads for each of its axes. The axes
// beyond those are the channels.
template <SDVariable (*kMove)(const Input&, const Dims&, const SpaceToBatchOptions&)>
SDVariable MoveBlocks(const OpCall& op) {
  const Dims block = op.has_input(2) ? op.AsDims(1) : Dims(2, op.Int(0));
  const Dims rows = op.AsDims(op.input_count() - 1, 2 * block.size());
  SpaceToBatchOptions options = {.pads = rows, .channels_last = true};
  for (size_t i = 0; i < rows.size(); ++i) options.pads[i / 2 + i % 2 * block.size()] = rows[i];
  return kMove(op.input(), block, options);
}

// The factors are followed by whether the channels come first.
template <int kAxes>
SDVariable Enlarge(const OpCall& op) {
  return Upsample(op.input(), op.Ints(0, kAxes), {.channels_last = op.Int(kAxes, 0) == 0});
}

}  // namespace

Converters WindowConverters() {
  return {
      {"conv1d", Convolve1d},
      {"conv2d", [](const OpCall& op) { return Convolve(op, Convolving(op, 2), Conv2d, Conv2d); }},
      {"conv3dnew",
       [](const OpCall& op) { return Convolve(op, Convolving(op, 3), Conv3d, Conv3d); }},
      {"depthwise_conv2d",
       [](const OpCall& op) {
         return Convolve(op, Convolving(op, 2), DepthwiseConv, DepthwiseConv);
       }},
      {"sconv2d", Separable},
      {"deconv2d",
       [](const OpCall& op) {
         return Convolve(op, Convolving<ConvTransposeOptions>(op, 2), ConvTranspose, ConvTranspose);
       }},
      {"deconv3d",
       [](const OpCall& op) {
         return Convolve(op, Convolving<ConvTransposeOptions>(op, 3), ConvTranspose, ConvTranspose);
       }},
      {"deconv2d_tf", ConvolutionAdjoint},

      {"maxpool2d", Greatest<2>},
      {"maxpool3dnew", Greatest<3>},
      {"avgpool2d", Average<2>},
      {"avgpool3dnew", Average<3>},
      {"pnormpool2d",
       [](const OpCall& op) {
         return PNormPool(op.real(), op.Ints(0, 2), op.Int(9), Pooling(op, 2));
       }},
      {"max_pool_with_argmax", GreatestAndWhere},
      {"dilation2d", Dilation},

      {"im2col", ImageToColumns},
      {"col2im", ColumnsToImage},
      {"extract_image_patches",
       [](const OpCall& op) {
         return ExtractPatches(op.real(), op.Ints(0, 2),
                               {.strides = op.Ints(2, 2),
                                .dilations = op.Ints(4, 2),
                                .padding = SameIf(op.Int(6)),
                                .channels_last = true});
       }},
      {"space_to_depth",
       [](const OpCall& op) {
         return SpaceToDepth(op.input(), {op.Int(0)}, {.channels_last = op.Int(1) != 0});
       }},
      {"depth_to_space",
       [](const OpCall& op) {
         return DepthToSpace(op.input(), {op.Int(0)}, {.channels_last = op.Int(1) != 0});
       }},
      {"space_to_batch space_to_batch_nd", MoveBlocks<SpaceToBatch>},
      {"batch_to_space batch_to_space_nd", MoveBlocks<BatchToSpace>},
      {"upsampling2d", Enlarge<2>},
      {"upsampling3d", Enlarge<3>},
  };
}

}  // namespace cotangent::samediff
