#include "cotangent/training/evaluation/evaluation.h"

#include <algorithm>
#include <cmath>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

Shape WithoutOnes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

void Evaluation::Add(const NDArray& predictions, const NDArray& labels,
                     const std::optional<NDArray>& mask) {
  Shape examples = predictions.shape();
  const int64_t width = predictions.rank() > 1 ? examples.back() : 1;
  if (predictions.rank() > 1) examples.pop_back();
  const auto is_like = [](const NDArray& array, const Shape& shape) {
    return WithoutOnes(array.shape()) == WithoutOnes(shape);
  };
  const bool has_columns = is_like(labels, predictions.shape());
  if (width == 0 || (!has_columns && !is_like(labels, examples)) ||
      (mask && !is_like(*mask, examples))) {
    Fail(ErrorCode::kShapeMismatch, "predictions of the shape ", Bracketed(predictions.shape()),
         " cannot be judged by labels of the shape ", Bracketed(labels.shape()),
         mask ? Text(" under a mask of the shape ", Bracketed(mask->shape())) : "", ".");
  }
  if (columns_ != 0 && width != columns_) {
    Fail(ErrorCode::kShapeMismatch, "these predictions have ", width,
         " columns, and earlier ones had ", columns_, ".");
  }

  const std::vector<double> scores = predictions.ToVector<double>();
  const std::vector<double> truths = labels.ToVector<double>();
  const std::vector<bool> counts =
      mask ? mask->ToVector<bool>() : std::vector(ElementCount(examples), true);
  Batch batch = {.columns = width};
  for (int64_t row = 0; row < std::ssize(counts); ++row) {
    if (!counts[row]) continue;
    ++batch.rows;
    std::copy_n(&scores[row * width], width, std::back_inserter(batch.predictions));
    if (has_columns) {
      std::copy_n(&truths[row * width], width, std::back_inserter(batch.labels));
      continue;
    }
    const double label = truths[row];
    if (!(label >= 0 && label < width && label == std::floor(label))) {
      Fail(ErrorCode::kOutOfRange, "the label of row ", rows_ + row, " is ", label,
           ", which is not a class from 0 to ", width - 1, ".");
    }
    for (int64_t column = 0; column < width; ++column) batch.labels.push_back(column == label);
  }
  Count(batch);
  rows_ += batch.rows;
  columns_ = width;
}

void Evaluation::Reset() {
  Clear();
  rows_ = columns_ = 0;
}

void Evaluation::RequireLabelsOf0Or1(const Batch& batch) {
  for (const double label : batch.labels) {
    if (label != 0 && label != 1)
      Fail(ErrorCode::kOutOfRange, "a label must be 0 or 1 here, not ", label, ".");
  }
}

int64_t Evaluation::Column(int64_t column) const {
  if (column < 0 || column >= columns_) {
    Fail(ErrorCode::kOutOfRange, "there is no column ", column, " among the ", columns_,
         " evaluated.");
  }
  return column;
}

}  // namespace cotangent
