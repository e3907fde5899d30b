// What keeps the arrays of a graph's variables consistent: the locks on them, their copies on the
// GPU, and their packed copies for the CPU's kernels. Internal.

#ifndef COTANGENT_GRAPH_WEIGHTS_WEIGHT_STORE_H_
#define COTANGENT_GRAPH_WEIGHTS_WEIGHT_STORE_H_

#include <atomic>
#include <cstdint>
#include <thread>

#include "cotangent/graph/weights/device_copies.h"
#include "cotangent/graph/weights/packed_copies.h"
#include "cotangent/graph/weights/weights_mutex.h"

namespace cotangent {

class WeightStore {
 public:
  // Held shared to read the variables' arrays, and exclusively to write them.
  WeightsMutex& mutex() { return mutex_; }
  DeviceCopies& device_copies() { return device_copies_; }
  PackedCopies& packed_copies() { return packed_copies_; }

  // Grows when a trainer changes the counters or the updater's state in a way that the graph's
  // other trainers have to know of. The `RecordLock` guards it.
  int64_t& training_revision() { return training_revision_; }

 private:
  friend class RecordLock;

  WeightsMutex mutex_;
  DeviceCopies device_copies_;
  PackedCopies packed_copies_{mutex_};
  WeightsMutex record_mutex_;
  std::atomic<std::thread::id> record_holder_;
  int64_t training_revision_ = 0;
};

// Makes several writes to the weights and the training record one change, of which `Save` and
// `Clone` see all or none. Take it before the weights' mutex. A thread may hold it many times.
class [[nodiscard]] RecordLock {
 public:
  explicit RecordLock(WeightStore& store);
  RecordLock(const RecordLock&) = delete;
  RecordLock& operator=(const RecordLock&) = delete;
  ~RecordLock();

 private:
  WeightStore* locked_ = nullptr;  // Null if this thread held the lock already.
};

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_WEIGHTS_WEIGHT_STORE_H_
