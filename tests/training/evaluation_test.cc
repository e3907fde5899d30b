// The evaluation classes, held to scikit-learn. Each is fed in two batches.

#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

NDArray Given(const std::string& name) { return ParseArray(Golden("metrics", name)); }

void ExpectGolden(const std::string& name, const std::vector<double>& figures) {
  const NDArray expected = Given(name);
  EXPECT_EQ(DescribeDifference(NDArray::From({std::ssize(figures)}, figures),
                               expected.Reshape({expected.size()}), {1e-9, 0}),
            std::nullopt)
      << name;
}

void Show(Evaluation& evaluation, const NDArray& predictions, const NDArray& labels) {
  evaluation.Add(predictions, labels);
  evaluation.Reset();
  for (const Interval rows : {Interval{0, 7}, Interval{7}})
    evaluation.Add(predictions.Slice(0, rows), labels.Slice(0, rows));
}

NDArray OneHotLabels(int64_t classes) {
  return Eager([&](SDVariable x) { return OneHot(x, classes); },
               Given("labels").Cast(DataType::kInt64));
}

TEST(EvaluationTest, Classification) {
  for (const NDArray& labels : {Given("labels"), Given("labels").ExpandDims(1), OneHotLabels(6)}) {
    ClassificationEvaluation classes(2);
    Show(classes, Given("scores"), labels);
    ExpectGolden("accuracy", {classes.Summary().at("accuracy")});
    ExpectGolden("top 2", {classes.Summary().at("top_k_accuracy")});
    ExpectGolden("mcc", {classes.Summary().at("mcc")});
    ExpectGolden("confusion", classes.ConfusionMatrix().ToVector<double>());
    for (const auto& [name, how] : {std::pair("macro", Averaging::kMacro),
                                    {"micro", Averaging::kMicro},
                                    {"weighted", Averaging::kWeighted}}) {
      ExpectGolden(name, {classes.Precision(how), classes.Recall(how), classes.FScore(how),
                          classes.FScore(how, 2)});
    }
  }
}

TEST(EvaluationTest, Binary) {
  BinaryEvaluation outputs(0.3);
  Show(outputs, Given("scores").Slice(1, {0, 4}), OneHotLabels(4));
  const Figures f = outputs.Summary();
  ExpectGolden("binary",
               {f.at("accuracy"), f.at("precision"), f.at("recall"), f.at("f1"), f.at("mcc")});
  const Outcomes outcomes = {
      .true_positives = 3, .false_positives = 1, .false_negatives = 9, .true_negatives = 7};
  EXPECT_DOUBLE_EQ(outcomes.FalseAlarmRate(), (0.125 + 0.75) / 2);
  EXPECT_DOUBLE_EQ(outcomes.GMeasure(), std::sqrt(0.75 * 0.25));
}

TEST(EvaluationTest, Roc) {
  RocEvaluation roc;
  Show(roc, Given("scores"), Given("labels"));
  ExpectGolden("auroc", {roc.Auroc(0), roc.Auroc(1), roc.Auroc(2), roc.Auroc(3)});
  ExpectGolden("auprc", {roc.Auprc(0), roc.Auprc(1), roc.Auprc(2), roc.Auprc(3)});
  EXPECT_TRUE(std::isnan(roc.Auroc(4)));
  EXPECT_DOUBLE_EQ(roc.Summary().at("auroc"),
                   (roc.Auroc(0) + roc.Auroc(1) + roc.Auroc(2) + roc.Auroc(3)) / 4);
  std::vector<double> curve;
  for (const auto& [threshold, outcomes] : roc.Curve(1))
    curve.insert(curve.end(), {outcomes.FalsePositiveRate(), outcomes.Recall(), threshold});
  ExpectGolden("curve", curve);
}

TEST(EvaluationTest, Calibration) {
  CalibrationEvaluation calibration(4);
  Show(calibration, Given("scores"), Given("labels"));
  ExpectGolden("brier", {calibration.Summary().at("brier")});
  std::vector<double> diagram;
  double error = 0;
  for (const auto& [count, predicted, positives] : calibration.Bins(0)) {
    if (count == 0) continue;
    diagram.insert(diagram.end(), {static_cast<double>(positives) / count, predicted / count});
    error += count / 60.0 * std::abs(diagram.back() - diagram.end()[-2]);
  }
  ExpectGolden("reliability", diagram);
  EXPECT_NEAR(calibration.CalibrationError(0), error, 1e-15);
}

TEST(EvaluationTest, Regression) {
  RegressionEvaluation regression;
  Show(regression, Given("guesses"), Given("targets"));
  const Figures f = regression.Summary();
  ExpectGolden("regression", {f.at("mse"), f.at("mae"), f.at("rmse"), f.at("r2"), f.at("pearson")});
}

TEST(EvaluationTest, SequencesMasksAndSingleColumns) {
  ClassificationEvaluation steps;
  steps.Add(Array("[[[1, 0], [0, 1], [0, 1]]]"), Array("[[0, 0, -100]]"), Array("[[1, 1, 0]]"));
  EXPECT_TRUE(IsClose(steps.ConfusionMatrix(), "[[1, 1], [0, 0]]"));
  ClassificationEvaluation two;
  two.Add(Array("[[0.2], [0.5], [0.9]]"), Array("[0, 0, 1]"));
  EXPECT_TRUE(IsClose(two.ConfusionMatrix(), "[[1, 1], [0, 1]]"));
  EXPECT_TRUE(std::isnan(ClassificationEvaluation().Accuracy()));
}

TEST(EvaluationTest, OutcomesOfOneClassOrColumn) {
  const NDArray scores = Array("[[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.4, 0.6]]");
  const NDArray labels = Array("[[1, 0], [0, 1], [0, 1], [0, 1]]");
  ClassificationEvaluation classes;
  BinaryEvaluation outputs;
  classes.Add(scores, labels);
  outputs.Add(scores, labels);
  for (const Outcomes& second : {classes.OfClass(1), outputs.OfColumn(1)}) {
    EXPECT_THAT(second, testing::FieldsAre(1, 0, 2, 1));
  }
}

TEST(EvaluationTest, ARefusedBatchAddsNothing) {
  ClassificationEvaluation classes;
  classes.Add(Array("[[1, 0]]"), Array("[0]"));
  EXPECT_REFUSED(classes.Add(Array("[[1, 0], [1, 0]]"), Array("[0, 2]")), kOutOfRange,
                 "row 2 is 2");
  EXPECT_REFUSED(classes.Add(Array("[[1, 0]]"), Array("[0, 1, 1]")), kShapeMismatch, "[3]");
  EXPECT_REFUSED(classes.Add(Array("[[1, 0, 0]]"), Array("[0]")), kShapeMismatch,
                 "earlier ones had 2");
  EXPECT_EQ(classes.rows(), 1);
  EXPECT_REFUSED(RocEvaluation().Add(Array("[1]"), Array("[0.5]")), kOutOfRange, "0 or 1");
  EXPECT_REFUSED(CalibrationEvaluation().Add(Array("[2]"), Array("[1]")), kOutOfRange, "logit");
  EXPECT_REFUSED(RegressionEvaluation().RSquared(), kOutOfRange, "no column 0");
}

}  // namespace
}  // namespace cotangent
