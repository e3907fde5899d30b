// Internal.

#ifndef COTANGENT_GRAPH_WEIGHTS_WEIGHTS_MUTEX_H_
#define COTANGENT_GRAPH_WEIGHTS_WEIGHTS_MUTEX_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <shared_mutex>

#include "cotangent/core/fork_safety.h"

namespace cotangent {

// A shared mutex at which a waiting writer holds back new readers. glibc's lets them pass, so that
// sessions whose runs overlap would keep a trainer waiting forever. No thread may lock it twice.
class WeightsMutex {
 public:
  void lock() {
    ForkGuard::Enter();
    const std::scoped_lock turn(turnstile_);
    mutex_.lock();
  }
  void unlock() {
    ++writes_;
    mutex_.unlock();
    ForkGuard::Leave();
  }

  void lock_shared() {
    ForkGuard::Enter();
    const std::scoped_lock turn(turnstile_);
    mutex_.lock_shared();
  }
  // Never waits.
  bool try_lock_shared() {
    if (!ForkGuard::TryEnter()) return false;
    const std::unique_lock turn(turnstile_, std::try_to_lock);
    if (turn && mutex_.try_lock_shared()) return true;
    ForkGuard::Leave();
    return false;
  }
  void unlock_shared() {
    mutex_.unlock_shared();
    ForkGuard::Leave();
  }

  // How many writers have come and gone. It stays the same for whoever holds the mutex.
  int64_t writes() const { return writes_; }

 private:
  std::mutex turnstile_;
  std::shared_mutex mutex_;
  std::atomic<int64_t> writes_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_WEIGHTS_WEIGHTS_MUTEX_H_
