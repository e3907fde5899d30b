// Judging predictions against labels, one batch after another. The definitions are scikit-learn's.

#ifndef COTANGENT_TRAINING_EVALUATION_EVALUATION_H_
#define COTANGENT_TRAINING_EVALUATION_EVALUATION_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// Numbers by name, such as "accuracy".
using Figures = std::map<std::string, double, std::less<>>;

// Derive from it for a metric of your own.
class Evaluation {
 public:
  virtual ~Evaluation() = default;

  // `predictions` are [..., columns], or a vector for one column. `labels` have the same shape or,
  // as class numbers, lack the columns. `mask` has an element for each row, and leaves out those
  // where it is 0. If this throws, nothing has been added.
  void Add(const NDArray& predictions, const NDArray& labels,
           const std::optional<NDArray>& mask = {});
  // Forgets all rows.
  void Reset();

  // The main figures. One that the rows so far do not define is NaN.
  virtual Figures Summary() const = 0;

  // Those added since the last reset, less the masked ones.
  int64_t rows() const { return rows_; }
  // 0 before the first batch.
  int64_t columns() const { return columns_; }

 protected:
  // Two tables in C order. A class number has become a row of zeros with a single 1.
  struct Batch {
    int64_t rows = 0;
    int64_t columns = 0;
    std::vector<double> predictions;
    std::vector<double> labels;
  };

  Evaluation() = default;
  Evaluation(const Evaluation&) = default;
  Evaluation& operator=(const Evaluation&) = default;

  // Each throws unless its argument is such.
  static void RequireLabelsOf0Or1(const Batch& batch);
  int64_t Column(int64_t column) const;

 private:
  // What a metric of your own overrides, beside `Summary`: to take in a batch, and to forget all.
  virtual void Count(const Batch& batch) = 0;
  virtual void Clear() = 0;

  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_EVALUATION_EVALUATION_H_
