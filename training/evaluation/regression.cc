#include "cotangent/training/evaluation/regression.h"

#include <cmath>

namespace cotangent {

void RegressionEvaluation::Count(const Batch& batch) {
  sums_.resize(batch.columns);
  for (int64_t i = 0; i < std::ssize(batch.labels); ++i) {
    Sums& sums = sums_[i % batch.columns];
    const int64_t count = rows() + i / batch.columns + 1;
    const double prediction = batch.predictions[i];
    const double label = batch.labels[i];
    sums.squared_errors += (prediction - label) * (prediction - label);
    sums.absolute_errors += std::abs(prediction - label);

    const double prediction_step = prediction - sums.prediction_mean;
    const double label_step = label - sums.label_mean;
    sums.prediction_mean += prediction_step / count;
    sums.label_mean += label_step / count;
    sums.prediction_spread += prediction_step * (prediction - sums.prediction_mean);
    sums.label_spread += label_step * (label - sums.label_mean);
    sums.joint_spread += prediction_step * (label - sums.label_mean);
  }
}

double RegressionEvaluation::MeanSquaredError(int64_t column) const {
  return sums_[Column(column)].squared_errors / rows();
}

double RegressionEvaluation::MeanAbsoluteError(int64_t column) const {
  return sums_[Column(column)].absolute_errors / rows();
}

double RegressionEvaluation::RootMeanSquaredError(int64_t column) const {
  return std::sqrt(MeanSquaredError(column));
}

double RegressionEvaluation::RelativeSquaredError(int64_t column) const {
  const Sums& sums = sums_[Column(column)];
  return sums.label_spread == 0 ? sums.squared_errors != 0
                                : sums.squared_errors / sums.label_spread;
}

double RegressionEvaluation::RSquared(int64_t column) const {
  return 1 - RelativeSquaredError(column);
}

double RegressionEvaluation::PearsonCorrelation(int64_t column) const {
  const Sums& sums = sums_[Column(column)];
  return sums.joint_spread / (std::sqrt(sums.prediction_spread) * std::sqrt(sums.label_spread));
}

Figures RegressionEvaluation::Summary() const {
  const auto mean = [&](double (RegressionEvaluation::*figure)(int64_t) const) {
    double sum = 0;
    for (int64_t column = 0; column < columns(); ++column) sum += (this->*figure)(column);
    return sum / columns();
  };
  return {{"mse", mean(&RegressionEvaluation::MeanSquaredError)},
          {"mae", mean(&RegressionEvaluation::MeanAbsoluteError)},
          {"rmse", mean(&RegressionEvaluation::RootMeanSquaredError)},
          {"pearson", mean(&RegressionEvaluation::PearsonCorrelation)},
          {"r2", mean(&RegressionEvaluation::RSquared)}};
}

}  // namespace cotangent
