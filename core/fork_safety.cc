#include "cotangent/core/fork_safety.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

// A section may itself be waiting for the thread that forks, so the wait has to end.
constexpr std::chrono::seconds kLongestWait(2);
constexpr std::chrono::microseconds kPollInterval(100);

constinit std::atomic<int> threads_in_sections = 0;
constinit std::atomic<int> forks_under_way = 0;
constinit std::atomic<bool> locks_are_lost = false;

constinit thread_local int section_depth = 0;
// The handlers are registered more than once, and only the first to run does the waiting.
constinit thread_local bool is_forking = false;
constinit thread_local bool others_have_left = false;

int OwnCount() { return section_depth > 0 ? 1 : 0; }

void BeforeFork() {
  if (is_forking) return;
  is_forking = true;
  ++forks_under_way;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (true) {
    others_have_left = threads_in_sections == OwnCount();
    if (others_have_left || std::chrono::steady_clock::now() > deadline) return;
    std::this_thread::sleep_for(kPollInterval);
  }
}

void InParent() {
  if (is_forking) --forks_under_way;
  is_forking = false;
}

void InChild() {
  if (!others_have_left) locks_are_lost = true;
  threads_in_sections = OwnCount();
  forks_under_way = 0;
  is_forking = false;
}

[[maybe_unused]] const int kRegistered = pthread_atfork(BeforeFork, InParent, InChild);

}  // namespace

void ForkGuard::Enter() {
  if (locks_are_lost.load(std::memory_order_relaxed)) {
    Fail(
        ErrorCode::kUnsupported,
        "this process was forked while another thread was in the middle of a long run, whose locks "
        "are lost.\nFork between steps, or start the child with exec (in Python, \"spawn\").");
  }
  if (section_depth++ > 0) return;
  for (++threads_in_sections; forks_under_way > 0; ++threads_in_sections) {
    --threads_in_sections;
    while (forks_under_way > 0) std::this_thread::sleep_for(kPollInterval);
  }
}

bool ForkGuard::TryEnter() {
  if (locks_are_lost.load(std::memory_order_relaxed)) return false;
  if (section_depth++ > 0) return true;
  ++threads_in_sections;
  if (forks_under_way == 0) return true;
  Leave();
  return false;
}

void ForkGuard::Leave() {
  if (--section_depth == 0) --threads_in_sections;
}

void GuardForksFirst() { pthread_atfork(BeforeFork, InParent, InChild); }

}  // namespace cotangent
