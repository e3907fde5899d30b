#ifndef COTANGENT_TRAINING_EVALUATE_H_
#define COTANGENT_TRAINING_EVALUATE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/executors/session.h"
#include "cotangent/training/data/data_source.h"
#include "cotangent/training/evaluation/evaluation.h"

namespace cotangent {

// An evaluation, and what it is shown. Each name is that of a variable, or of an array of the data.
struct Metric {
  // It is reset before a pass, and can be asked for details afterwards.
  std::reference_wrapper<Evaluation> evaluation;
  std::string predictions;
  std::string labels;
  std::string mask;  // Optional.
  // Goes before the names of its figures, to tell two metrics apart.
  std::string prefix;
};

struct EvaluateOptions {
  std::vector<Metric> metrics;
  // By default what the placeholders insist on, or else 256.
  std::optional<int64_t> batch_size;
  // Leaves out a last batch that is short.
  bool drop_last = false;
  SessionOptions session;
};

// Runs the graph over the data as for inference, and returns the metrics' figures. If the graph has
// losses and the data has their inputs, "loss" is their sum as one batch of all rows would give it.
Figures Evaluate(const Graph& graph, const DataSource& data, const EvaluateOptions& options = {});

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_EVALUATE_H_
