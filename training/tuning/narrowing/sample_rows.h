// Running a model on typical inputs, a batch at a time. Internal.

#ifndef COTANGENT_TRAINING_TUNING_NARROWING_SAMPLE_ROWS_H_
#define COTANGENT_TRAINING_TUNING_NARROWING_SAMPLE_ROWS_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cotangent/graph/ir.h"
#include "cotangent/training/tuning/narrowing.h"

namespace cotangent {

// It always holds 0.
struct ObservedRange {
  double least = 0;
  double most = 0;
};

// Nothing here keeps more than one batch's results.
class SampleRows {
 public:
  // Both must outlive it.
  SampleRows(const Graph& graph, const NarrowOptions& options);

  bool Feeds(const std::string& name) const { return feeds_.contains(name); }
  // The names of the outputs and losses whose inputs are all fed.
  const std::vector<std::string>& results() const { return results_; }

  // Of those values of the graph. Throws if one is not finite.
  std::vector<ObservedRange> Ranges(const std::vector<std::string>& names) const;
  // Fills in what the report says of the outputs.
  void Compare(const Graph& narrowed, NarrowReport& report) const;

 private:
  void ChooseBatches(int64_t batch_size);
  bool TakesPartOfTheRows() const;
  NamedArrays Batch(int64_t first) const;

  const Graph& graph_;
  const SessionOptions& session_;
  NamedArrays feeds_;
  std::vector<std::string> results_;
  std::set<std::string> split_;  // The feeds that have rows.
  int64_t rows_ = 1;
  int64_t step_ = 1;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_NARROWING_SAMPLE_ROWS_H_
