// The summary by module that `inspect` starts with.

#ifndef COTANGENT_CLI_MODULE_TABLE_H_
#define COTANGENT_CLI_MODULE_TABLE_H_

#include <cstddef>
#include <string>

#include "cotangent/graph/graph.h"

namespace cotangent::cli {

// A table of modules with their outputs and parameters, and then the totals. It shows as many
// levels as fit one screen, and no line is longer than `width`.
std::string ModuleTable(const Graph& graph, size_t width);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_MODULE_TABLE_H_
