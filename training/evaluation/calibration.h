// Whether predicted probabilities come true as often as they say.

#ifndef COTANGENT_TRAINING_EVALUATION_CALIBRATION_H_
#define COTANGENT_TRAINING_EVALUATION_CALIBRATION_H_

#include <cstdint>
#include <vector>

#include "cotangent/training/evaluation/evaluation.h"

namespace cotangent {

// Predictions are probabilities, and labels are 0 or 1, or class numbers.
//
// Its summary has "brier", the mean over the rows of their squared errors' sum, and
// "calibration_error", the mean of that figure over the columns.
class CalibrationEvaluation final : public Evaluation {
 public:
  // The predictions in one of the equal parts of [0, 1]. An edge belongs to the part below it.
  struct Bin {
    int64_t count = 0;
    double predicted = 0;  // Their sum.
    int64_t positives = 0;
  };

  // With that many equal parts.
  explicit CalibrationEvaluation(int64_t bins = 10);

  Figures Summary() const override;

  // A reliability diagram plots positives / count against predicted / count.
  const std::vector<Bin>& Bins(int64_t column = 0) const { return bins_[Column(column)]; }
  // The mean gap between the two, over the rows.
  double CalibrationError(int64_t column = 0) const;

 private:
  void Count(const Batch& batch) override;
  void Clear() override;

  std::vector<double> inner_edges_;
  std::vector<std::vector<Bin>> bins_;  // By column.
  double squared_errors_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_EVALUATION_CALIBRATION_H_
