// How well scores rank the rows, over all thresholds.

#ifndef COTANGENT_TRAINING_EVALUATION_ROC_H_
#define COTANGENT_TRAINING_EVALUATION_ROC_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "cotangent/training/evaluation/classification.h"

namespace cotangent {

// Each column is judged against the rest, so this serves one binary output, several, and several
// classes. Labels are 0 or 1, or class numbers. It is exact, and so keeps every score.
//
// Its summary has "auroc" and "auprc": their means over the columns that have both labels.
class RocEvaluation final : public Evaluation {
 public:
  // What saying yes from a threshold on would give.
  struct Point {
    double threshold;
    Outcomes outcomes;
  };

  Figures Summary() const override;

  // A point for each distinct score, from the highest down. NaN counts as the lowest.
  std::vector<Point> Curve(int64_t column = 0) const;
  // The area under recall against the false positive rate.
  double Auroc(int64_t column = 0) const;
  // The area under precision against recall, in steps: scikit-learn's average precision.
  double Auprc(int64_t column = 0) const;

 private:
  void Count(const Batch& batch) override;
  void Clear() override { scores_.clear(); }

  // By column: each row's score, and whether it is a positive.
  std::vector<std::vector<std::pair<double, bool>>> scores_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_EVALUATION_ROC_H_
