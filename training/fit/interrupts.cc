#include "cotangent/training/fit/interrupts.h"

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <mutex>

namespace cotangent {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP, SIGXCPU, SIGPIPE};

constinit std::atomic<Clock::duration> first_signal{};
static_assert(decltype(first_signal)::is_always_lock_free);

constinit std::mutex mutex;
int listeners = 0;
std::array<struct sigaction, kSignals.size()> previous;

// `timeout` and some shells send a signal twice, which must not count as insisting.
void Note(int signal) {
  const Clock::duration now = Clock::now().time_since_epoch();
  Clock::duration first{};
  if (first_signal.compare_exchange_strong(first, now) || now - first < std::chrono::seconds(1))
    return;
  if (signal == SIGHUP || signal == SIGXCPU) return;  // These repeat by themselves.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

Interrupts::Interrupts() {
  const std::scoped_lock lock(mutex);
  if (listeners++ > 0) return;
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    action.sa_handler = kSignals[i] == SIGPIPE ? SIG_IGN : Note;
    sigaction(kSignals[i], nullptr, &previous[i]);
    const bool is_under_nohup = kSignals[i] == SIGHUP && previous[i].sa_handler == SIG_IGN;
    if (!is_under_nohup) sigaction(kSignals[i], &action, nullptr);
  }
}

Interrupts::~Interrupts() {
  const std::scoped_lock lock(mutex);
  if (--listeners > 0) return;
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous[i], nullptr);
  first_signal = Clock::duration{};
}

bool Interrupts::Pending() { return first_signal.load() != Clock::duration{}; }

}  // namespace cotangent
