#include "cotangent/benchmarks/program/ranks.h"

#include <algorithm>
#include <chrono>

#include "cotangent/training/trainer.h"

namespace cotangent::benchmarks {

double TimeOnRanks(Workload workload, const std::shared_ptr<Communicator>& ranks,
                   const SessionOptions& options, double seconds) {
  Trainer trainer(workload.graph, workload.loss, Adam{.learning_rate = 1e-4}, options);
  if (ranks->size() > 1) trainer.Distribute(ranks);
  const auto timed_step = [&] {
    const auto start = std::chrono::steady_clock::now();
    trainer.Step(workload.batch);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  for (int warm_up = 0; warm_up < 3; ++warm_up) timed_step();
  // All ranks have to take equally many.
  auto steps = std::max<int64_t>(static_cast<int64_t>(seconds / timed_step()), 9);
  ranks->Broadcast(std::as_writable_bytes(std::span(&steps, 1)));
  std::vector<double> times(steps);
  std::ranges::generate(times, timed_step);
  std::ranges::nth_element(times, times.begin() + steps / 2);
  return times[steps / 2];
}

}  // namespace cotangent::benchmarks
