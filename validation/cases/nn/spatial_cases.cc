#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/nn/convolution.h"
#include "cotangent/ops/nn/pooling.h"
#include "cotangent/ops/nn/spatial/blocks.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;
using enum WeightLayout;

void AddConvolutions(CaseTable& table) {
  table.AddGolden("conv1d", "causal and grouped", [](In x) {
    return Conv1d(x[0], x[1],
                  {.strides = {2}, .dilations = {2}, .padding = Padding::kCausal, .groups = 2});
  });
  table.AddGolden("conv2d", "SameDiff's layouts, in groups", [](In x) {
    return Conv2d(x[0], x[1], x[2],
                  {.groups = 2, .channels_last = true, .weight_layout = kWindowFirst});
  });
  table.AddGolden("conv3d", "the window inside, in groups", [](In x) {
    return Conv3d(x[0], x[1], {.groups = 2, .weight_layout = kWindowInside});
  });
  table.Refuse(
      "conv1d", "causal padding and pads", {"[[[1]]]", "[[[1]]]"},
      [](In x) { return Conv1d(x[0], x[1], {.pads = {1}, .padding = Padding::kCausal}); },
      kInvalidArgument, "not both");

  const char* const op = "depthwise_conv";
  const auto depthwise = [](In x) { return DepthwiseConv(x[0], x[1]); };
  table.AddGolden(op, "SameDiff's layouts", [](In x) {
    return DepthwiseConv(x[0], x[1], x[2],
                         {.strides = {1, 2}, .channels_last = true, .weight_layout = kWindowFirst});
  });
  table.AddGolden(op, "separable", [](In x) {
    return SeparableConv(x[0], x[1], x[2], x[3], {.strides = {1, 2}, .pads = {0, 1}});
  });
  table.Add(op, "no channels", {Counting({1, 0, 3}), Counting({2, 0, 2})}, depthwise,
            {Counting({1, 0, 2})});
  table.Refuse(op, "channels that differ", {Counting({1, 2, 1}), Counting({2, 1, 1})}, depthwise,
               kShapeMismatch, "[multiplier, channels, window...]");
  table.Refuse(
      op, "groups", {"[[[1]]]", "[[[1]]]"},
      [](In x) { return DepthwiseConv(x[0], x[1], {.groups = 2}); }, kInvalidArgument,
      "leave groups at 1");
  table.Refuse(
      op, "wide pointwise weights", {"[[[1, 2]]]", "[[[1]]]", "[[[1, 2]]]"},
      [](In x) { return SeparableConv(x[0], x[1], x[2]); }, kShapeMismatch,
      "the weights must have");
}

void AddTransposed(CaseTable& table) {
  const char* const op = "conv_transpose";
  const auto plain = [](In x) { return ConvTranspose(x[0], x[1]); };
  table.AddGolden(op, "every setting differs by axis", [](In x) {
    return ConvTranspose(x[0], x[1], x[2],
                         {.strides = {2, 1},
                          .dilations = {1, 2},
                          .pads = {0, 1},
                          .output_padding = {1, 0},
                          .groups = 2});
  });
  table.AddGolden(op, "output padding beyond the stride", [](In x) {
    return ConvTranspose(x[0], x[1], {.dilations = {3}, .pads = {1}, .output_padding = {2}});
  });
  table.AddGolden(op, "a volume in SameDiff's layouts", [](In x) {
    return ConvTranspose(x[0], x[1], {.channels_last = true, .weight_layout = kWindowFirst});
  });
  table.AddGolden(op, "same padding", [](In x) {
    return std::vector{ConvTranspose(x[0], x[1], {.strides = {2}, .padding = Padding::kSameUpper}),
                       ConvTranspose(x[0], x[1], {.strides = {2}, .padding = Padding::kSameLower})};
  });
  table.Add(op, "same padding, and a fed stride longer than the window",
            {"[[[1, 2]]]", "[[[1, 10]]]", Setting("[3]")},
            [](In x) {
              return ConvTranspose(x[0], x[1],
                                   {.strides = AsDims(x[2]), .padding = Padding::kSameUpper});
            },
            {"[[[1, 10, 0, 2, 20, 0]]]"});
  table.Add(op, "no examples", {Counting({0, 1, 2}), "[[[1, 2]]]"}, plain, {Counting({0, 1, 3})});
  table.Refuse(op, "channels that differ", {Counting({1, 2, 1}), Counting({1, 2, 1})}, plain,
               kShapeMismatch, "the channels differ");
  table.Refuse(
      op, "pads longer than the result", {"[[[1]]]", "[[[1]]]"},
      [](In x) { return ConvTranspose(x[0], x[1], {.pads = {1}}); }, kInvalidArgument,
      "with the pads taken off");
}

std::vector<SDVariable> Listed(const MaxPoolResult& result) {
  return {result.values, result.indices};
}

void AddPooling(CaseTable& table) {
  table.AddGolden("average_pool", "channels last", [](In x) {
    return AveragePool(x[0], {3, 2},
                       {.pads = {1, 0}, .count_padding = true, .channels_last = true});
  });
  table.AddGolden("p_norm_pool", "three orders", [](In x) {
    const auto pool = [&](double p) { return PNormPool(x[0], {2}, p, {.strides = {2, 1}}); };
    return std::vector{pool(1), pool(2), pool(3)};
  });
  table.Add("p_norm_pool", "a zero, and an overhang", {"[[[0, -2, 3]]]"},
            [](In x) { return PNormPool(x[0], {2}, 2, {.ceil_mode = true}); }, {"[[[2, 3]]]"});
  table.Refuse(
      "p_norm_pool", "p below 1", {"[[[1]]]"}, [](In x) { return PNormPool(x[0], {1}, 0.5); },
      kInvalidArgument, "p must be 1 or more");

  table.AddGolden("max_pool_indices", "every setting differs by axis", [](In x) {
    return Listed(MaxPoolWithIndices(
        x[0], {2, 3}, {.strides = {2, 1}, .dilations = {2, 1}, .pads = {0, 1}, .ceil_mode = true}));
  });
  table.AddForward(
      "max_pool_indices", "padding, infinity, a tie and NaN", {"[[[-inf], [2], [2], [1], [nan]]]"},
      [](In x) {
        return Listed(MaxPoolWithIndices(x[0], {2}, {.pads = {3, 0}, .channels_last = true}));
      },
      {"[[[-inf], [-inf], [2], [nan]]]", Int64s("[[[-1], [0], [1], [4]]]")});

  const char* const op = "morphological_dilation";
  const auto dilate = [](In x) { return MorphologicalDilation(x[0], x[1]); };
  table.AddGolden(op, "SameDiff's layouts", [](In x) {
    return MorphologicalDilation(x[0], x[1],
                                 {.strides = {1, 2},
                                  .dilations = {2, 1},
                                  .padding = Padding::kSameUpper,
                                  .channels_last = true});
  });
  table.Add(op, "a line", {"[[[1, 5, 2]]]", "[[0, 1]]"}, dilate, {"[[[6, 5]]]"});
  table.Refuse(op, "too many channels", {"[[[1]]]", "[[0], [1]]"}, dilate, kShapeMismatch,
               "the weights must have");
}

template <SDVariable (*Pool)(const Input&, const GlobalPoolOptions&)>
void AddGlobalPool(CaseTable& table, const char* op) {
  table.AddGolden(op, "over time, with a row all masked", [](In x) { return Pool(x[0], {x[1]}); });
  table.AddGolden(op, "over space, with and without a mask", [](In x) {
    return std::vector{Pool(x[0], {.mask = x[1], .channels_last = true}),
                       Pool(x[0], {.keep_dims = true, .channels_last = true})};
  });
  table.Add(op, "no positions", {Counting({1, 2, 0})}, [](In x) { return Pool(x[0], {}); },
            {"[[0, 0]]"});
  table.Refuse(
      op, "a mask with channels", {"[[[1]]]", "[[[1]]]"}, [](In x) { return Pool(x[0], {x[1]}); },
      kShapeMismatch, "less the channels");
}

SDVariable GlobalThreeNorm(const Input& x, const GlobalPoolOptions& options) {
  return GlobalPNormPool(x, 3, options);
}

void AddPatches(CaseTable& table) {
  table.AddGolden("unfold", "patches", [](In x) {
    return ExtractPatches(x[0], {2}, {.strides = {1, 2}, .pads = {0, 1}});
  });
  table.AddGolden("unfold", "patches, with the channels last", [](In x) {
    return ExtractPatches(x[0], {2}, {.dilations = {1, 2}, .channels_last = true});
  });
  table.Add("fold", "covering all, with the channels last", {Counting({1, 2, 2, 2})},
            [](In x) {
              return Fold(x[0], {3}, {2},
                          {.strides = {2}, .cover_all = true, .channels_last = true});
            },
            {"[[[1, 2], [3, 4], [5, 6]]]"});
}

void AddBlocks(CaseTable& table) {
  const auto to_depth = [](In x) { return SpaceToDepth(x[0], {2}, {.channel_major = true}); };
  const auto from_depth = [](In x) { return DepthToSpace(x[0], {2}, {.channel_major = true}); };
  table.AddGolden(
      "space_to_depth", "channels last",
      [](In x) { return SpaceToDepth(x[0], {2, 3}, {.channels_last = true}); }, kAnyType);
  table.AddGolden(
      "depth_to_space", "channels last",
      [](In x) { return DepthToSpace(x[0], {2, 3}, {.channels_last = true}); }, kAnyType);
  table.AddGolden("space_to_depth", "channel major", to_depth);
  table.AddGolden("depth_to_space", "channel major", from_depth);
  table.Add("depth_to_space", "no examples", {Counting({0, 2, 3})}, from_depth,
            {Counting({0, 1, 6})});
  table.Refuse("space_to_depth", "an odd size", {"[[[1, 2, 3]]]"}, to_depth, kShapeMismatch,
               "do not tile");
  table.Refuse("depth_to_space", "too few channels", {Counting({1, 2, 1, 1})}, from_depth,
               kShapeMismatch, "does not divide into 4");

  const char* const name = "pads, with the channels last";
  table.AddGolden(
      "space_to_batch", name,
      [](In x) {
        return SpaceToBatch(x[0], {2, 3}, {.pads = {1, 0, 0, 1}, .channels_last = true});
      },
      kNumbers);
  table.AddGolden(
      "batch_to_space", name,
      [](In x) {
        return BatchToSpace(x[0], {2, 3}, {.pads = {1, 0, 0, 1}, .channels_last = true});
      },
      kNumbers);
  table.Add("space_to_batch", "a fed block", {Counting({1, 1, 4}), Setting("[2]")},
            [](In x) { return SpaceToBatch(x[0], AsDims(x[1])); }, {"[[[1, 3]], [[2, 4]]]"});
  table.Refuse(
      "batch_to_space", "cropping too much", {Counting({2, 1, 1})},
      [](In x) { return BatchToSpace(x[0], {2}, {.pads = {2}}); }, kInvalidArgument,
      "with the pads taken off");

  table.AddGolden("upsample", "a volume", [](In x) { return Upsample(x[0], {2, 1, 3}); });
  table.Add(
      "upsample", "channels last", {"[[[1, 0], [0, 1]]]"},
      [](In x) { return Upsample(x[0], {2}, {.channels_last = true}); },
      {"[[[1, 0], [1, 0], [0, 1], [0, 1]]]"}, kAnyType);
  table.Refuse(
      "upsample", "a block of 0", {"[[[1]]]"}, [](In x) { return Upsample(x[0], {0}); },
      kInvalidArgument, "the block must be 1 or more");
}

void AddSpatialCases(CaseTable& table) {
  AddConvolutions(table);
  AddTransposed(table);
  AddPooling(table);
  AddGlobalPool<GlobalMaxPool>(table, "global_max_pool");
  AddGlobalPool<GlobalAveragePool>(table, "global_average_pool");
  AddGlobalPool<GlobalSumPool>(table, "global_sum_pool");
  AddGlobalPool<GlobalThreeNorm>(table, "global_p_norm_pool");
  AddPatches(table);
  AddBlocks(table);
}

const CaseFamily kCases(AddSpatialCases);

}  // namespace
}  // namespace cotangent
