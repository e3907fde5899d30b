// A child process has only the thread that called `fork`, so a lock that another thread held would
// never be released there. So `fork` waits until no other thread is in a section that these classes
// mark. If that takes too long, the parent goes on unharmed, and in the child they throw. Internal.

#ifndef COTANGENT_CORE_FORK_SAFETY_H_
#define COTANGENT_CORE_FORK_SAFETY_H_

#include <mutex>

namespace cotangent {

// Marks a section that holds locks, or leaves shared state half changed. Sections nest.
class ForkGuard {
 public:
  ForkGuard() { Enter(); }
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard() { Leave(); }

  // For a section that is not a scope.
  static void Enter();
  static void Leave();
  // `Enter`, unless that would have to wait for a fork or would throw.
  static bool TryEnter();
};

// A mutex that is held only within such a section.
class ForkSafeMutex {
 public:
  void lock() {
    ForkGuard::Enter();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkGuard::Leave();
  }

 private:
  std::mutex mutex_;
};

// Makes `fork` wait for the sections before it runs the handlers that have been registered so far.
// The OpenMP runtime's handler takes a lock without which no run can finish.
void GuardForksFirst();

}  // namespace cotangent

#endif  // COTANGENT_CORE_FORK_SAFETY_H_
