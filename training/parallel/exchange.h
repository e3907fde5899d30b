// Sums the buckets of a training step over the ranks, on a thread of its own, while the step goes
// on. Internal.

#ifndef COTANGENT_TRAINING_PARALLEL_EXCHANGE_H_
#define COTANGENT_TRAINING_PARALLEL_EXCHANGE_H_

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/training/parallel/communicator.h"

namespace cotangent {

// Every step is one round, in which each rank sends every bucket once and in order. A rank whose
// step throws sends the rest all the same, and says so in a last message. So no rank is left
// waiting, and the step fails on all or on none.
class Exchange {
 public:
  Exchange(std::shared_ptr<Communicator> ranks, int64_t bucket_bytes);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() = default;

  Communicator& ranks() const { return *ranks_; }
  int rank() const { return ranks_->rank(); }
  int64_t bucket_bytes() const { return bucket_bytes_; }

  // For building a step. These ops have effects, so a token that goes from each to the next keeps
  // them in order, and the compiler from folding them.

  // Returns the next token. `values` is a float32 or float64 vector, which is multiplied by the
  // float64 scalar `factor`.
  SDVariable Send(int64_t bucket, const SDVariable& values, const SDVariable& factor,
                  const SDVariable& token) const;
  // The sum, once all buckets are sent.
  SDVariable Receive(int64_t bucket, const TensorType& type, const SDVariable& token) const;

  // For running it.

  // The last bucket is of float64, and its first element is kept for the count of failed ranks.
  void SetBuckets(const std::vector<TensorType>& buckets);
  // A rank that does not count sends zeros.
  std::vector<NDArray> Round(bool counts, const std::function<std::vector<NDArray>()>& step);

 private:
  void Post(int64_t bucket, const NDArray& values, double factor);
  void Submit(int64_t count);
  void AwaitAll();
  void Work(const std::stop_token& stop);

  std::shared_ptr<Communicator> ranks_;
  int64_t bucket_bytes_;
  OpDescriptor send_;
  OpDescriptor receive_;
  std::vector<NDArray> buckets_;
  bool counts_ = false;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  int64_t submitted_ = 0;
  int64_t summed_ = 0;
  std::exception_ptr network_error_;
  std::jthread worker_;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_PARALLEL_EXCHANGE_H_
