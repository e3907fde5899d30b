#include "cotangent/cli/train/trainer_setup.h"

#include "cotangent/cli/array_source.h"
#include "cotangent/cli/selection.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/training/tuning/freezing.h"
#include "cotangent/training/tuning/standard_loss.h"

namespace cotangent::cli {
namespace {

SDVariable OneFloatOutput(const Graph& graph, const std::vector<std::string>& names) {
  std::vector<SDVariable> outputs = ChooseOutputs(graph, names);
  const std::string all = ListNames(NamesOf(outputs));
  std::erase_if(outputs, [](const SDVariable& x) { return !IsFloat(x.dtype()) || x.rank() == 0; });
  if (outputs.size() == 1) return outputs.front();
  Fail(ErrorCode::kInvalidArgument,
       "--add-loss needs one float output with an axis of rows, and the outputs are ", all,
       ". Choose a variable with -o.");
}

std::vector<SDVariable> LossesFor(Graph& graph, const Arguments& arguments) {
  const TrainFlags& flags = arguments.train;
  if (flags.added_loss)
    return {AddStandardLoss(graph, *flags.added_loss, OneFloatOutput(graph, arguments.outputs),
                            flags.label)};
  std::vector<SDVariable> losses = ChooseLosses(graph, arguments.loss);
  // Minimising a model's predictions is never what is meant.
  if (!arguments.loss && graph.Losses().empty() && losses.front().rank() > 0) {
    Fail(ErrorCode::kInvalidArgument,
         "the model stores no loss, and its output is no scalar: ", losses.front(),
         ". Give it one with --add-loss, or name one with --loss.");
  }
  return losses;
}

}  // namespace

Graph WithAdapters(Graph graph, const Arguments& arguments) {
  const TrainFlags& flags = arguments.train;
  // A command can be repeated on its own checkpoint.
  if (!flags.lora_rank || LoraRank(graph) == flags.lora_rank) return graph;
  LoraOptions options = flags.lora;
  options.rank = *flags.lora_rank;
  options.seed = flags.fit.seed.value_or(0);
  for (const auto& [pattern, freeze] : arguments.freezings) {
    for (const SDVariable& x : SetFrozen(graph, pattern, freeze)) {
      std::erase(options.also_train, x.name());
      if (!freeze) options.also_train.push_back(x.name());
    }
  }
  return WithLora(graph, options);
}

Trainer MakeTrainer(Graph& graph, const Arguments& arguments) {
  graph.SetLosses(LossesFor(graph, arguments));
  return TrainerWith(graph, arguments.train.settings, arguments.session);
}

}  // namespace cotangent::cli
