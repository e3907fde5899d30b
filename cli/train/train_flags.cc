#include "cotangent/cli/train/train_flags.h"

#include <CLI/CLI.hpp>

#include "absl/strings/str_join.h"
#include "cotangent/training/tuning/standard_loss.h"

namespace cotangent::cli {

void AddTrainFlags(CLI::App& app, TrainFlags& flags) {
  std::string group;
  const auto add = [&](const char* name, auto& value, const char* type, const std::string& help) {
    return app.add_option(name, value, help)->type_name(type)->group(group);
  };
  const auto from = [](int64_t least) {
    return CLI::Range(least, int64_t{1} << 40).description("");
  };
  FitOptions& fit = flags.fit;
  SettingChanges& settings = flags.settings;

  group = "For a model without a loss";
  auto* added =
      add("--add-loss", flags.added_loss, "KIND", absl::StrJoin(StandardLossNames(), ", "));
  added->check(CLI::IsMember(StandardLossNames()).description(""))->excludes("--loss");
  add("--label", flags.label, "NAME", "The name of its new input; by default label")->needs(added);
  app.get_option("--output")
      ->needs(added)
      ->description("What it judges; by default the one output")
      ->group(group);

  group = "Low-rank adapters";
  auto* lora = add("--lora", flags.lora_rank, "RANK",
                   "Trains adapters of that rank, and no other weights but those of --unfreeze");
  lora->check(CLI::Range(1, 1 << 16).description(""));
  add("--lora-weights", flags.lora.weights, "PATTERN",
      "Weights or modules to adapt; by default all dense and convolutional layers")
      ->allow_extra_args(false)
      ->needs(lora);
  add("--lora-alpha", flags.lora.alpha, "X", "Scales the adapters by X / RANK; by default RANK")
      ->needs(lora);
  add("--lora-dropout", flags.lora.dropout, "X", "Drops the adapters' inputs at that rate")
      ->needs(lora);

  group = "Data (by default as the model was last trained)";
  add("--epochs", fit.epochs, "N", "How many more; by default the rest of an interrupted run, or 1")
      ->check(from(0));
  add("--batch", fit.batch_size, "N", "Rows in a batch, for each rank; at first 32")
      ->check(from(1));
  app.add_flag("--shuffle,!--no-shuffle", fit.shuffle,
               "Whether each epoch has an order of its own; at first so")
      ->group(group);
  add("--seed", fit.seed, "N", "Chooses those orders, and the first values of adapters");
  app.add_flag("--drop-last,!--keep-last-batch", fit.drop_last,
               "Whether a short last batch is left out")
      ->group(group);

  group = "Updater (by default as the model was last trained)";
  add("--updater", settings.updater, "NAME",
      "sgd, nesterov, adam, adamw, amsgrad, adabelief, adamax, nadam, adagrad, rmsprop, adadelta "
      "or noop; at first adam");
  auto* rate = add("--lr", settings.learning_rate, "X", "The learning rate");
  add("--warmup", settings.warmup, "STEPS", "Raises it from 0 over the first updates")
      ->check(from(0))
      ->needs(rate);
  add("--cosine", settings.cosine, "STEPS", "Lowers it to 0 at that update")
      ->check(from(1))
      ->needs(rate);
  add("--momentum", settings.momentum, "X", "Of sgd, nesterov and rmsprop");
  add("--l1", settings.l1, "X", "Adds X * sign(weight) to the gradient");
  add("--l2", settings.l2, "X", "Adds X * weight to the gradient");
  add("--weight-decay", settings.weight_decay, "X", "Takes the rate * X * weight from each weight");
  add("--clip-norm", settings.clip_norm, "X", "Limits the norm of all gradients together");
  add("--clip-value", settings.clip_value, "X", "Limits each element of a gradient");
  add("--accumulate", settings.accumulate, "N", "Batches for each update")->check(from(1));
  app.add_flag("--summed-loss", settings.summed_loss,
               "Takes the loss for a sum over rows, where its graph does not show that")
      ->group(group);
  add("--compute-type", settings.compute_type, "bfloat16|float16|none", "For mixed precision")
      ->check(CLI::IsMember({"bfloat16", "float16", "none"}).description(""));

  group = "Validation, checkpoints and logs";
  auto* validation = add("--validate", flags.validation, "[NAME=]FILE",
                         "Like -i, for data to evaluate after each epoch");
  validation->allow_extra_args(false);
  add("--patience", flags.patience, "N",
      "Stops after N epochs with no lower validation loss, and keeps the best")
      ->check(from(1))
      ->needs(validation);
  add("--checkpoint-steps", fit.checkpoints.every_steps, "N", "Also saves after every N updates")
      ->check(from(0));
  add("--checkpoint-epochs", fit.checkpoints.every_epochs, "N", "Also saves after every N epochs")
      ->check(from(0));
  add("--checkpoint-seconds", fit.checkpoints.every_seconds, "X",
      "Also saves that often; by default 60");
  add("--keep", fit.checkpoints.keep_last, "N", "Keeps the last N checkpoints under numbered names")
      ->check(from(0));
  app.add_flag("--only-changes,!--whole", fit.checkpoints.only_changes,
               "Whether checkpoints leave MODEL's frozen weights in its file; so with adapters")
      ->group(group);
  app.add_flag("--restart", fit.checkpoints.restart,
               "Starts over, and replaces an unfinished run in --out")
      ->group(group);
  app.add_flag("--alone", flags.alone,
               "Trains by itself, even as one of several launched processes")
      ->group(group);
  add("--history", fit.history_file, "FILE", "Writes each epoch's figures as CSV");
  add("--tensorboard", fit.tensorboard.folder, "FOLDER", "Writes TensorBoard's event files");
  app.add_flag("!--quiet", fit.show_progress, "Shows no progress")->group(group);
}

}  // namespace cotangent::cli
