// The ranks of a job, played by threads.

#ifndef COTANGENT_TESTS_TRAINING_THREAD_RANKS_H_
#define COTANGENT_TESTS_TRAINING_THREAD_RANKS_H_

#include <algorithm>
#include <barrier>
#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "cotangent/training/parallel/communicator.h"

namespace cotangent {

struct Table {
  explicit Table(int ranks) : places(ranks), meeting(ranks) {}

  std::vector<void*> places;
  std::barrier<> meeting;
};

class ThreadRank final : public Communicator {
 public:
  ThreadRank(Table& table, int rank) : table_(table), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(table_.places.size()); }
  void Sum(std::span<float> values) override {
    if (on_gradients) on_gradients();
    Combine(values, size());
  }
  void Sum(std::span<double> values) override { Combine(values, size()); }
  void Broadcast(std::span<std::byte> bytes) override {
    Combine<uint8_t>({reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()}, 1);
  }

  std::function<void()> on_gradients;

 private:
  template <typename T>
  void Combine(std::span<T> values, int ranks) {
    table_.places[rank_] = values.data();
    table_.meeting.arrive_and_wait();
    std::vector<T> sums(values.size());
    for (void* place : std::span(table_.places).first(ranks)) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += static_cast<T*>(place)[i];
    }
    table_.meeting.arrive_and_wait();
    std::ranges::copy(sums, values.begin());
  }

  Table& table_;
  int rank_;
};

using Rank = std::shared_ptr<ThreadRank>;

template <typename Body>
auto OnRanks(int count, const Body& body) {
  Table table(count);
  std::vector<std::future<decltype(body(Rank()))>> running(count);
  for (int rank = 0; rank < count; ++rank)
    running[rank] = std::async(std::launch::async, body, std::make_shared<ThreadRank>(table, rank));
  std::vector<decltype(body(Rank()))> results(count);
  for (int rank = 0; rank < count; ++rank) results[rank] = running[rank].get();
  return results;
}

}  // namespace cotangent

#endif  // COTANGENT_TESTS_TRAINING_THREAD_RANKS_H_
