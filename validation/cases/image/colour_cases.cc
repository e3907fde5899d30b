#include "cotangent/ops/image/colour.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddColourCases(CaseTable& table) {
  using enum ErrorCode;

  const auto to_hsv = [](In x) { return RgbToHsv(x[0]); };
  table.AddGolden("rgb_to_hsv", "every sector", to_hsv);
  table.AddForward("rgb_to_hsv", "black, grey, red and yellow",
                   {"[[0, 0, 0], [0.5, 0.5, 0.5], [1, 0, 0], [1, 1, 0]]"}, to_hsv,
                   {"[[0, 0, 0], [0, 0, 0.5], [0, 1, 1], [0.16666667, 1, 1]]"});
  table.Add("rgb_to_hsv", "no pixels", {Counting({0, 3})}, to_hsv, {Counting({0, 3})});
  table.Refuse("rgb_to_hsv", "four channels", {Counting({1, 4})}, to_hsv, kShapeMismatch,
               "3 channels along axis 1");
  table.Refuse("rgb_to_hsv", "integers", {Int64s("[1, 2, 3]")}, to_hsv, kTypeMismatch,
               "needs floats");

  table.AddGolden("hsv_to_rgb", "every sector, with channels first",
                  [](In x) { return HsvToRgb(x[0], 0); });
  table.AddForward("hsv_to_rgb", "hues that wrap", {"[[1, 1, 1], [-0.5, 1, 1]]"},
                   [](In x) { return HsvToRgb(x[0]); }, {"[[1, 0, 0], [0, 1, 1]]"});

  // One channel at a time gives SameDiff's coefficients.
  const Sample primaries = "[[1, 0, 0], [0, 1, 0], [0, 0, 1]]";
  table.Add("rgb_to_yiq", "the primaries", {primaries}, [](In x) { return RgbToYiq(x[0]); },
            {"[[0.299, 0.59590059, 0.2115], [0.587, -0.27455667, -0.52273617], "
             "[0.114, -0.32134392, 0.31119955]]"});
  table.Add("rgb_to_yuv", "the primaries", {primaries}, [](In x) { return RgbToYuv(x[0]); },
            {"[[0.299, -0.14714119, 0.61497538], [0.587, -0.28886916, -0.51496512], "
             "[0.114, 0.43601035, -0.10001026]]"});
  table.Add("yiq_to_rgb", "each channel alone, with channels first", {primaries},
            [](In x) { return YiqToRgb(x[0], 0); },
            {"[[1, 0.95598634, 0.6208248], [1, -0.27201283, -0.64720424], "
             "[1, -1.10674021, 1.70423049]]"});
  const Sample pixels = "[[0.75, 0.25], [0.5, 1], [0.25, 0.5]]";
  table.Add("yuv_to_rgb", "a round trip, with channels first", {pixels},
            [](In x) { return YuvToRgb(RgbToYuv(x[0], -2), -2); }, {pixels});

  const auto turn = [](In x) { return AdjustHue(x[0], x[1]); };
  table.AddGolden("adjust_hue", "a turn for each pixel", turn);
  table.AddForward("adjust_hue", "red to cyan, and grey to itself",
                   {"[[1, 0, 0], [0.5, 0.5, 0.5]]"}, [](In x) { return AdjustHue(x[0], -0.5); },
                   {"[[0, 1, 1], [0.5, 0.5, 0.5]]"});
  table.Refuse("adjust_hue", "more turns than pixels", {Counting({1, 3}), Counting({2, 1})}, turn,
               kShapeMismatch, "does not broadcast");

  table.AddGolden("adjust_saturation", "factors within and beyond the limits",
                  [](In x) { return AdjustSaturation(x[0], x[1]); });
  table.AddForward("adjust_saturation", "black and grey", {"[[0, 0, 0], [0.5, 0.5, 0.5]]"},
                   [](In x) { return AdjustSaturation(x[0], 2); },
                   {"[[0, 0, 0], [0.5, 0.5, 0.5]]"});

  const auto contrast = [](In x) { return AdjustContrast(x[0], 1.5); };
  table.AddGolden("adjust_contrast", "a mean for each image and channel", contrast);
  table.Add("adjust_contrast", "channels first, with a variable factor",
            {"[[[1, 3]], [[2, 6]]]", "0.5"}, [](In x) { return AdjustContrast(x[0], x[1], 0); },
            {"[[[1.5, 2.5]], [[3, 5]]]"});
  table.Refuse("adjust_contrast", "a matrix", {Counting({2, 3})}, contrast, kShapeMismatch,
               "the last three axes");
}

const CaseFamily kCases(AddColourCases);

}  // namespace
}  // namespace cotangent
