#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/image/boxes.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddCropCases(CaseTable& table) {
  using enum ErrorCode;

  const auto linear = [](In x) { return CropAndResize(x[0], x[1], x[2], {2, 3}, {.outside = 7}); };
  table.AddGolden("crop_and_resize", "linear, with a box that is flipped and sticks out", linear);
  table.AddGolden(
      "crop_and_resize", "nearest, with a box that is flipped and sticks out",
      [](In x) { return CropAndResize(x[0], x[1], x[2], {2, 3}, {ResizeMethod::kNearest, 7}); });
  table.Add("crop_and_resize", "one point, at a fed size",
            {Counting({1, 2, 2, 1}), "[[0.25, 0, 0.75, 0.5]]", Int64s("[0]"), Setting("[1, 1]")},
            [](In x) { return CropAndResize(x[0], x[1], x[2], AsDims(x[3])); }, {"[[[[2.25]]]]"});
  table.AddForward("crop_and_resize", "a whole image, and a box of NaN",
                   {Counting({1, 1, 3, 1}), "[[0, 0, 1, 1], [nan, 0, 1, nan]]", Int64s("[0, 0]")},
                   linear,
                   {"[[[[1], [2], [3]], [[1], [2], [3]]], [[[7], [7], [7]], [[7], [7], [7]]]]"});
  table.Add("crop_and_resize", "no boxes",
            {Counting({1, 2, 2, 1}), Counting({0, 4}), Int64s(Counting({0}))}, linear,
            {Counting({0, 2, 3, 1})}, kWideFloats);
  table.Refuse("crop_and_resize", "an image that is not there",
               {Counting({1, 2, 2, 1}), "[[0, 0, 1, 1]]", Int64s("[1]")}, linear, kOutOfRange,
               "index 1");
  table.Refuse("crop_and_resize", "boxes of three numbers",
               {Counting({1, 2, 2, 1}), "[[0, 0, 1]]", Int64s("[0]")}, linear, kShapeMismatch,
               "the boxes must have the shape");
  table.Refuse(
      "crop_and_resize", "a method that it lacks",
      {Counting({1, 2, 2, 1}), "[[0, 0, 1, 1]]", Int64s("[0]")},
      [](In x) { return CropAndResize(x[0], x[1], x[2], {1, 1}, {ResizeMethod::kCubic}); },
      kInvalidArgument, "one of [nearest, linear]");
}

void AddBoxCases(CaseTable& table) {
  using enum ErrorCode;
  AddCropCases(table);

  // Each of the first three shares 3/5 with the next, and the outer two share 1/3. The second has
  // its corners the other way round.
  const Sample boxes = "[[0, 0, 1, 4], [1, 5, 0, 1], [0, 2, 1, 6], [5, 5, 6, 6]]";
  const auto suppress = [](In x) { return NonMaxSuppression(x[0], x[1], 9); };
  const char* const op = "non_max_suppression";
  table.Add(op, "a dropped box suppresses nothing", {boxes, "[4, 3, 2, 5]"}, suppress,
            {Int64s("[3, 0, 2]")});
  table.AddForward(op, "ties and NaN", {boxes, "[nan, 1, 1, 1]"}, suppress, {Int64s("[1, 3]")});
  table.Add(op, "boxes without area", {"[[0, 0, 0, 0], [0, 0, 0, 0]]", "[1, 2]"}, suppress,
            {Int64s("[1, 0]")});
  table.Add(op, "no boxes", {Counting({0, 4}), Counting({0})}, suppress, {Int64s(Counting({0}))});
  table.Add(
      op, "fed thresholds that are met exactly", {boxes, "[4, 3, 2, 1]", "0.6", "1"},
      [](In x) { return NonMaxSuppression(x[0], x[1], 9, {x[2], x[3]}); }, {Int64s("[0, 1, 2]")},
      kWideFloats);
  table.Add(op, "classes that share their boxes", {boxes, "[[4, 3, 2, 5], [1, 3, 2, -1]]"},
            [](In x) { return PaddedNonMaxSuppression(x[0], x[1], 2, {.score_threshold = 0}); },
            {Int64s("[[3, 0], [1, -1]]")});
  table.Refuse(op, "too few scores", {boxes, "[1]"}, suppress, kShapeMismatch,
               "one score for each box");
}

const CaseFamily kCases(AddBoxCases);

}  // namespace
}  // namespace cotangent
