#include "cotangent/training/tuning/setting_changes.h"

#include <variant>

#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"

namespace cotangent {
namespace {

bool ChangesSettings(const SettingChanges& changes) {
  return changes.momentum || changes.l1 || changes.l2 || changes.weight_decay ||
         changes.clip_norm || changes.clip_value || changes.accumulate || changes.compute_type ||
         changes.summed_loss;
}

void SetMomentum(Updater& updater, double momentum) {
  const auto set = [&](auto& kind) {
    if constexpr (requires { kind.momentum; }) {
      kind.momentum = momentum;
    } else {
      Fail(ErrorCode::kInvalidArgument, "the updater ", NameOf(updater), " has no momentum.");
    }
  };
  std::visit(set, updater);
}

TrainingSettings Changed(TrainingSettings settings, const SettingChanges& changes) {
  if (changes.updater && ParseUpdater(*changes.updater).index() != settings.updater.index()) {
    settings.updater = ParseUpdater(*changes.updater);
  }
  if (changes.momentum) SetMomentum(settings.updater, *changes.momentum);
  if (changes.l1) settings.regularization.l1 = *changes.l1;
  if (changes.l2) settings.regularization.l2 = *changes.l2;
  if (changes.weight_decay) {
    AdamW* adamw = std::get_if<AdamW>(&settings.updater);
    settings.regularization.weight_decay = 0;
    (adamw ? adamw->weight_decay : settings.regularization.weight_decay) = *changes.weight_decay;
  }
  if (changes.clip_norm) settings.clip.norm = changes.clip_norm;
  if (changes.clip_value) settings.clip.value = changes.clip_value;
  if (changes.accumulate) settings.accumulate = *changes.accumulate;
  if (changes.summed_loss) settings.loss_sums_rows = true;
  if (const auto& name = changes.compute_type) {
    settings.compute_type = name == "none" ? std::nullopt : std::optional(ParseDataType(*name));
  }
  return settings;
}

Schedule RateOf(const SettingChanges& changes) {
  const double rate = *changes.learning_rate;
  return WithWarmup(changes.warmup.value_or(0),
                    changes.cosine ? Schedule(CosineDecay{rate, *changes.cosine}) : rate);
}

}  // namespace

Trainer TrainerWith(Graph& graph, const SettingChanges& changes, const SessionOptions& options) {
  if ((changes.warmup || changes.cosine) && !changes.learning_rate)
    Fail(ErrorCode::kInvalidArgument, "a warm-up or a cosine decay needs a learning rate.");
  const std::optional<TrainingSettings> recorded = RecordedSettings(graph);
  const bool follows_samediff = graph.ir().record().training && !recorded && !changes.updater;
  if (follows_samediff && ChangesSettings(changes)) {
    Fail(ErrorCode::kInvalidArgument,
         "the model has SameDiff's training configuration, of which only the learning rate can be "
         "changed. Name an updater to leave that behind.");
  }
  Trainer trainer = follows_samediff
                        ? Trainer(graph, options)
                        : Trainer(graph, graph.Losses(),
                                  Changed(recorded.value_or(TrainingSettings{}), changes), options);
  if (changes.learning_rate) trainer.SetLearningRate(RateOf(changes));
  return trainer;
}

}  // namespace cotangent
