// Bounding and cancelling runs, as for a graph that is not trusted or a request that has timed out.
//
//   std::stop_source cancel;  // Another thread may call cancel.request_stop().
//   const ScopedRunLimits limits({.memory_bytes = 1 << 30, .stop = cancel.get_token()});
//   session.Run(feeds);

#ifndef COTANGENT_EXECUTORS_RUNTIME_RUN_LIMITS_H_
#define COTANGENT_EXECUTORS_RUNTIME_RUN_LIMITS_H_

#include <cstdint>
#include <optional>
#include <stop_token>

namespace cotangent {

// The most that one run may take. What is not set has no limit.
struct RunLimits {
  // Of a run's intermediate values and results. Weights, feeds and plans do not count.
  std::optional<int64_t> memory_bytes;
  // Of all the loops of a run together.
  std::optional<int64_t> loop_iterations;
  // Is looked at between kernels.
  std::stop_token stop;
};

// While it lives, each run on this thread keeps to the limits: those of sessions and trainers, and
// arithmetic on arrays. One that would not throws `kLimitExceeded` or `kCancelled`, and changes
// nothing. An inner scope replaces an outer one.
class [[nodiscard]] ScopedRunLimits {
 public:
  explicit ScopedRunLimits(RunLimits limits);
  ScopedRunLimits(const ScopedRunLimits&) = delete;
  ScopedRunLimits& operator=(const ScopedRunLimits&) = delete;
  ~ScopedRunLimits();

 private:
  RunLimits limits_;
  const RunLimits* outer_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_RUN_LIMITS_H_
