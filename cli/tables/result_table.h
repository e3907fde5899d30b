// Results as one table, for `--out F.csv`.

#ifndef COTANGENT_CLI_TABLES_RESULT_TABLE_H_
#define COTANGENT_CLI_TABLES_RESULT_TABLE_H_

#include <string>
#include <vector>

#include "cotangent/core/ndarray.h"
#include "cotangent/graph/variable.h"

namespace cotangent::cli {

// `values[i]` belongs to `variables[i]`, which names its columns. There is a row for each position
// of the first axis, and a classifier's scores come after a column of the classes that they choose.
void WriteResultTable(const std::vector<SDVariable>& variables, const std::vector<NDArray>& values,
                      const std::string& path);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_TABLES_RESULT_TABLE_H_
