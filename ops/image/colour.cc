#include "cotangent/ops/image/colour.h"

#include <array>
#include <functional>
#include <string>
#include <utility>

#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

using Triple = std::array<double, 3>;
using Matrix = std::array<Triple, 3>;

// From an image, then any amount, and the image's channel axis.
using PixelFunction = std::function<SDVariable(const Variables& in, int axis)>;

const OpDescriptor& ImageOp(std::string name, std::string summary, int operands,
                            PixelFunction function) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .operands = {operands},
      .attributes = {{"channel_axis", AttributeType::kInt}},
      .decompose =
          [function = std::move(function)](const NodeView& op, Variables in) {
            RequireFloats(in);
            const int axis = NormalizeAxis(op.Get<int64_t>("channel_axis"), in[0].rank());
            if (in.size() > 1) in[1] = BroadcastTo(in[1], in[0].shape());
            return InWideFloat(
                in, [&](const Variables& wide) -> Variables { return {function(wide, axis)}; });
          },
  });
}

void RequireThreeChannels(const SDVariable& x, int axis) {
  if (!MayBeEqual(x.dim(axis), 3)) {
    Fail(ErrorCode::kShapeMismatch, "it needs 3 channels along axis ", axis, " of ",
         Bracketed(x.shape()), ".\nSay which axis holds them with channel_axis.");
  }
}

// Each with the channel axis kept, at size 1.
Variables Channels(const SDVariable& x, int axis) {
  RequireThreeChannels(x, axis);
  return SplitSizes(x, {1, 1, 1}, axis);
}

// One number for each channel, to broadcast with `x`.
SDVariable PerChannel(const Triple& values, const SDVariable& x, int axis) {
  const NDArray vector = NDArray::From<double>({3}, {values.begin(), values.end()});
  return LaidAlong(Literal(x.ir(), vector.Cast(x.dtype())), axis, x.rank());
}

SDVariable Chroma(const SDVariable& rgb, int axis) {
  return Max(rgb, axis, kKeepDims) - Min(rgb, axis, kKeepDims);
}

// In sixths of a turn, from -1 to 5. The hue is smooth where two channels tie for the lead, so one
// sector's formula must serve there as a whole: sharing the tie would give the wrong slope.
SDVariable HueInSixths(const SDVariable& rgb, int axis) {
  const Variables channels = Channels(rgb, axis);
  const SDVariable& r = channels[0];
  const SDVariable& g = channels[1];
  const SDVariable& b = channels[2];
  const SDVariable red_leads = And(r >= g, r >= b);
  const SDVariable green_leads = g >= b;
  const auto by_sector = [&](const Operand& red, const Operand& green, const SDVariable& blue) {
    return Select(red_leads, red, Select(green_leads, green, blue));
  };
  const SDVariable chroma = by_sector(r, g, b) - Min(rgb, axis, kKeepDims);
  const SDVariable grey = Equal(chroma, 0);
  const SDVariable turn = by_sector(g - b, b - r, r - g) / Select(grey, 1, chroma);
  return Select(grey, 0, by_sector(0, 2, FullLike(r, 4)) + turn);
}

// How far each channel lies below the greatest one, as a share of the chroma.
SDVariable Shortfalls(const SDVariable& hue_in_sixths, int axis) {
  const SDVariable phase = Mod(hue_in_sixths + PerChannel({6, 4, 2}, hue_in_sixths, axis), 6);
  return Minimum(Maximum(2 - Abs(phase - 3), 0), 1);
}

const OpDescriptor& kRgbToHsv = ImageOp(
    "rgb_to_hsv", "Hue, saturation and value, from red, green and blue.", 1,
    [](const Variables& in, int axis) {
      const SDVariable hue = HueInSixths(in[0], axis) / 6;
      const SDVariable value = Max(in[0], axis, kKeepDims);
      const SDVariable black = value <= 0;
      const SDVariable saturation = Select(black, 0, Chroma(in[0], axis) / Select(black, 1, value));
      return Concat({Select(hue < 0, hue + 1, hue), saturation, value}, axis);
    });

const OpDescriptor& kHsvToRgb =
    ImageOp("hsv_to_rgb", "Red, green and blue, from hue, saturation and value.", 1,
            [](const Variables& in, int axis) {
              const Variables hsv = Channels(in[0], axis);
              return hsv[2] * (1 - hsv[1] * Shortfalls(6 * hsv[0], axis));
            });

// Row i of the matrix is what channel i adds to each channel of the result.
const OpDescriptor& LinearColourOp(std::string name, std::string summary, const Matrix& matrix) {
  return ImageOp(std::move(name), std::move(summary), 1, [matrix](const Variables& in, int axis) {
    const Variables channels = Channels(in[0], axis);
    const auto term = [&](int i) { return channels[i] * PerChannel(matrix[i], in[0], axis); };
    return term(0) + term(1) + term(2);
  });
}

const OpDescriptor& kRgbToYiq =
    LinearColourOp("rgb_to_yiq", "NTSC's luma and chroma, from red, green and blue.",
                   {{{0.299, 0.59590059, 0.2115},
                     {0.587, -0.27455667, -0.52273617},
                     {0.114, -0.32134392, 0.31119955}}});

const OpDescriptor& kYiqToRgb = LinearColourOp(
    "yiq_to_rgb", "Red, green and blue, from NTSC's luma and chroma.",
    {{{1, 1, 1}, {0.95598634, -0.27201283, -1.10674021}, {0.6208248, -0.64720424, 1.70423049}}});

const OpDescriptor& kRgbToYuv =
    LinearColourOp("rgb_to_yuv", "PAL's luma and chroma, from red, green and blue.",
                   {{{0.299, -0.14714119, 0.61497538},
                     {0.587, -0.28886916, -0.51496512},
                     {0.114, 0.43601035, -0.10001026}}});

const OpDescriptor& kYuvToRgb =
    LinearColourOp("yuv_to_rgb", "Red, green and blue, from PAL's luma and chroma.",
                   {{{1, 1, 1}, {0, -0.394642334, 2.03206185}, {1.13988303, -0.58062185, 0}}});

// The next two are written as changes to x, and not as a round trip through HSV. So an adjustment
// by nothing has the identity's gradient even at grey, where the hue has none.

const OpDescriptor& kAdjustHue = ImageOp(
    "adjust_hue", "RGB pixels with their hue turned.", 2, [](const Variables& in, int axis) {
      const SDVariable hue = HueInSixths(in[0], axis);
      return in[0] +
             Chroma(in[0], axis) * (Shortfalls(hue, axis) - Shortfalls(hue + 6 * in[1], axis));
    });

const OpDescriptor& kAdjustSaturation = ImageOp(
    "adjust_saturation", "RGB pixels with their saturation scaled.", 2,
    [](const Variables& in, int axis) {
      const SDVariable& rgb = in[0];
      RequireThreeChannels(rgb, axis);
      const SDVariable value = Max(rgb, axis, kKeepDims);
      const SDVariable chroma = Chroma(rgb, axis);
      const SDVariable saturates = And(chroma > 0, in[1] * chroma > value);
      const SDVariable factor = Select(saturates, value / Select(saturates, chroma, 1), in[1]);
      return rgb + (1 - Select(factor < 0, 0, factor)) * (value - rgb);
    });

const OpDescriptor& kAdjustContrast =
    ImageOp("adjust_contrast", "Images with each channel's distance from its mean scaled.", 2,
            [](const Variables& in, int axis) {
              const int first = in[0].rank() - 3;
              if (first < 0 || axis < first) {
                Fail(ErrorCode::kShapeMismatch, "the last three axes of ", Bracketed(in[0].shape()),
                     " must be the height, the width and the channels, which are axis ", axis, ".");
              }
              Dims spatial = {first, first + 1, first + 2};
              spatial.erase(spatial.begin() + (axis - first));
              const SDVariable mean = Mean(in[0], spatial, kKeepDims);
              return mean + in[1] * (in[0] - mean);
            });

SDVariable Convert(const OpDescriptor& op, const Input& x, int64_t channel_axis) {
  return Apply(op, {x}, {{"channel_axis", channel_axis}});
}

SDVariable Adjust(const OpDescriptor& op, const Input& x, const Operand& amount,
                  int64_t channel_axis) {
  BeforeNode(op, x.location(), [&] { RequireFloats({x}); });
  return AsOneOp(x, [&] {
    return Apply(op, {x, VariableOf(amount, x.ir(), x.dtype())}, {{"channel_axis", channel_axis}});
  });
}

}  // namespace

SDVariable RgbToHsv(const Input& x, int64_t channel_axis) {
  return Convert(kRgbToHsv, x, channel_axis);
}

SDVariable HsvToRgb(const Input& x, int64_t channel_axis) {
  return Convert(kHsvToRgb, x, channel_axis);
}

SDVariable RgbToYiq(const Input& x, int64_t channel_axis) {
  return Convert(kRgbToYiq, x, channel_axis);
}

SDVariable YiqToRgb(const Input& x, int64_t channel_axis) {
  return Convert(kYiqToRgb, x, channel_axis);
}

SDVariable RgbToYuv(const Input& x, int64_t channel_axis) {
  return Convert(kRgbToYuv, x, channel_axis);
}

SDVariable YuvToRgb(const Input& x, int64_t channel_axis) {
  return Convert(kYuvToRgb, x, channel_axis);
}

SDVariable AdjustHue(const Input& x, const Operand& delta, int64_t channel_axis) {
  return Adjust(kAdjustHue, x, delta, channel_axis);
}

SDVariable AdjustSaturation(const Input& x, const Operand& factor, int64_t channel_axis) {
  return Adjust(kAdjustSaturation, x, factor, channel_axis);
}

SDVariable AdjustContrast(const Input& x, const Operand& factor, int64_t channel_axis) {
  return Adjust(kAdjustContrast, x, factor, channel_axis);
}

}  // namespace cotangent
