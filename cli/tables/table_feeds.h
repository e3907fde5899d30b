// From the columns of a table to feeds.

#ifndef COTANGENT_CLI_TABLES_TABLE_FEEDS_H_
#define COTANGENT_CLI_TABLES_TABLE_FEEDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cotangent/graph/variable.h"
#include "cotangent/serialization/arrays/csv/table.h"

namespace cotangent::cli {

struct TableUse {
  // The model keeps the names of the columns and classes, and may gain classes.
  bool learns_names = false;
  bool refuses_missing = false;
};

// The columns that `list` names, or else those that the model keeps for the input, or else all.
// Those that the model knows by name come in its order.
csv::Columns ChooseColumns(const csv::Table& table, const std::optional<std::string>& list,
                           const SDVariable& input);

// Shares out a table for which no input was named. An input takes the columns that the model keeps
// for it, or the one of its own name. If the model keeps none and just one input is left, that
// takes the other columns.
std::vector<std::pair<SDVariable, csv::Columns>> ShareColumns(
    const csv::Table& table, const std::vector<SDVariable>& inputs);

// In the input's type and rank.
NDArray ReadColumns(const csv::Table& table, const csv::Columns& columns, const SDVariable& input,
                    TableUse use);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_TABLES_TABLE_FEEDS_H_
