#include "cotangent/autodiff/gradients.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/image/resize.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ResizeMethod;
using enum ResizeCoordinates;

// Shrinks one axis and enlarges the next, with channels first.
SDVariable AsInPyTorch(In x, ResizeOptions options) {
  options.axes = {2, -1};
  return Resize(x[0], {3, 5}, options);
}

template <ResizeMethod Method>
SDVariable Antialiased(In x) {
  return Resize(x[0], {3, 5}, {.method = Method, .antialias = true});
}

void AddMethodCases(CaseTable& table) {
  table.AddGolden(
      "resize", "nearest", [](In x) { return AsInPyTorch(x, {.method = kNearest}); }, kAnyType);
  table.AddGolden("resize", "nearest, asymmetric", [](In x) {
    return AsInPyTorch(
        x, {.method = kNearest, .coordinates = kAsymmetric, .rounding = ResizeRounding::kFloor});
  });
  table.AddGolden("resize", "linear", [](In x) { return AsInPyTorch(x, {}); });
  table.AddGolden("resize", "linear, with corners aligned",
                  [](In x) { return AsInPyTorch(x, {.coordinates = kAlignCorners}); });
  table.AddGolden("resize", "linear, antialiased",
                  [](In x) { return AsInPyTorch(x, {.antialias = true}); });
  table.AddGolden("resize", "cubic, reading the edge", [](In x) {
    return AsInPyTorch(x, {.method = kCubic, .exclude_outside = false, .cubic_coefficient = -0.75});
  });
  table.AddGolden("resize", "cubic, antialiased",
                  [](In x) { return AsInPyTorch(x, {.method = kCubic, .antialias = true}); });
  table.AddGolden("resize", "area", Antialiased<kArea>);
  table.AddGolden("resize", "lanczos3", Antialiased<kLanczos3>);
  table.AddGolden("resize", "lanczos5", Antialiased<kLanczos5>);
  table.AddGolden("resize", "gaussian", Antialiased<kGaussian>);
  table.AddGolden("resize", "mitchell", Antialiased<kMitchell>);
}

void AddResizeCases(CaseTable& table) {
  using enum ErrorCode;
  AddMethodCases(table);

  // The new pixels lie at 0, 0.75, 1.5 and 2.25.
  table.Add(
      "resize", "each way of rounding", {"[1, 2, 3]"},
      [](In x) {
        using enum ResizeRounding;
        std::vector<SDVariable> results;
        for (const ResizeRounding rounding : {kHalfUp, kHalfDown, kFloor, kCeil}) {
          results.push_back(Resize(x[0], {4}, {kNearest, {0}, kAsymmetric, rounding}));
        }
        return results;
      },
      {"[1, 2, 3, 3]", "[1, 2, 2, 3]", "[1, 1, 2, 3]", "[1, 2, 3, 3]"}, kWideFloats);
  table.Add(
      "resize", "one new pixel", {"[1, 2, 4, 8]"},
      [](In x) {
        return std::vector{Resize(x[0], {1}, {kLinear, {0}, kHalfPixel}),
                           Resize(x[0], {1}, {kLinear, {0}, kPyTorchHalfPixel}),
                           Resize(x[0], {1}, {kLinear, {0}, kAlignCorners})};
      },
      {"[3]", "[1]", "[1]"}, kWideFloats);
  table.AddGolden("resize", "a scale that the size was rounded from",
                  [](In x) { return Resize(x[0], {7}, {.axes = {-1}, .scales = {{3, 2}}}); });
  // The new pixels lie at 1 and 3, around the middle.
  table.Add(
      "resize", "centres that meet", {"[1, 2, 4, 8, 16]"},
      [](In x) {
        return Resize(x[0], {2},
                      {.axes = {0}, .coordinates = kHalfPixelSymmetric, .scales = {{1, 2}}});
      },
      {"[2, 8]"}, kWideFloats);
  table.Add(
      "resize", "the aspect ratio kept", {Counting({2, 4, 1})},
      [](In x) {
        return std::vector{Resize(x[0], {2, 2}, {.aspect_ratio = AspectRatio::kFit}),
                           Resize(x[0], {2, 2}, {.aspect_ratio = AspectRatio::kCover})};
      },
      {"[[[3.5], [5.5]]]", Counting({2, 4, 1})}, kWideFloats);

  const auto fed = [](In x) { return Resize(x[0], AsDims(x[1])); };
  table.Add("resize", "a fed size", {"[[0], [4]]", Setting("[4]")}, fed, {"[[0], [1], [3], [4]]"});
  table.Add("resize", "no images", {Counting({0, 2, 1}), Setting("[3]")}, fed,
            {Counting({0, 3, 1})});
  table.AddForward("resize", "NaN reaches only its neighbours",
                   {"[[nan], [2], [4]]", Setting("[6]")}, fed,
                   {"[[nan], [nan], [nan], [2.5], [3.5], [4]]"});
  table.AddLarge("resize", "a batch of images", {Random({2, 19, 11, 3})},
                 [](In x) { return Resize(x[0], {7, 23}, {.method = kCubic, .antialias = true}); });
  table.Add("resize_adjoint", "the gradient of an enlargement", {"[0, 0]", "[1, 2, 4, 8]"},
            [](In x) { return Vjp({Resize(x[0], {4}, {.axes = {0}})}, {x[1]}, {x[0]})[0]; },
            {"[3.5, 11.5]"});

  table.Refuse("resize", "a size of 0", {"[[1]]", Setting("[0]")}, fed, kInvalidArgument,
               "the new sizes must be 1 or more");
  table.Refuse("resize", "an empty image", {Counting({0, 1}), Setting("[2]")}, fed,
               kInvalidArgument, "the old sizes must be 1 or more");
  table.Refuse("resize", "no axis of channels", {"[1, 2]", Setting("[2]")}, fed, kShapeMismatch,
               "channels]");
  table.Refuse("resize", "integers to interpolate", {Int64s("[[1]]"), Setting("[2]")}, fed,
               kTypeMismatch, "needs floats");
  table.Refuse(
      "resize", "a scale that gives another size", {"[1, 2]"},
      [](In x) { return Resize(x[0], {3}, {.axes = {0}, .scales = {{2}}}); }, kInvalidArgument,
      "does not turn the size 2 into 3");
}

const CaseFamily kCases(AddResizeCases);

}  // namespace
}  // namespace cotangent
