// The library's one thread pool: OpenMP's, shared with OpenBLAS. Internal.

#ifndef COTANGENT_CORE_PARALLEL_H_
#define COTANGENT_CORE_PARALLEL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace cotangent {

// Elements of simple work below which waking another thread costs more than it saves.
inline constexpr int64_t kMinParallelWork = int64_t{1} << 14;

// The threads that `ParallelFor` may use when called from here: 1 inside a parallel region.
int ThreadCount();

// Sets the calling thread's `ThreadCount` for a scope. Zero asks for the current one.
class ScopedThreadCount {
 public:
  explicit ScopedThreadCount(int threads);
  ScopedThreadCount(const ScopedThreadCount&) = delete;
  ScopedThreadCount& operator=(const ScopedThreadCount&) = delete;
  ~ScopedThreadCount();

 private:
  int previous_;
  bool was_dynamic_;
};

// One thread's part of a loop.
struct Share {
  int64_t begin;
  int64_t end;
  int index;  // In [0, ThreadCount()): for addressing scratch memory and partial results.
};

// Divides [0, count) into even shares and runs `body` on each, side by side. `cost` is the work of
// one item, in elements. Returns the number of shares, which depends only on the arguments and on
// `ThreadCount()`, so that results are reproducible. An exception from `body` reaches the caller.
int ParallelFor(int64_t count, int64_t cost, absl::FunctionRef<void(Share)> body);

// The same for a body whose results do not depend on how the items are divided. Each thread goes
// through its share in ever smaller pieces, of `grain` items or a multiple, and then helps with the
// others'. So a core that is slow, or busy with something else, holds no one up for long.
void BalancedFor(int64_t count, int64_t cost, int64_t grain, absl::FunctionRef<void(Share)> body);

}  // namespace cotangent

#endif  // COTANGENT_CORE_PARALLEL_H_
