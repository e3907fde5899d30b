// Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_GRAPH_RUNNER_H_
#define COTANGENT_EXECUTORS_RUNTIME_GRAPH_RUNNER_H_

#include <vector>

#include "absl/container/inlined_vector.h"
#include "cotangent/executors/runtime/program.h"

namespace cotangent {

// The annotation of a source whose array is only a default, which a feed overrides for one run.
inline constexpr const char* kOptionalInput = "input/optional";

// Whether it is a placeholder, or has that annotation.
bool CanBeFed(const Value& value);

// Runs one request on a graph: checks the feeds, binds the sizes, and locks the weights.
class GraphRunner {
 public:
  GraphRunner(const Backend& backend, std::shared_ptr<const Ir> ir, std::vector<ValueId> outputs,
              std::vector<StateUpdate> updates = {});
  GraphRunner(const GraphRunner&) = delete;
  GraphRunner& operator=(const GraphRunner&) = delete;

  const Program& program() const { return program_; }

  // What the feeds of a run tell, once they have been checked.
  struct BoundFeeds {
    absl::InlinedVector<int64_t, 16> sizes;          // Of `Program::size_symbols`.
    absl::InlinedVector<const NDArray*, 16> arrays;  // For `Program::fed_inputs`.
  };
  BoundFeeds Bind(const Feeds& feeds) const;

  // If it throws, no variable has changed.
  std::vector<NDArray> Run(const Feeds& feeds) const;

 private:
  class Sizes;

  const Ir& ir() const { return *program_.function().ir; }
  const NDArray& FeedFor(const Value& placeholder, const Feeds& feeds) const;
  // Runs the request on a copy of the graph in which those variables are placeholders.
  std::vector<NDArray> RunOverriding(const std::vector<ValueId>& variables,
                                     const Feeds& feeds) const;
  // With the weights locked.
  std::vector<NDArray> RunOnWeights(std::span<const int64_t> sizes,
                                    std::span<const NDArray* const> feeds) const;

  const Backend& backend_;
  Program program_;
  Backend::Inspection inspection_;
  mutable LruCache<ValueId, GraphRunner> overriding_{backend_.options().cached_plans};
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_GRAPH_RUNNER_H_
