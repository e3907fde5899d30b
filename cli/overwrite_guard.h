// Keeps a command from writing over what it reads, or writing two things to one file.

#ifndef COTANGENT_CLI_OVERWRITE_GUARD_H_
#define COTANGENT_CLI_OVERWRITE_GUARD_H_

#include <string_view>

#include "cotangent/cli/commands.h"

namespace cotangent::cli {

// Throws if an output of the command would replace one of its inputs or another output, however
// their paths are spelt. `train` and `convert` may write a model over itself. It changes no file.
void RefuseOverwrites(std::string_view command, const Arguments& arguments);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_OVERWRITE_GUARD_H_
