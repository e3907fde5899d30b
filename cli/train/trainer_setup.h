// From the flags of `train`, and what the model records, to a `Trainer`.

#ifndef COTANGENT_CLI_TRAIN_TRAINER_SETUP_H_
#define COTANGENT_CLI_TRAIN_TRAINER_SETUP_H_

#include "cotangent/cli/commands.h"
#include "cotangent/training/trainer.h"

namespace cotangent::cli {

// The graph with the adapters that --lora asks for, if any.
Graph WithAdapters(Graph graph, const Arguments& arguments);

Trainer MakeTrainer(Graph& graph, const Arguments& arguments);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_TRAIN_TRAINER_SETUP_H_
