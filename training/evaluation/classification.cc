#include "cotangent/training/evaluation/classification.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "cotangent/core/message.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {
namespace {

double Ratio(double part, double whole) { return whole == 0 ? 0 : part / whole; }

// NaN is the lowest score.
bool IsLower(double a, double b) { return a < b || (std::isnan(a) && !std::isnan(b)); }

int64_t ClassOf(std::span<const double> row) {
  return row.size() == 1 ? row[0] >= 0.5 : std::ranges::max_element(row, IsLower) - row.begin();
}

// How many classes come before that one.
int64_t RankOf(std::span<const double> scores, int64_t label) {
  if (scores.size() == 1) return ClassOf(scores) != label;
  int64_t rank = 0;
  for (int64_t other = 0; other < std::ssize(scores); ++other) {
    rank += other < label ? !IsLower(scores[other], scores[label])
                          : IsLower(scores[label], scores[other]);
  }
  return rank;
}

}  // namespace

double Outcomes::Accuracy() const {
  const double right = true_positives + true_negatives;
  return Ratio(right, right + false_positives + false_negatives);
}

double Outcomes::Precision() const {
  return Ratio(true_positives, true_positives + false_positives);
}

double Outcomes::Recall() const { return Ratio(true_positives, true_positives + false_negatives); }

double Outcomes::FScore(double beta) const {
  const double hits = (1 + beta * beta) * true_positives;
  return Ratio(hits, hits + beta * beta * false_negatives + false_positives);
}

double Outcomes::GMeasure() const { return std::sqrt(Precision() * Recall()); }

double Outcomes::MatthewsCorrelation() const {
  const double tp = true_positives;
  const double fp = false_positives;
  const double fn = false_negatives;
  const double tn = true_negatives;
  return Ratio(tp * tn - fp * fn, std::sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)));
}

double Outcomes::FalsePositiveRate() const {
  return Ratio(false_positives, false_positives + true_negatives);
}

double Outcomes::FalseNegativeRate() const {
  return Ratio(false_negatives, false_negatives + true_positives);
}

double Outcomes::FalseAlarmRate() const { return (FalsePositiveRate() + FalseNegativeRate()) / 2; }

ClassificationEvaluation::ClassificationEvaluation(int64_t top_k) : top_k_(top_k) {
  CheckSetting("top_k", top_k, kCount);
}

void ClassificationEvaluation::Count(const Batch& batch) {
  if (batch.columns == 1) RequireLabelsOf0Or1(batch);
  labelled_.resize(std::max<int64_t>(batch.columns, 2));
  predicted_.resize(labelled_.size());
  for (int64_t row = 0; row < batch.rows; ++row) {
    const auto scores = std::span(batch.predictions).subspan(row * batch.columns, batch.columns);
    const int64_t label =
        ClassOf(std::span(batch.labels).subspan(row * batch.columns, batch.columns));
    const int64_t prediction = ClassOf(scores);
    ++labelled_[label];
    ++predicted_[prediction];
    ++confusion_[{label, prediction}];
    right_ += label == prediction;
    in_top_k_ += RankOf(scores, label) < top_k_;
  }
}

void ClassificationEvaluation::Clear() { *this = ClassificationEvaluation(top_k_); }

Figures ClassificationEvaluation::Summary() const {
  Figures figures = {{"accuracy", Accuracy()},
                     {"mcc", MatthewsCorrelation()},
                     {"precision", Precision()},
                     {"recall", Recall()},
                     {"f1", FScore()}};
  if (top_k_ > 1) figures["top_k_accuracy"] = TopKAccuracy();
  return figures;
}

double ClassificationEvaluation::Accuracy() const { return static_cast<double>(right_) / rows(); }

double ClassificationEvaluation::TopKAccuracy() const {
  return static_cast<double>(in_top_k_) / rows();
}

double ClassificationEvaluation::MatthewsCorrelation() const {
  const auto covariance = [&](double agreeing, const auto& a, const auto& b) {
    double sum = agreeing * rows();
    for (int64_t i = 0; i < classes(); ++i) sum -= static_cast<double>(a[i]) * b[i];
    return sum;
  };
  return Ratio(covariance(right_, labelled_, predicted_),
               std::sqrt(covariance(rows(), labelled_, labelled_) *
                         covariance(rows(), predicted_, predicted_)));
}

double ClassificationEvaluation::Precision(Averaging averaging) const {
  return Averaged(averaging, &Outcomes::Precision);
}

double ClassificationEvaluation::Recall(Averaging averaging) const {
  return Averaged(averaging, &Outcomes::Recall);
}

double ClassificationEvaluation::FScore(Averaging averaging, double beta) const {
  return Averaged(averaging, [beta](const Outcomes& outcomes) { return outcomes.FScore(beta); });
}

double ClassificationEvaluation::GMeasure(Averaging averaging) const {
  return Averaged(averaging, &Outcomes::GMeasure);
}

double ClassificationEvaluation::Averaged(
    Averaging averaging, const std::function<double(const Outcomes&)>& figure) const {
  if (averaging == Averaging::kMicro) return figure({right_, rows() - right_, rows() - right_});
  double sum = 0;
  double weights = 0;
  for (int64_t i = 0; i < classes(); ++i) {
    const double weight =
        averaging == Averaging::kWeighted ? labelled_[i] : labelled_[i] + predicted_[i] > 0;
    sum += weight * figure(OfClass(i));
    weights += weight;
  }
  return sum / weights;
}

Outcomes ClassificationEvaluation::OfClass(int64_t label) const {
  if (label < 0 || label >= classes()) {
    Fail(ErrorCode::kOutOfRange, "there is no class ", label, " among the ", classes(),
         " evaluated.");
  }
  const auto diagonal = confusion_.find({label, label});
  const int64_t hits = diagonal == confusion_.end() ? 0 : diagonal->second;
  return {hits, predicted_[label] - hits, labelled_[label] - hits,
          rows() - predicted_[label] - labelled_[label] + hits};
}

NDArray ClassificationEvaluation::ConfusionMatrix() const {
  NDArray matrix = NDArray::Zeros({classes(), classes()}, DataType::kInt64);
  for (const auto& [cell, count] : confusion_)
    matrix.data<int64_t>()[cell.first * classes() + cell.second] = count;
  return matrix;
}

void BinaryEvaluation::Count(const Batch& batch) {
  RequireLabelsOf0Or1(batch);
  outcomes_.resize(batch.columns);
  for (size_t i = 0; i < batch.labels.size(); ++i) {
    Outcomes& outcomes = outcomes_[i % batch.columns];
    if (batch.predictions[i] >= threshold_) {
      ++(batch.labels[i] == 1 ? outcomes.true_positives : outcomes.false_positives);
    } else {
      ++(batch.labels[i] == 1 ? outcomes.false_negatives : outcomes.true_negatives);
    }
  }
}

Figures BinaryEvaluation::Summary() const {
  const auto mean = [&](const auto& figure) {
    double sum = 0;
    for (const Outcomes& outcomes : outcomes_) sum += std::invoke(figure, outcomes);
    return sum / columns();
  };
  return {{"accuracy", mean(&Outcomes::Accuracy)},
          {"precision", mean(&Outcomes::Precision)},
          {"recall", mean(&Outcomes::Recall)},
          {"f1", mean([](const Outcomes& outcomes) { return outcomes.FScore(); })},
          {"mcc", mean(&Outcomes::MatthewsCorrelation)}};
}

}  // namespace cotangent
