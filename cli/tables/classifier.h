// What a graph's losses show about its labels and its predictions.

#ifndef COTANGENT_CLI_TABLES_CLASSIFIER_H_
#define COTANGENT_CLI_TABLES_CLASSIFIER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent::cli {

struct Classifier {
  // Its logits, and the probabilities and class numbers that the graph computes from them.
  std::vector<SDVariable> predictions;
  std::optional<int64_t> class_count;
};

// The classifier whose loss takes that input as its labels, if there is one.
std::optional<Classifier> FindClassifier(const SDVariable& labels);

// For a prediction with one score for each row, the score above which the second class wins.
double ThresholdOf(const SDVariable& prediction);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_TABLES_CLASSIFIER_H_
