// From a column of class names to the feed for an input of labels.

#ifndef COTANGENT_CLI_TABLES_TEXT_LABELS_H_
#define COTANGENT_CLI_TABLES_TEXT_LABELS_H_

#include <optional>

#include "cotangent/graph/variable.h"
#include "cotangent/serialization/arrays/csv/table.h"

namespace cotangent::cli {

// A matrix of class numbers, or of one-hot rows if the input has a size for each class. Returns
// nothing if the column holds numbers, or if the input cannot take classes.
//
// The classes are those that the model keeps. With `learns`, those that it lacks are added in
// sorted order, and the model keeps them.
std::optional<NDArray> ReadTextLabels(const csv::Table& table, size_t column,
                                      const SDVariable& input, bool learns);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_TABLES_TEXT_LABELS_H_
