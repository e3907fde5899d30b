#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/ops/nn/losses.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

const char* const kLogits = "[[1, 2, 4], [-1, 0.5, 0]]";

void AddLosses(CaseTable& table) {
  using enum ErrorCode;

  const auto mean = [](In x) { return SoftmaxCrossEntropy(x[0], x[1]); };
  const auto ignoring = [](In x) {
    return SoftmaxCrossEntropy(x[0], x[1], {.ignored_label = -100});
  };
  const char* const op = "softmax_cross_entropy";
  table.Add(op, "each reduction", {kLogits, Int64s("[2, 0]")},
            [](In x) {
              return std::vector{SoftmaxCrossEntropy(x[0], x[1], {.reduction = Reduction::kNone}),
                                 SoftmaxCrossEntropy(x[0], x[1], {.reduction = Reduction::kSum}),
                                 SoftmaxCrossEntropy(x[0], x[1])};
            },
            {"[0.169846, 2.104131]", "2.273977", "1.136988"});
  table.Add(op, "one example", {"[1, 2, 4]", Sample("0").As(DataType::kUInt8)}, mean, {"3.169846"});
  table.Add(op, "an ignored token", {Pattern({2, 2, 3}), Int64s("[[0, -100], [2, 1]]")}, ignoring,
            {"1.999356"});
  table.Add(op, "all ignored", {kLogits, Int64s("[-100, -100]")}, ignoring, {"0"});
  table.Add(op, "no examples", {Counting({0, 3}), Int64s(Counting({0}))}, mean, {"0"});
  table.Add(op, "extreme logits", {"[[1000, 0, -inf]]", Int64s("[1]")}, mean, {"1000"});
  table.AddLarge(op, "many classes", {Random({263, 131}, {-9, 9}), Int64s(Random({263}, {0, 131}))},
                 mean);
  table.AddLarge(op, "transposed, with an ignored class",
                 {Random({10, 70}), Random({70}, {0, 10}).As(DataType::kInt32)}, [](In x) {
                   return SoftmaxCrossEntropy(Transpose(x[0]), x[1], {Reduction::kNone, 3});
                 });
  table.Refuse(op, "a label too large", {kLogits, Int64s("[0, 3]")}, mean, kOutOfRange, "label");
  table.Refuse(op, "a negative label", {kLogits, Int64s("[-1, 0]")}, ignoring, kOutOfRange,
               "label");
  table.Refuse(op, "too few labels", {kLogits, Int64s("[0]")}, mean, kShapeMismatch,
               "the labels must have");

  const auto mse = [](In x) { return MeanSquaredError(x[0], x[1]); };
  table.Add("mean_squared_error", "a matrix", {"[[1, 3], [0, 2]]", "[[0, 1], [0, -1]]"}, mse,
            {"3.5"});
  table.AddLarge("mean_squared_error", "odd sizes", {Random({37, 131}), Random({37, 131})}, mse);
  table.Refuse("mean_squared_error", "shapes that would broadcast", {"[[1], [2]]", "[1, 2]"}, mse,
               kShapeMismatch, "to match the prediction");
}

void AddSoftmaxCases(CaseTable& table) {
  using enum ErrorCode;

  const auto softmax = [](In x) { return std::vector{Softmax(x[0]), Softmax(x[0], 0)}; };
  const auto logarithm = [](In x) { return std::vector{LogSoftmax(x[0]), LogSoftmax(x[0], 0)}; };
  const auto rows = [](In x) { return Softmax(x[0]); };
  table.Add("softmax", "rows and columns", {kLogits}, softmax,
            {"[[0.04201007, 0.1141952, 0.8437947], [0.1219517, 0.5465494, 0.331499]]",
             "[[0.8807971, 0.8175745, 0.9820138], [0.1192029, 0.1824255, 0.01798621]]"});
  table.Add("softmax", "extreme logits", {"[[1000, 1000, -inf], [-1000, -2000, -2000]]"}, rows,
            {"[[0.5, 0.5, 0], [1, 0, 0]]"});
  table.Add("softmax", "one class", {"[[3], [-2]]"}, rows, {"[[1], [1]]"});
  table.Add("softmax", "no rows", {Counting({0, 3})}, rows, {Counting({0, 3})});
  table.AddForward("softmax", "NaN spreads along its row", {"[[nan, 0], [0, 0]]"}, rows,
                   {"[[nan, nan], [0.5, 0.5]]"});
  table.AddLarge("softmax", "odd sizes", {Random({263, 131}, {-9, 9})}, softmax);
  table.AddLarge("softmax", "a middle axis and a transpose", {Random({5, 17, 37})},
                 [](In x) { return std::vector{Softmax(x[0], 1), Softmax(Transpose(x[0]) * 2)}; });
  table.Refuse(
      "softmax", "an axis outside", {"[1]"}, [](In x) { return Softmax(x[0], 1); }, kOutOfRange,
      "axis 1 is out of range");

  table.Add("log_softmax", "rows and columns", {kLogits}, logarithm,
            {"[[-3.169846, -2.169846, -0.169846], [-2.104131, -0.6041306, -1.104131]]",
             "[[-0.126928, -0.2014133, -0.01814993], [-2.126928, -1.701413, -4.01815]]"});
  table.Add("log_softmax", "extreme logits", {"[1000, 0]"}, [](In x) { return LogSoftmax(x[0]); },
            {"[0, -1000]"});
  table.AddLarge("log_softmax", "odd sizes", {Random({37, 131}, {-9, 9})}, logarithm);

  AddLosses(table);
}

const CaseFamily kCases(AddSoftmaxCases);

}  // namespace
}  // namespace cotangent
