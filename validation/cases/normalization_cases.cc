#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

std::vector<SDVariable> WithStatistics(const BatchNormResult& result) {
  return {result.output, result.mean, result.variance};
}

void AddNormalizationCases(CaseTable& table) {
  using enum ErrorCode;

  const char* const matrix = "[[1, 2, 4], [-1, 0.5, 0]]";
  const char* const scale = "[1, 2, 0.5]";
  const char* const bias = "[0, 1, -1]";

  const auto layer_norm = [](In x) { return LayerNorm(x[0], x[1], x[2]); };
  table.Add("layer_norm", "rows", {matrix, scale, bias}, layer_norm,
            {"[[-1.069042, 0.4654792, -0.331849], [-1.336289, 3.138062, -0.8663711]]"});
  table.Add("layer_norm", "two axes and a large epsilon",
            {Pattern({2, 2, 2}), Counting({2, 2}), Pattern({2, 2})},
            [](In x) { return LayerNorm(x[0], x[1], x[2], {.epsilon = 0.5}); },
            {"[[[-2.304093, 1.343274], [-1.764911, 5.46637]], [[-1.117547, -1.354345], [2.281518, "
             "0.7201871]]]"});
  table.Add("layer_norm", "a constant row", {"[0.5, 0.5, 0.5]", scale, bias}, layer_norm, {bias},
            kWideFloats);
  table.Add(
      "layer_norm", "far from zero", {"[4095, 4097]", "[1, 1]", "[0, 0]"},
      [](In x) { return LayerNorm(x[0], x[1], x[2], {.epsilon = 3}); }, {"[-0.5, 0.5]"},
      kWideFloats);
  table.Add("layer_norm", "no rows", {Counting({0, 3}), scale, bias}, layer_norm,
            {Counting({0, 3})});
  table.AddLarge("layer_norm", "tokens", {Random({4, 70, 131}), Random({131}), Random({131})},
                 layer_norm);
  table.AddLarge("layer_norm", "a transpose", {Random({17, 37}), Random({17}), Random({17})},
                 [](In x) { return LayerNorm(Transpose(x[0]), x[1], x[2]); });
  table.Refuse("layer_norm", "a short scale", {matrix, "[1]", bias}, layer_norm, kShapeMismatch,
               "the scale must have");
  table.Refuse(
      "layer_norm", "a negative epsilon", {matrix, scale, bias},
      [](In x) { return LayerNorm(x[0], x[1], x[2], {.epsilon = -1}); }, kInvalidArgument,
      "epsilon");

  const auto inference = [](In x) { return BatchNorm(x[0], x[1], x[2], x[3], x[4]); };
  table.Add("batch_norm", "given statistics", {matrix, scale, bias, "[0.5, 1, 2]", "[1, 4, 0.25]"},
            inference, {"[[0.4999975, 1.999999, 0.99996], [-1.499993, 0.5000006, -2.99996]]"});
  table.AddLarge(
      "batch_norm", "images",
      {Random({2, 17, 5, 7}), Random({17}), Random({17}), Random({17}), Random({17}, {0.5, 2})},
      inference);
  table.Refuse("batch_norm", "a short mean", {matrix, scale, bias, "[0]", scale}, inference,
               kShapeMismatch, "for each channel");

  const auto training = [](In x) { return BatchNormTraining(x[0], x[1], x[2]).output; };
  const char* const op = "batch_norm_training";
  table.Add(op, "features", {Pattern({3, 2}), "[1, 2]", "[0, -1]"}, training,
            {"[[-1.224729, -0.595942], [0, 1.222319], [1.224729, -3.626377]]"});
  table.Add(
      op, "gradients of the statistics", {Pattern({2, 2, 2}), "[1, 2]", "[0, -1]"},
      [](In x) { return WithStatistics(BatchNormTraining(x[0], x[1], x[2], {.epsilon = 0.25})); },
      {"[[[-1.074172, 0.9309493], [-3.148345, 0.8618987]], [[0.6445034, -0.5012804], [0.2890068, "
       "-2.002561]]]",
       "[-0.3125, 0.4375]", "[0.5117188, 0.5117188]"});
  table.Add(
      op, "far from zero", {"[[4095], [4097]]", "[1]", "[0]"},
      [](In x) { return BatchNormTraining(x[0], x[1], x[2], {.epsilon = 3}).output; },
      {"[[-0.5], [0.5]]"}, kWideFloats);
  table.AddLarge(op, "17 channels", {Random({5, 17, 21, 19}), Random({17}), Random({17})},
                 training);
  table.AddLarge(op, "70 features", {Random({37, 70}), Random({70}), Random({70})},
                 [](In x) { return WithStatistics(BatchNormTraining(x[0], x[1], x[2])); });
  table.AddLarge(op, "channels last, a residual and a ReLU",
                 {Random({3, 5, 7, 70}), Random({70}), Random({70})}, [](In x) {
                   const SDVariable image = Transpose(x[0], {0, 3, 1, 2});
                   return Relu(BatchNormTraining(image, x[1], x[2]).output + image);
                 });
  table.Refuse(op, "no channel axis", {"[1, 2]", "[1]", "[0]"}, training, kShapeMismatch,
               "[batch, channels, ...]");
}

const CaseFamily kCases(AddNormalizationCases);

}  // namespace
}  // namespace cotangent
