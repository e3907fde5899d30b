#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/convolution.h"
#include "cotangent/ops/nn/pooling.h"
#include "cotangent/ops/nn/window.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddUnfolding(CaseTable& table) {
  using enum ErrorCode;

  table.Add(
      "unfold", "an image", {Counting({1, 1, 2, 3})}, [](In x) { return Unfold(x[0], {2}); },
      {"[[[[[1, 2]], [[2, 3]], [[4, 5]], [[5, 6]]]]]"}, kNumbers);
  table.Add(
      "unfold", "a fill in the pads", {Counting({1, 1, 4})},
      [](In x) { return Unfold(x[0], {2}, {.strides = {2}, .dilations = {2}, .pads = {1, 0}}, 9); },
      {"[[[[9, 2], [2, 4]]]]"});
  table.AddLarge("unfold", "a volume", {Random({2, 3, 5, 6, 7})},
                 [](In x) { return Unfold(x[0], {2, 1, 3}, {.strides = {1, 2, 2}, .pads = {1}}); });

  const auto fold = [](In x) { return Fold(x[0], {3}, {2}); };
  table.Add("fold", "overlapping taps add up", {"[[[[1, 2], [10, 20]]]]"}, fold,
            {"[[[1, 12, 20]]]"}, kNumbers);
  table.Refuse("fold", "too many positions", {Counting({1, 1, 2, 3})}, fold, kShapeMismatch,
               "the taps must have");
}

void AddLargeConvolutions(CaseTable& table) {
  const auto padded = [](In x) { return Conv2d(x[0], x[1], x[2], {.pads = {1}}); };
  table.AddLarge("conv1d", "70 tokens", {Random({3, 17, 70}), Random({19, 17, 3})},
                 [](In x) { return Conv1d(x[0], x[1], {.dilations = {2}, .pads = {4, 0}}); });
  table.AddLarge("conv2d", "one channel",
                 {Random({3, 1, 13, 19}), Random({17, 1, 5, 5}), Random({17})}, padded);
  table.AddLarge("conv2d", "17 to 70 channels",
                 {Random({2, 17, 5, 7}), Random({70, 17, 3, 3}), Random({70})}, padded);
  table.AddLarge("conv2d", "a strided 1 x 1", {Random({2, 70, 7, 9}), Random({17, 70, 1, 1})},
                 [](In x) { return Conv2d(x[0], x[1], {.strides = {2}}); });
  table.AddLarge("conv2d", "settings that differ by axis",
                 {Random({3, 5, 13, 17}), Random({9, 5, 2, 3})}, [](In x) {
                   return Conv2d(x[0], x[1],
                                 {.strides = {3, 2}, .dilations = {1, 2}, .pads = {2, 0, 1, 3}});
                 });
  table.AddLarge("conv2d", "depthwise", {Random({2, 17, 9, 7}), Random({34, 1, 3, 3})}, [](In x) {
    return Conv2d(x[0], x[1], {.padding = Padding::kSameUpper, .groups = 17});
  });
  table.AddLarge("conv2d", "transposed and sliced operands",
                 {Random({2, 9, 7, 19}), Random({3, 3, 17, 5})}, [](In x) {
                   return Conv2d(Slice(Transpose(x[0], {0, 3, 1, 2}), 1, {1, 18}), Transpose(x[1]));
                 });
  table.AddLarge(
      "conv2d", "two layers with pooling",
      {Random({3, 3, 13, 11}), Random({17, 3, 3, 3}), Random({17}), Random({5, 17, 2, 2})},
      [](In x) { return Flatten(Conv2d(MaxPool(Relu(Conv2d(x[0], x[1], x[2])), {2}), x[3])); });
  table.AddLarge("conv3d", "groups", {Random({2, 6, 5, 4, 7}), Random({9, 2, 2, 3, 2})}, [](In x) {
    return Conv3d(x[0], x[1], {.strides = {1, 1, 2}, .pads = {1}, .groups = 3});
  });
}

void AddConvolutionCases(CaseTable& table) {
  using enum ErrorCode;

  const auto conv1d = [](In x) { return Conv1d(x[0], x[1]); };
  table.Add("conv1d", "a stride, a dilation and pads",
            {Pattern({1, 2, 7}), Pattern({2, 2, 2}), "[1, -1]"},
            [](In x) {
              return Conv1d(x[0], x[1], x[2], {.strides = {2}, .dilations = {2}, .pads = {1}});
            },
            {"[[[0, 1.1875, -0.1875, 1.6875], [-1.375, -2.8125, -0.375, -0.6875]]]"});
  table.Add(
      "conv1d", "fed settings",
      {Counting({1, 1, 4}), "[[[1, 10]]]", Setting("[2]"), Setting("[1, 1]")},
      [](In x) { return Conv1d(x[0], x[1], {.strides = AsDims(x[2]), .pads = AsDims(x[3])}); },
      {"[[[10, 32, 4]]]"});
  table.Add("conv1d", "pads wider than the window", {"[[[1, 2]]]", "[[[3]]]"},
            [](In x) { return Conv1d(x[0], x[1], {.pads = {2, 1}}); }, {"[[[0, 0, 3, 6, 0]]]"});
  table.Add("conv1d", "no examples", {Counting({0, 1, 3}), Counting({2, 1, 2})}, conv1d,
            {Counting({0, 2, 2})});
  table.Add("conv1d", "no channels", {Counting({1, 0, 3}), Counting({1, 0, 2})}, conv1d,
            {"[[[0, 0]]]"});
  table.Refuse("conv1d", "a window too long", {Counting({1, 1, 2}), Counting({1, 1, 3})}, conv1d,
               kShapeMismatch, "does not fit");
  table.Refuse("conv1d", "channels that differ", {Counting({1, 2, 2}), Counting({1, 3, 1})}, conv1d,
               kShapeMismatch, "the channels differ");
  table.Refuse(
      "conv1d", "a stride of 0", {"[[[1]]]", "[[[1]]]"},
      [](In x) { return Conv1d(x[0], x[1], {.strides = {0}}); }, kInvalidArgument,
      "the strides must be 1 or more");

  const auto grouped = [](In x) { return Conv2d(x[0], x[1], {.groups = 2}); };
  table.Add("conv2d", "a batch and a bias",
            {Pattern({2, 2, 3, 3}), Pattern({2, 2, 2, 2}), "[1, -1]"},
            [](In x) { return Conv2d(x[0], x[1], x[2]); },
            {"[[[[3.375, -0.5625], [-0.1875, -2.75]], [[1, -0.8125], [-1.6875, -2.125]]], "
             "[[[-2.875, 4.875], [0.4375, 3.375]], [[-2.0625, 1.625], [-5.4375, 1]]]]"});
  table.Add("conv2d", "each setting by axis", {Pattern({1, 1, 5, 6}), Pattern({1, 1, 2, 3})},
            [](In x) {
              return Conv2d(x[0], x[1],
                            {.strides = {2, 1}, .dilations = {1, 2}, .pads = {1, 0, 0, 2}});
            },
            {"[[[[-1.875, 1.5, -0.5625, 1.375], [-0.125, -0.3125, 2.5, -1], [-0.3125, 2.25, -1, "
             "-0.375]]]]"});
  table.Add("conv2d", "groups", {Pattern({1, 4, 2, 3}), Pattern({4, 2, 2, 2})}, grouped,
            {"[[[[2.5, -1.4375]], [[2.375, -0.125]], [[-0.1875, 1.5]], [[-0.9375, 1.5]]]]"});
  table.Add(
      "conv2d", "same padding with a stride", {Pattern({1, 1, 4, 5}), Pattern({1, 1, 3, 3})},
      [](In x) { return Conv2d(x[0], x[1], {.strides = {2}, .padding = Padding::kSameUpper}); },
      {"[[[[-0.5625, -0.25, -3], [1.125, 1.375, 1]]]]"});
  table.Refuse("conv2d", "filters that do not divide",
               {Counting({1, 2, 1, 1}), Counting({3, 1, 1, 1})}, grouped, kShapeMismatch,
               "does not divide into 2 groups");
  table.Refuse("conv2d", "a missing axis", {Counting({2, 1, 1}), Counting({2, 1, 1, 1})}, grouped,
               kShapeMismatch, "2 spatial axes");

  table.Add(
      "conv3d", "each setting by axis",
      {Pattern({1, 2, 3, 2, 3}), Pattern({1, 2, 2, 1, 2}), "[0.5]"},
      [](In x) { return Conv3d(x[0], x[1], x[2], {.strides = {1, 1, 2}, .pads = {0, 0, 1}}); },
      {"[[[[[1.125, -1.1875], [2.25, -1.3125]], [[2, 2.6875], [1.75, 2.5625]]]]]"});

  AddLargeConvolutions(table);
  AddUnfolding(table);
}

const CaseFamily kCases(AddConvolutionCases);

}  // namespace
}  // namespace cotangent
