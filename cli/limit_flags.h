// The flags that bound each run of a command.

#ifndef COTANGENT_CLI_LIMIT_FLAGS_H_
#define COTANGENT_CLI_LIMIT_FLAGS_H_

#include "cotangent/executors/runtime/run_limits.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's.
class App;
}

namespace cotangent::cli {

void AddLimitFlags(CLI::App& app, RunLimits& limits);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_LIMIT_FLAGS_H_
