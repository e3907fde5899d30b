#include "cotangent/training/evaluation/calibration.h"

#include <algorithm>
#include <cmath>

#include "cotangent/core/message.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {

CalibrationEvaluation::CalibrationEvaluation(int64_t bins) {
  CheckSetting("bins", bins, kCount);
  for (int64_t i = 1; i < bins; ++i) inner_edges_.push_back(static_cast<double>(i) / bins);
}

void CalibrationEvaluation::Count(const Batch& batch) {
  RequireLabelsOf0Or1(batch);
  for (const double p : batch.predictions) {
    if (p >= 0 && p <= 1) continue;
    Fail(ErrorCode::kOutOfRange, "a probability lies in [0, 1], but a prediction is ", p,
         ". If it is a logit, apply Softmax or Sigmoid.");
  }
  bins_.resize(batch.columns, std::vector<Bin>(inner_edges_.size() + 1));
  for (size_t i = 0; i < batch.labels.size(); ++i) {
    const double p = batch.predictions[i];
    Bin& bin =
        bins_[i % batch.columns][std::ranges::lower_bound(inner_edges_, p) - inner_edges_.begin()];
    ++bin.count;
    bin.predicted += p;
    bin.positives += batch.labels[i] == 1;
    squared_errors_ += (p - batch.labels[i]) * (p - batch.labels[i]);
  }
}

void CalibrationEvaluation::Clear() {
  bins_.clear();
  squared_errors_ = 0;
}

double CalibrationEvaluation::CalibrationError(int64_t column) const {
  double gaps = 0;
  for (const Bin& bin : Bins(column)) gaps += std::abs(bin.predicted - bin.positives);
  return gaps / rows();
}

Figures CalibrationEvaluation::Summary() const {
  double errors = 0;
  for (int64_t column = 0; column < columns(); ++column) errors += CalibrationError(column);
  return {{"brier", squared_errors_ / rows()}, {"calibration_error", errors / columns()}};
}

}  // namespace cotangent
