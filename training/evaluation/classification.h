// Figures for decisions: one class among several, or yes and no for each of several outputs.

#ifndef COTANGENT_TRAINING_EVALUATION_CLASSIFICATION_H_
#define COTANGENT_TRAINING_EVALUATION_CLASSIFICATION_H_

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "cotangent/training/evaluation/evaluation.h"

namespace cotangent {

// How the decisions for one class or output went. A ratio whose divisor is 0 is 0.
struct Outcomes {
  int64_t true_positives = 0;
  int64_t false_positives = 0;
  int64_t false_negatives = 0;
  int64_t true_negatives = 0;

  double Accuracy() const;
  double Precision() const;
  double Recall() const;
  // Recall counts beta times as much as precision.
  double FScore(double beta = 1) const;
  // sqrt(precision * recall).
  double GMeasure() const;
  double MatthewsCorrelation() const;
  double FalsePositiveRate() const;
  double FalseNegativeRate() const;
  // The mean of those two, as in SameDiff.
  double FalseAlarmRate() const;
};

// How the classes' figures become one.
enum class Averaging : uint8_t {
  kMacro,     // The mean over the classes that were labelled or predicted.
  kMicro,     // From the sums of all classes' outcomes.
  kWeighted,  // The mean, weighted by how often each class is the label.
};

// The predicted class is the first with the highest score, and the label the first with the highest
// value. One column stands for two classes: the second from 0.5 on.
//
// Its summary has "accuracy", "mcc", the macro "precision", "recall" and "f1", and, for a `top_k`
// above 1, "top_k_accuracy".
class ClassificationEvaluation final : public Evaluation {
 public:
  explicit ClassificationEvaluation(int64_t top_k = 1);

  Figures Summary() const override;

  // 0 before the first batch.
  int64_t classes() const { return std::ssize(labelled_); }
  double Accuracy() const;
  // The share of rows whose label is among the `top_k` highest scores.
  double TopKAccuracy() const;
  double MatthewsCorrelation() const;
  double Precision(Averaging averaging = Averaging::kMacro) const;
  double Recall(Averaging averaging = Averaging::kMacro) const;
  double FScore(Averaging averaging = Averaging::kMacro, double beta = 1) const;
  double GMeasure(Averaging averaging = Averaging::kMacro) const;

  // One class against the rest.
  Outcomes OfClass(int64_t label) const;
  // Int64 counts, with a row for each label and a column for each prediction.
  NDArray ConfusionMatrix() const;

 private:
  void Count(const Batch& batch) override;
  void Clear() override;
  double Averaged(Averaging averaging, const std::function<double(const Outcomes&)>& figure) const;

  int64_t top_k_;
  int64_t right_ = 0;
  int64_t in_top_k_ = 0;
  std::vector<int64_t> labelled_;  // By class, as is the next.
  std::vector<int64_t> predicted_;
  std::map<std::pair<int64_t, int64_t>, int64_t> confusion_;
};

// Each column is a decision of its own, which is yes from the threshold on. Labels are 0 or 1.
//
// Its summary has the means over the columns of "accuracy", "precision", "recall", "f1" and "mcc".
class BinaryEvaluation final : public Evaluation {
 public:
  // For logits, give 0.
  explicit BinaryEvaluation(double threshold = 0.5) : threshold_(threshold) {}

  Figures Summary() const override;
  // How the decisions of one output went.
  const Outcomes& OfColumn(int64_t column = 0) const { return outcomes_[Column(column)]; }

 private:
  void Count(const Batch& batch) override;
  void Clear() override { outcomes_.clear(); }

  double threshold_;
  std::vector<Outcomes> outcomes_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_EVALUATION_CLASSIFICATION_H_
