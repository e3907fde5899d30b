#include "cotangent/core/parallel.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <optional>

#include "absl/container/fixed_array.h"
#include "cotangent/core/fork_safety.h"
#include "cotangent/core/storage/allocator.h"

namespace cotangent {
namespace {

int ShareCount(int64_t count, int64_t cost) {
  const int64_t least_items = CeilDiv(kMinParallelWork, std::max<int64_t>(cost, 1));
  const int64_t worthwhile = count / least_items;
  return worthwhile < 2 ? 1 : static_cast<int>(std::min<int64_t>(worthwhile, ThreadCount()));
}

// What no thread has yet taken of one share.
struct alignas(kAlignment) Remainder {
  std::atomic<int64_t> next;
  int64_t end;

  std::optional<Share> TakeHalf(int64_t grain, int thread) {
    for (int64_t begin = next.load(std::memory_order_relaxed); begin < end;) {
      const int64_t left = end - begin;
      const int64_t size = left < 2 * grain ? left : left / 2 / grain * grain;
      if (next.compare_exchange_weak(begin, begin + size, std::memory_order_relaxed))
        return Share{begin, begin + size, thread};
    }
    return std::nullopt;
  }
};

}  // namespace

int ThreadCount() { return omp_get_level() > 0 ? 1 : omp_get_max_threads(); }

ScopedThreadCount::ScopedThreadCount(int threads)
    : previous_(omp_get_max_threads()), was_dynamic_(omp_get_dynamic() != 0) {
  // The OpenMP runtime has started by now, and has registered its handlers for `fork`.
  static constinit std::atomic<bool> guarded = false;
  if (!guarded && !guarded.exchange(true)) GuardForksFirst();
  // Kernels divide their work by this number, so it has to be one that a team will really have.
  const bool alone = omp_get_level() > 0 || omp_get_max_active_levels() == 0;
  const int most = alone ? 1 : omp_get_thread_limit();
  if (was_dynamic_) omp_set_dynamic(0);
  const int granted = std::min(threads > 0 ? threads : previous_, most);
  if (granted != previous_) omp_set_num_threads(granted);
}

ScopedThreadCount::~ScopedThreadCount() {
  if (was_dynamic_) omp_set_dynamic(1);
  if (omp_get_max_threads() != previous_) omp_set_num_threads(previous_);
}

int ParallelFor(int64_t count, int64_t cost, absl::FunctionRef<void(Share)> body) {
  if (count <= 0) return 0;
  const int shares = ShareCount(count, cost);
  if (shares == 1) {
    body({0, count, 0});
    return 1;
  }

  // The lowest share's exception is the one that a serial loop would have thrown.
  std::mutex mutex;
  std::exception_ptr failure;
  int failed_share = shares;
#pragma omp parallel for schedule(static, 1)
  for (int index = 0; index < shares; ++index) {
    try {
      body({count * index / shares, count * (index + 1) / shares, index});
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (index < failed_share) {
        failed_share = index;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
  return shares;
}

void BalancedFor(int64_t count, int64_t cost, int64_t grain, absl::FunctionRef<void(Share)> body) {
  const int shares = ShareCount(count, cost);
  // Short work is over before help could come.
  constexpr int64_t kLongWork = 4 * kMinParallelWork;
  if (shares == 1 || count / shares < std::max(2 * grain, kLongWork / std::max<int64_t>(cost, 1))) {
    ParallelFor(count, cost, body);
    return;
  }
  absl::FixedArray<Remainder, 64> remainders(shares);
  for (int i = 0; i < shares; ++i) {
    remainders[i].next.store(count * i / shares, std::memory_order_relaxed);
    remainders[i].end = count * (i + 1) / shares;
  }
  ParallelFor(count, cost, [&](Share own) {
    for (int i = 0; i < shares; ++i) {
      Remainder& remainder = remainders[(own.index + i) % shares];
      while (const std::optional<Share> piece = remainder.TakeHalf(grain, own.index)) body(*piece);
    }
  });
}

}  // namespace cotangent
