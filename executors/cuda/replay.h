// Replaying the static parts of a plan as CUDA graphs. Internal.

#ifndef COTANGENT_EXECUTORS_CUDA_REPLAY_H_
#define COTANGENT_EXECUTORS_CUDA_REPLAY_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "cotangent/compiler/plan/plan.h"
#include "cotangent/executors/cuda/context.h"
#include "cotangent/executors/runtime/lru_cache.h"
#include "cotangent/executors/runtime/step_loop.h"
#include "cotangent/kernels/cuda/runtime/capture.h"

namespace cotangent::cuda {

// A plan's first run is watched. A step that never made the host wait is static, and that includes
// a whole scan with a static body. A graph has its addresses built in, so a run of static steps is
// captured when it meets the same addresses and stream a second time. Any number of threads may
// share this.
class Replayer {
 public:
  explicit Replayer(const Plan& plan) : plan_(plan) {}

  // `addresses` are all that the steps' operands depend on, apart from the arena and the stream.
  void Run(std::span<const int64_t> addresses, RunStep run_step);

 private:
  struct Recording {
    // Marks the steps that share the fault word, or the arena's upper blocks.
    mutable std::vector<bool> in_turn;
    mutable std::unique_ptr<CudaGraph> graph;
  };

  struct Segment {
    Segment(size_t first, bool replays) : begin(first), end(first), is_static(replays) {}

    size_t begin;
    size_t end;
    bool is_static;
    Context::Counts counts;
    // A key belongs to one context, and so to one thread at a time.
    LruCache<int64_t, Recording> recordings{32};
  };

  std::deque<Segment> Watch(RunStep run_step) const;
  void RunSegment(Segment& segment, std::span<const int64_t> addresses, RunStep run_step) const;
  // Runs it, which also grows the arena to what it needs, and returns `in_turn`.
  std::vector<bool> Rehearse(const Segment& segment, RunStep run_step) const;
  std::unique_ptr<CudaGraph> Record(const Segment& segment, const std::vector<bool>& in_turn,
                                    RunStep run_step) const;

  const Plan& plan_;
  std::mutex mutex_;
  std::deque<Segment> segments_;
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_EXECUTORS_CUDA_REPLAY_H_
