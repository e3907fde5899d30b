#include "cotangent/cli/train/trainer_setup.h"

#include "cotangent/cli/selection.h"
#include "cotangent/cli/train/standard_loss.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"

namespace cotangent::cli {
namespace {

bool ChangesSettings(const TrainFlags& flags) {
  return flags.momentum || flags.l1 || flags.l2 || flags.weight_decay || flags.clip.norm ||
         flags.clip.value || flags.accumulate || flags.compute_type || flags.summed_loss;
}

void SetMomentum(Updater& updater, double momentum) {
  const auto set = [&](auto& kind) {
    if constexpr (requires { kind.momentum; }) {
      kind.momentum = momentum;
    } else {
      Fail(ErrorCode::kInvalidArgument, "the updater ", NameOf(updater), " takes no --momentum.");
    }
  };
  std::visit(set, updater);
}

TrainingSettings WithFlags(TrainingSettings settings, const TrainFlags& flags) {
  if (flags.updater && ParseUpdater(*flags.updater).index() != settings.updater.index()) {
    settings.updater = ParseUpdater(*flags.updater);
  }
  if (flags.momentum) SetMomentum(settings.updater, *flags.momentum);
  if (flags.l1) settings.regularization.l1 = *flags.l1;
  if (flags.l2) settings.regularization.l2 = *flags.l2;
  if (flags.weight_decay) {
    AdamW* adamw = std::get_if<AdamW>(&settings.updater);
    settings.regularization.weight_decay = 0;
    (adamw ? adamw->weight_decay : settings.regularization.weight_decay) = *flags.weight_decay;
  }
  if (flags.clip.norm) settings.clip.norm = flags.clip.norm;
  if (flags.clip.value) settings.clip.value = flags.clip.value;
  if (flags.accumulate) settings.accumulate = *flags.accumulate;
  if (flags.summed_loss) settings.loss_sums_rows = true;
  if (const auto& name = flags.compute_type) {
    settings.compute_type = name == "none" ? std::nullopt : std::optional(ParseDataType(*name));
  }
  return settings;
}

Schedule RateOf(const TrainFlags& flags) {
  const double rate = *flags.learning_rate;
  return WithWarmup(flags.warmup.value_or(0),
                    flags.cosine ? Schedule(CosineDecay{rate, *flags.cosine}) : rate);
}

std::vector<SDVariable> LossesFor(Graph& graph, const Arguments& arguments) {
  const TrainFlags& flags = arguments.train;
  if (flags.added_loss)
    return {AddStandardLoss(graph, *flags.added_loss, arguments.outputs, flags.label)};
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

Trainer MakeTrainer(Graph& graph, const Arguments& arguments) {
  const TrainFlags& flags = arguments.train;
  graph.SetLosses(LossesFor(graph, arguments));
  const std::optional<TrainingSettings> recorded = RecordedSettings(graph);
  const bool follows_samediff = graph.ir().record().training && !recorded && !flags.updater;
  if (follows_samediff && ChangesSettings(flags)) {
    Fail(ErrorCode::kInvalidArgument,
         "the model has SameDiff's training configuration, of which only --lr can be "
         "changed. Give --updater to leave that behind.");
  }
  Trainer trainer =
      follows_samediff
          ? Trainer(graph, arguments.session)
          : Trainer(graph, graph.Losses(), WithFlags(recorded.value_or(TrainingSettings{}), flags),
                    arguments.session);
  if (flags.learning_rate) trainer.SetLearningRate(RateOf(flags));
  return trainer;
}

}  // namespace cotangent::cli
