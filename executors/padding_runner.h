// Hides the padding of values whose rank only a run settles: see ops/arrays/open_rank.h. Internal.

#ifndef COTANGENT_EXECUTORS_PADDING_RUNNER_H_
#define COTANGENT_EXECUTORS_PADDING_RUNNER_H_

#include <memory>
#include <vector>

#include "cotangent/executors/runtime/graph_runner.h"
#include "cotangent/ops/arrays/open_rank.h"

namespace cotangent {

// Pads the feed of each of those inputs and adds its true shape, unless that is fed already.
Feeds PadFeeds(const std::vector<UnrankedInput>& inputs, Feeds feeds);

// A `GraphRunner` whose feeds and results have their true ranks.
class PaddingRunner {
 public:
  PaddingRunner(const Backend& backend, const Ir& ir, const Variables& outputs);

  std::vector<NDArray> Run(const Feeds& feeds) const;

 private:
  Variables outputs_;
  std::vector<UnrankedInput> inputs_;
  // The positions of the outputs that are marked with a rank. The runner computes those ranks after
  // the outputs, in this order.
  std::vector<size_t> marked_;
  GraphRunner runner_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_PADDING_RUNNER_H_
