#include "cotangent/training/evaluation/roc.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace cotangent {
namespace {

struct Areas {
  double roc = 0;
  double precision_recall = 0;
};

Areas AreasUnder(const std::vector<RocEvaluation::Point>& curve) {
  Areas areas;
  Outcomes last;
  for (const auto& [threshold, now] : curve) {
    areas.roc += (now.false_positives - last.false_positives) *
                 ((now.true_positives + last.true_positives) / 2.0);
    areas.precision_recall += (now.true_positives - last.true_positives) * now.Precision();
    last = now;
  }
  const double positives = last.true_positives;
  return {areas.roc / (positives * last.false_positives), areas.precision_recall / positives};
}

}  // namespace

void RocEvaluation::Count(const Batch& batch) {
  RequireLabelsOf0Or1(batch);
  scores_.resize(batch.columns);
  for (size_t i = 0; i < batch.labels.size(); ++i) {
    const double score = std::fmax(batch.predictions[i], -std::numeric_limits<double>::infinity());
    scores_[i % batch.columns].emplace_back(score, batch.labels[i] == 1);
  }
}

std::vector<RocEvaluation::Point> RocEvaluation::Curve(int64_t column) const {
  std::vector<std::pair<double, bool>> ranked = scores_[Column(column)];
  std::ranges::sort(ranked, std::greater());
  const int64_t positives = std::ranges::count(ranked, true, &std::pair<double, bool>::second);
  Outcomes outcomes = {.false_negatives = positives, .true_negatives = rows() - positives};
  std::vector<Point> curve;
  for (const auto& [score, is_positive] : ranked) {
    ++(is_positive ? outcomes.true_positives : outcomes.false_positives);
    --(is_positive ? outcomes.false_negatives : outcomes.true_negatives);
    if (!curve.empty() && curve.back().threshold == score) curve.pop_back();
    curve.push_back({score, outcomes});
  }
  return curve;
}

double RocEvaluation::Auroc(int64_t column) const { return AreasUnder(Curve(column)).roc; }

double RocEvaluation::Auprc(int64_t column) const {
  return AreasUnder(Curve(column)).precision_recall;
}

Figures RocEvaluation::Summary() const {
  Areas sums;
  double defined = 0;
  for (int64_t column = 0; column < columns(); ++column) {
    const Areas areas = AreasUnder(Curve(column));
    if (std::isnan(areas.roc)) continue;
    sums.roc += areas.roc;
    sums.precision_recall += areas.precision_recall;
    ++defined;
  }
  return {{"auroc", sums.roc / defined}, {"auprc", sums.precision_recall / defined}};
}

}  // namespace cotangent
