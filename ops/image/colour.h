// Colour spaces and adjustments, for float images with their channels along `channel_axis`. RGB,
// hue, saturation and value all run from 0 to 1, and nothing is clipped to that range.

#ifndef COTANGENT_OPS_IMAGE_COLOUR_H_
#define COTANGENT_OPS_IMAGE_COLOUR_H_

#include <cstdint>

#include "cotangent/graph/variable.h"

namespace cotangent {

// Grey has the hue 0 and black the saturation 0, and those get no gradient.
SDVariable RgbToHsv(const Input& x, int64_t channel_axis = -1);
// The hue wraps around.
SDVariable HsvToRgb(const Input& x, int64_t channel_axis = -1);

// Luma and two chroma channels: those of NTSC, and those of PAL. The coefficients are SameDiff's
// and TensorFlow's, with which a round trip through YIQ is off by up to 1e-4.
SDVariable RgbToYiq(const Input& x, int64_t channel_axis = -1);
SDVariable YiqToRgb(const Input& x, int64_t channel_axis = -1);
SDVariable RgbToYuv(const Input& x, int64_t channel_axis = -1);
SDVariable YuvToRgb(const Input& x, int64_t channel_axis = -1);

// In these, the amount is a number or a variable that broadcasts to x: one for each image, say.

// Adds `delta` to the hue of RGB pixels.
SDVariable AdjustHue(const Input& x, const Operand& delta, int64_t channel_axis = -1);
// Multiplies the saturation of RGB pixels, and keeps it within [0, 1].
SDVariable AdjustSaturation(const Input& x, const Operand& factor, int64_t channel_axis = -1);
// mean + factor (x - mean), with a mean for each channel of each image. An image is the last three
// axes, and may have any number of channels.
SDVariable AdjustContrast(const Input& x, const Operand& factor, int64_t channel_axis = -1);

}  // namespace cotangent

#endif  // COTANGENT_OPS_IMAGE_COLOUR_H_
