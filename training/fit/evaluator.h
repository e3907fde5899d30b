// Passes over data that compute figures and change nothing. Internal.

#ifndef COTANGENT_TRAINING_FIT_EVALUATOR_H_
#define COTANGENT_TRAINING_FIT_EVALUATOR_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cotangent/training/data/batches.h"
#include "cotangent/training/evaluate.h"

namespace cotangent {

// Throws if the name is taken.
void AddFigure(const std::string& name, double value, Figures& figures);

// Metrics that are shown the same batches.
class Metrics {
 public:
  explicit Metrics(std::vector<Metric> metrics) : metrics_(std::move(metrics)) {}

  // The variables that they need, beside the arrays of such a batch.
  std::vector<std::string> Needs(const Batch& batch) const;
  void Add(const Batch& batch, const NamedArrays& computed) const;
  void Reset() const;
  // Throws if two figures have one name.
  Figures Summary() const;

 private:
  std::vector<Metric> metrics_;
};

// Keeps its plans from one pass to the next.
class DataEvaluator {
 public:
  DataEvaluator(const Graph& graph, const DataSource& data, const Pass& pass,
                std::vector<Metric> metrics, const SessionOptions& options);

  // Over the batches up to the one after which `is_enough` holds.
  Figures Run(absl::FunctionRef<bool()> is_enough) const;

 private:
  void AddLoss();

  const Graph& graph_;
  const DataSource& data_;
  Pass pass_;
  Metrics metrics_;
  // Shares the weights of `graph_`, and also computes the amounts of the loss.
  Graph extended_;
  Session session_;
  std::vector<std::string> amounts_;
  // The placeholders for their totals, and the loss on those.
  std::vector<std::string> totals_;
  SDVariable loss_;
  std::vector<std::string> outputs_;
};

// In the source's own order. It shows what the data holds.
Batch FirstBatch(const Graph& graph, const DataSource& data, int64_t batch_size);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_FIT_EVALUATOR_H_
