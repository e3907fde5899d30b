#include "cotangent/ops/nn/normalization.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;

void AddChosenAxes(CaseTable& table) {
  const auto middle = [](In x) { return LayerNorm(x[0], x[1], {.axes = {1}}); };
  table.AddGolden("layer_norm", "a middle axis and no bias", middle);
  table.Refuse("layer_norm", "a scale for another axis", {Counting({1, 3, 2}), "[1, 1]"}, middle,
               kShapeMismatch, "the scale must have");

  const auto rms = [](In x) { return RmsNorm(x[0], x[1]); };
  table.AddGolden("rms_norm", "two axes", rms);
  table.AddGolden("rms_norm", "the first axis",
                  [](In x) { return RmsNorm(x[0], x[1], {.epsilon = 0.5, .axes = {0}}); });
  table.Add("rms_norm", "squares that overflow float16", {"[512, -512]", "[1, 2]"}, rms,
            {"[1, -2]"});
  table.Add("rms_norm", "no rows", {Counting({0, 2}), "[1, 2]"}, rms, {Counting({0, 2})});

  table.AddGolden("batch_norm", "channels last",
                  [](In x) { return BatchNorm(x[0], x[1], x[2], x[3], x[4], {.axes = {-1}}); });
  table.AddGolden("batch_norm_training", "two axes", [](In x) {
    const BatchNormResult result = BatchNormTraining(x[0], x[1], x[2], {.axes = {0, -1}});
    return std::vector{result.output, result.mean, result.variance};
  });
}

void AddChannelNorms(CaseTable& table) {
  const auto two_groups = [](In x) { return GroupNorm(x[0], x[1], x[2], 2); };
  table.AddGolden("group_norm", "two groups", two_groups);
  table.AddGolden("group_norm", "one group, with the channels last", [](In x) {
    return GroupNorm(x[0], x[1], x[2], 1, {.epsilon = 0.25, .channels_last = true});
  });
  table.Add("group_norm", "no examples", {Counting({0, 2, 3}), "[1, 2]", "[3, 4]"}, two_groups,
            {Counting({0, 2, 3})});
  table.Refuse("group_norm", "channels that do not divide",
               {"[[1, 2, 3]]", "[1, 1, 1]", "[0, 0, 0]"}, two_groups, kShapeMismatch,
               "does not divide into 2 groups");
  table.Refuse(
      "group_norm", "no groups", {"[[1]]", "[1]", "[0]"},
      [](In x) { return GroupNorm(x[0], x[1], x[2], 0); }, kInvalidArgument, "1 or more");

  table.AddGolden("instance_norm", "images", [](In x) { return InstanceNorm(x[0], x[1], x[2]); });
  table.Add(
      "instance_norm", "channels last", {"[[[1, 0], [3, -2]]]", "[1, 2]", "[0, 4]"},
      [](In x) { return InstanceNorm(x[0], x[1], x[2], {.epsilon = 3, .channels_last = true}); },
      {"[[[-0.5, 5], [0.5, 3]]]"});

  const char* const op = "local_response_norm";
  table.AddGolden(op, "an odd size", [](In x) {
    return LocalResponseNorm(x[0], 3, {.alpha = 2, .beta = 0.5, .bias = 1.5});
  });
  table.AddGolden(op, "an even size, channels last", [](In x) {
    return LocalResponseNorm(x[0], 2, {.alpha = 3, .channels_last = true});
  });
  table.Add(op, "no channels", {Counting({1, 0, 2})},
            [](In x) { return LocalResponseNorm(x[0], 3); }, {Counting({1, 0, 2})});
  table.Refuse(
      op, "a size of 0", {"[[1]]"}, [](In x) { return LocalResponseNorm(x[0], 0); },
      kInvalidArgument, "the size must be 1 or more");
}

void AddNormCases(CaseTable& table) {
  AddChosenAxes(table);
  AddChannelNorms(table);
}

const CaseFamily kCases(AddNormCases);

}  // namespace
}  // namespace cotangent
