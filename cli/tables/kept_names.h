// The names of columns and classes that a model keeps from the table that it was trained on.
//
// They are annotations of its inputs, each a vector of strings. Those that describe a computed
// variable are kept by an input that the variable needs, and so survive an export without labels.

#ifndef COTANGENT_CLI_TABLES_KEPT_NAMES_H_
#define COTANGENT_CLI_TABLES_KEPT_NAMES_H_

#include <string>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent::cli {

using Names = std::vector<std::string>;

// The columns that feed an input, in its order. Empty if the model keeps none.
Names ColumnsOf(const SDVariable& input);
void KeepColumns(const SDVariable& input, const Names& columns);

// The class that each number of an input of labels stands for.
Names ClassesOf(const SDVariable& labels);
void KeepClasses(const SDVariable& labels, const Names& classes);

// What a classifier's logits, probabilities or chosen class numbers predict.
struct Prediction {
  std::string column;  // That of the labels.
  Names classes;       // Empty if the variable is not known to predict any.
};
Prediction PredictionOf(const SDVariable& x);
void KeepPrediction(const SDVariable& x, const Prediction& prediction);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_TABLES_KEPT_NAMES_H_
