// The gradients of image ops at ties and edges, where finite differences have no single answer.

#include <gtest/gtest.h>

#include "cotangent/ops/image/boxes.h"
#include "cotangent/ops/image/colour.h"
#include "cotangent/ops/image/resize.h"
#include "cotangent/tests/support/errors.h"
#include "cotangent/tests/support/everywhere.h"

namespace cotangent {
namespace {

using ImageTest = EverywhereTest;
COTANGENT_ON_EACH_DEVICE(ImageTest);

TEST_P(ImageTest, TheHueIsSmoothWhereTwoChannelsLead) {
  const SDVariable yellow = Fed("[1, 1, 0]");
  EXPECT_TRUE(Gives(Pullback(RgbToHsv(yellow), "[6, 0, 0]", yellow), "[-1, 1, 0]"));
}

TEST_P(ImageTest, BlackHasAGradientOnlyThroughItsValue) {
  const SDVariable black = Fed("[0, 0, 0]");
  const SDVariable slopes = Pullback(RgbToHsv(black), "[5, 7, 3]", black);
  EXPECT_TRUE(Gives(slopes, "[1, 1, 1]"));
  EXPECT_TRUE(Gives(Gradient(slopes, black), "[0, 0, 0]"));
}

TEST_P(ImageTest, AdjustingByNothingHasTheGradientOfTheIdentity) {
  const SDVariable x = Fed("[[0, 0, 0], [0.5, 0.5, 0.5], [1, 0, 0], [1, 1, 0]]");
  const char* const g = "[[1, 2, 3], [4, 5, 6], [7, 8, 9], [3, 1, 2]]";
  EXPECT_TRUE(IsClose(Eval(Pullback(AdjustHue(x, 0), g, x)), g));
  EXPECT_TRUE(IsClose(Eval(Pullback(AdjustSaturation(x, 1), g, x)), g));
}

TEST_P(ImageTest, ABoxOnTheEdgeHasTheSlopesFromInside) {
  const SDVariable image = Fed("[[[[1], [2]], [[11], [12]]]]");
  const SDVariable box = Fed("[[0, 0, 1, 1]]");
  EXPECT_TRUE(
      Gives(Gradient(CropAndResize(image, box, Ints("[0]"), {2, 2}), box), "[[20, 2, 20, 2]]"));
}

TEST_P(ImageTest, PointsOutsideTheImageHaveNoGradient) {
  const SDVariable image = Fed("[[[[1], [2]], [[11], [12]]]]");
  const SDVariable box = Fed("[[2, 0, inf, 1]]");
  const SDVariable crop = CropAndResize(image, box, Ints("[0]"), {2, 2});
  EXPECT_TRUE(Gives(Gradient(crop, box), "[[0, 0, 0, 0]]"));
  EXPECT_TRUE(Gives(Gradient(crop, image), "[[[[0], [0]], [[0], [0]]]]"));
}

TEST_P(ImageTest, ResizingToTheSameSizeCopiesExactly) {
  const SDVariable x = Fed("[[0.1], [inf], [0.3], [nan], [0.7]]");
  for (const ResizeMethod method : {ResizeMethod::kLinear, ResizeMethod::kCubic,
                                    ResizeMethod::kArea, ResizeMethod::kLanczos5}) {
    EXPECT_TRUE(Identical(Eval(Resize(x, {5}, {.method = method})), Eval(x)));
  }
}

TEST_P(ImageTest, AnImpossibleSizeIsRefused) {
  EXPECT_REFUSED(Eval(Resize(Fed("[[1], [2]]"), {int64_t{1} << 52})), kOutOfMemory, "resize");
}

}  // namespace
}  // namespace cotangent
