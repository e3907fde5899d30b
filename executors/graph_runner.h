// Internal.

#ifndef COTANGENT_EXECUTORS_GRAPH_RUNNER_H_
#define COTANGENT_EXECUTORS_GRAPH_RUNNER_H_

#include <vector>

#include "cotangent/executors/program.h"

namespace cotangent {

class Trace;

// Runs one request on a graph: checks the feeds, binds the sizes, and locks the weights.
class GraphRunner {
 public:
  GraphRunner(const Backend& backend, std::shared_ptr<const Ir> ir, std::vector<ValueId> outputs,
              std::vector<StateUpdate> updates = {});
  GraphRunner(const GraphRunner&) = delete;
  GraphRunner& operator=(const GraphRunner&) = delete;
  ~GraphRunner();

  // If it throws, no variable has changed.
  std::vector<NDArray> Run(const Feeds& feeds) const;

 private:
  class Sizes;

  const Ir& ir() const { return *program_.function().ir; }
  const NDArray& FeedFor(const Value& placeholder, const Feeds& feeds) const;
  // With the weights locked.
  std::vector<NDArray> RunOnWeights(std::span<const int64_t> sizes,
                                    std::span<const NDArray* const> feeds) const;

  const Backend& backend_;
  Program program_;
  std::unique_ptr<const Trace> trace_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_GRAPH_RUNNER_H_
