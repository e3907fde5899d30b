// Whether `train` is one of several processes that a launcher has started.

#ifndef COTANGENT_CLI_TRAIN_LAUNCHERS_H_
#define COTANGENT_CLI_TRAIN_LAUNCHERS_H_

#include <memory>

#include "cotangent/training/parallel/communicator.h"

namespace cotangent::cli {

// The ranks of the job, or null for a lone process. Throws if there are several that cannot reach
// each other, since each would train alone and write the same files.
std::shared_ptr<Communicator> JoinLaunchedRanks();

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_TRAIN_LAUNCHERS_H_
