// Figures for real-valued predictions.

#ifndef COTANGENT_TRAINING_EVALUATION_REGRESSION_H_
#define COTANGENT_TRAINING_EVALUATION_REGRESSION_H_

#include <cstdint>
#include <vector>

#include "cotangent/training/evaluation/evaluation.h"

namespace cotangent {

// Its summary has the means over the columns of "mse", "mae", "rmse", "pearson" and "r2".
class RegressionEvaluation final : public Evaluation {
 public:
  Figures Summary() const override;

  double MeanSquaredError(int64_t column = 0) const;
  double MeanAbsoluteError(int64_t column = 0) const;
  double RootMeanSquaredError(int64_t column = 0) const;
  // The squared error, over that of always predicting the labels' mean. For constant labels it is 0
  // if they are met exactly, and otherwise 1.
  double RelativeSquaredError(int64_t column = 0) const;
  // 1 less that.
  double RSquared(int64_t column = 0) const;
  double PearsonCorrelation(int64_t column = 0) const;

 private:
  // The spreads are sums of products of deviations from the running means (Welford, 1962), which
  // stay accurate where a mean is far larger than the deviations.
  struct Sums {
    double squared_errors = 0;
    double absolute_errors = 0;
    double prediction_mean = 0;
    double label_mean = 0;
    double prediction_spread = 0;
    double label_spread = 0;
    double joint_spread = 0;
  };

  void Count(const Batch& batch) override;
  void Clear() override { sums_.clear(); }

  std::vector<Sums> sums_;  // By column.
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_EVALUATION_REGRESSION_H_
