#include "cotangent/ops/nn/losses.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using enum ErrorCode;
using enum Reduction;

std::vector<SDVariable> EachReduction(SDVariable (*loss)(In, Reduction), In x) {
  return {loss(x, kNone), loss(x, kSum), loss(x, kMean), loss(x, kMeanByNonzeroWeights)};
}

void AddReductions(CaseTable& table) {
  const char* const op = "mean_squared_error";
  const auto each = [](In inputs) {
    return EachReduction(
        [](In x, Reduction reduction) { return MeanSquaredError(x[0], x[1], {reduction, x[2]}); },
        inputs);
  };
  table.AddGolden(op, "each reduction", each);
  table.AddGolden(op, "each reduction of a mask", each);
  table.Add(op, "a mask that keeps nothing", {"[1, 2]", "[3, 5]", Bools("[0, 0]")}, each,
            {"[0, 0]", "0", "0", "0"});
  table.AddForward(op, "a weight of 0 hides NaN", {"[nan, 2]", "[3, 5]", "[0, 2]"}, each,
                   {"[0, 18]", "18", "9", "18"});
  table.Add(op, "no losses", {Counting({0}), Counting({0}), "2"}, each,
            {Counting({0}), "0", "0", "0"});
  table.Add(op, "scalars", {"1", "3", "2"}, each, {"8", "8", "4", "8"});
  table.Refuse(op, "more weights than losses", {"[1]", "[3]", "[[1, 2]]"}, each, kShapeMismatch,
               "the weights must broadcast");
  table.Refuse(op, "integer weights", {"[1]", "[3]", Int64s("[1]")}, each, kTypeMismatch,
               "the types differ");
}

void AddRegression(CaseTable& table) {
  table.AddGolden("mean_absolute_error", "with and without weights", [](In x) {
    return std::vector{MeanAbsoluteError(x[0], x[1]),
                       MeanAbsoluteError(x[0], x[1], {.weights = x[2]})};
  });

  const char* const pairwise = "mean_pairwise_squared_error";
  const auto each_example = [](In x) { return MeanPairwiseSquaredError(x[0], x[1], {kNone}); };
  table.AddGolden(pairwise, "images",
                  [](In x) { return MeanPairwiseSquaredError(x[0], x[1], {kNone, x[2]}); });
  table.Add(pairwise, "no pairs", {"[[1], [2]]", "[[3], [7]]"}, each_example, {"[0, 0]"});
  table.Refuse(pairwise, "no batch", {"1", "2"}, each_example, kShapeMismatch, "[batch, ...]");

  const auto l2 = [](In x) { return L2Loss(x[0]); };
  table.Add("l2_loss", "a matrix", {"[[1, -2], [0, 3]]"}, l2, {"7"});
  table.Add("l2_loss", "nothing", {Counting({0})}, l2, {"0"});

  table.AddGolden("huber_loss", "both pieces, and no error", [](In x) {
    return std::vector{HuberLoss(x[0], x[1]), HuberLoss(x[0], x[1], {kNone, x[2], 1.5})};
  });
  table.Refuse(
      "huber_loss", "a delta of 0", {"1", "2"},
      [](In x) { return HuberLoss(x[0], x[1], {.delta = 0}); }, kInvalidArgument,
      "delta must be positive");
  table.AddGolden("cosine_distance_loss", "each axis", [](In x) {
    return std::vector{CosineDistanceLoss(x[0], x[1]),
                       CosineDistanceLoss(x[0], x[1], {kNone, x[2], 0})};
  });
  table.AddGolden("poisson_loss", "plain and full", [](In x) {
    return std::vector{PoissonLoss(x[0], x[1]), PoissonLoss(x[0], x[1], {kNone, x[2], true})};
  });
}

void AddBinary(CaseTable& table) {
  table.AddGolden("hinge_loss", "both sides of both margins",
                  [](In x) { return HingeLoss(x[0], x[1], {kNone, x[2]}); });
  table.Refuse(
      "hinge_loss", "integer labels", {"[1]", Int64s("[1]")},
      [](In x) { return HingeLoss(x[0], x[1]); }, kTypeMismatch, "it needs floats");
  table.AddGolden("log_loss", "two epsilons", [](In x) {
    return std::vector{LogLoss(x[0], x[1], {kNone, x[2], 0}),
                       LogLoss(x[0], x[1], {.epsilon = 0.25})};
  });
  table.AddForward("log_loss", "certainty", {"[0, 1, 0, 1]", "[0, 1, 1, 0]"},
                   [](In x) {
                     return std::vector{LogLoss(x[0], x[1], {.reduction = kNone, .epsilon = 0}),
                                        LogLoss(x[0], x[1])};
                   },
                   {"[0, 0, inf, inf]", "8.059048"});

  const char* const op = "sigmoid_cross_entropy";
  table.AddGolden(op, "weights and smoothing", [](In x) {
    return std::vector{SigmoidCrossEntropy(x[0], x[1]),
                       SigmoidCrossEntropy(x[0], x[1], {kNone, x[2], 0.25})};
  });
  table.AddGolden(op, "zero and the tails",
                  [](In x) { return SigmoidCrossEntropy(x[0], x[1], {kNone}); });
  table.Refuse(
      op, "too much smoothing", {"1", "1"},
      [](In x) { return SigmoidCrossEntropy(x[0], x[1], {.label_smoothing = 2}); },
      kInvalidArgument, "label_smoothing must lie in [0, 1]");
}

void AddCrossEntropy(CaseTable& table) {
  const char* const op = "softmax_cross_entropy";
  const auto by_class = [](In x) {
    return SoftmaxCrossEntropy(x[0], x[1],
                               {.ignored_label = -100, .class_weights = x[2], .axis = 1});
  };
  table.AddGolden(op, "class weights, an ignored label and a middle axis", by_class);
  table.AddGolden(op, "smoothing and an ignored label", [](In x) {
    return SoftmaxCrossEntropy(x[0], x[1], {.ignored_label = 1, .label_smoothing = 0.25});
  });
  table.AddGolden(op, "each reduction of weights", [](In inputs) {
    return EachReduction(
        [](In x, Reduction reduction) {
          return SoftmaxCrossEntropy(x[0], x[1], {reduction, -100, x[2]});
        },
        inputs);
  });
  table.Refuse(op, "too few class weights", {"[[1, 2]]", Int64s("[0]"), "[1]"}, by_class,
               kShapeMismatch, "x2 is float32[");

  const char* const dense = "dense_softmax_cross_entropy";
  const auto plain = [](In x) { return SoftmaxCrossEntropy(x[0], x[1]); };
  table.AddGolden(dense, "weights, smoothing and each axis", [](In x) {
    return std::vector{
        SoftmaxCrossEntropy(x[0], x[1], {.weights = x[2]}),
        SoftmaxCrossEntropy(x[0], x[1], {.reduction = kNone, .label_smoothing = 0.25, .axis = 0})};
  });
  table.AddForward(dense, "a class that is ruled out", {"[0, 0, -inf]", "[1, 0, 0]"}, plain,
                   {"0.6931472"});
  table.Add(dense, "no examples", {Counting({0, 2}), Counting({0, 2})}, plain, {"0"});
  table.Refuse(dense, "class numbers as floats", {"[[1, 2]]", "[1]"}, plain, kShapeMismatch,
               "as floats, the labels must have");
  table.Refuse(dense, "an ignored label", {"[[1, 2]]", "[[1, 0]]", "[1, 1]"}, by_class,
               kInvalidArgument, "need integer labels");
}

void AddCtc(CaseTable& table) {
  const char* const op = "ctc_loss";
  const auto whole = [](In x) { return CtcLoss(x[0], x[1], {kNone}); };
  const auto with_lengths = [](In x) {
    return CtcLoss(x[0], x[1], {.reduction = kNone, .logit_lengths = x[2], .label_lengths = x[3]});
  };
  table.AddGolden(op, "repeats, lengths and an empty target", with_lengths);
  table.AddGolden(op, "the last class as the blank, and weights",
                  [](In x) { return CtcLoss(x[0], x[1], {.weights = x[2], .blank = -1}); });

  // Three of the four equally likely paths spell the label, and all of them tie.
  const Sample even = "[[[0, 0], [0, 0]]]";
  table.Add(op, "ties", {even, Sample("[[1]]").As(DataType::kUInt8)}, whole, {"[0.2876821]"});
  table.Add(op, "no labels", {even, Int64s(Counting({1, 0}))}, whole, {"[1.386294]"});
  table.AddForward(op, "no room for a blank between repeats", {even, Int64s("[[1, 1]]")}, whole,
                   {"[inf]"});
  table.AddForward(op, "no steps",
                   {Counting({2, 0, 2}), Int64s("[[1], [1]]"), Int64s("[0, 0]"), Int64s("[0, 1]")},
                   with_lengths, {"[0, inf]"});
  table.AddForward(op, "no examples", {Counting({0, 2, 2}), Int64s(Counting({0, 1}))}, whole,
                   {Counting({0})});
  table.Refuse(op, "the blank as a label", {even, Int64s("[[0]]")}, whole, kOutOfRange,
               "or is the blank");
  table.Refuse(op, "a label too large", {even, Int64s("[[2]]")}, whole, kOutOfRange,
               "a label is outside");
  table.Refuse(op, "a length too large", {even, Int64s("[[1]]"), Int64s("[3]"), Int64s("[1]")},
               with_lengths, kOutOfRange, "the logit lengths must lie in [0, 2]");
  table.Refuse(
      op, "a blank outside the classes", {even, Int64s("[[1]]")},
      [](In x) { return CtcLoss(x[0], x[1], {.blank = 2}); }, kOutOfRange,
      "is not among the 2 classes");
}

void AddLossCases(CaseTable& table) {
  AddReductions(table);
  AddRegression(table);
  AddBinary(table);
  AddCrossEntropy(table);
  AddCtc(table);
}

const CaseFamily kCases(AddLossCases);

}  // namespace
}  // namespace cotangent
