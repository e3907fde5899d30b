// Training over a whole data set. docs/training.md is the guide.

#ifndef COTANGENT_TRAINING_FIT_H_
#define COTANGENT_TRAINING_FIT_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/training/data/data_source.h"
#include "cotangent/training/evaluate.h"
#include "cotangent/training/history.h"
#include "cotangent/training/trainer.h"

namespace cotangent {

// A checkpoint is a .ctg file. One is written when `Fit` returns, when it is interrupted, when it
// fails after some work, and at each of the intervals that is not 0. Two runs cannot share a file.
struct CheckpointOptions {
  // Always holds the latest. Without one, there are no checkpoints and signals are left alone.
  std::filesystem::path file;
  int64_t every_epochs = 0;
  int64_t every_steps = 0;
  double every_seconds = 60;
  // Numbered ones are kept too, "model.checkpoint-1.ctg" and so on: that many of the latest, and
  // for good those whose numbers are multiples of `keep_every`. The one that a run began from
  // outlasts that run.
  int64_t keep_last = 0;
  int64_t keep_every = 0;
  // The file may hold a run that was broken off. If that began from the same graph, settings and
  // data, `Fit` goes on from there, and otherwise it throws. This replaces such a run.
  bool restart = false;
  // Whether to leave out the frozen arrays of the file that the graph came from, as `SaveChanges`
  // does. By default that is so for a graph with LoRA adapters. A checkpoint is whole in any case
  // if that file is gone, changes, or is itself among those that the run writes.
  std::optional<bool> only_changes;
};

// Ends a run once a figure has stopped getting better.
struct EarlyStopping {
  // A figure of the history.
  std::string monitor = "validation_loss";
  bool maximize = false;
  // It stops after that many figures in a row that do not beat the best by more than `min_delta`.
  int64_t patience = 3;
  double min_delta = 0;
  // Ends the run, early or not, with the variables as they were at the best.
  bool restore_best = true;
};

struct TensorBoardOptions {
  // Without one, nothing is written.
  std::filesystem::path folder;
  // For the loss and the learning rate. Each epoch adds its figures.
  int64_t every_steps = 10;
  // Each epoch adds a histogram of each trainable weight.
  bool histograms = false;
};

struct FitOptions {
  // How many more. An interrupted one goes on where it stopped, and is the first of them. By
  // default those that an interrupted run has left, or else 1.
  std::optional<int64_t> epochs;

  // These four default to what the graph's last `Fit` used, and otherwise to the values given here.

  // For each rank: what the placeholders insist on, or else 32.
  std::optional<int64_t> batch_size;
  // True: each epoch has an order of its own, which depends on the seed and on its number alone.
  std::optional<bool> shuffle;
  // 0.
  std::optional<uint64_t> seed;
  // False: the last batch of an epoch may be short.
  std::optional<bool> drop_last;

  // Reads the next batch on another thread during a step, if reading takes long enough to matter.
  bool prefetch = true;

  // Is evaluated after each `validate_every` epochs, with these metrics.
  const DataSource* validation = nullptr;
  int64_t validate_every = 1;
  std::vector<Metric> metrics;
  // Are shown this rank's training batches, as they pass. A resumed epoch shows them only its rest.
  std::vector<Metric> training_metrics;

  // By default as an interrupted run had it.
  std::optional<EarlyStopping> early_stopping;
  CheckpointOptions checkpoints;

  // A bar on a terminal, and otherwise plain lines, on standard output.
  bool show_progress = true;
  // Where `SaveHistory` keeps the history up to date.
  std::filesystem::path history_file;
  TensorBoardOptions tensorboard;
  std::vector<std::reference_wrapper<FitListener>> listeners;
};

// Trains in epochs. The graph records its position in the data, so that a `Fit` on a saved copy
// gives the same bits as one that was never broken off. Only rank 0 prints and writes files.
//
// A batch whose step is refused changes nothing, and is reported on standard error. It throws
// `kNumerical` if the weights are to blame, or if a whole epoch or 100 batches in a row are such.
// The options, the files, the validation data and the labels are checked before the first step.
History Fit(Trainer& trainer, const DataSource& data, const FitOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_H_
