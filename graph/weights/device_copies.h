// Internal.

#ifndef COTANGENT_GRAPH_WEIGHTS_DEVICE_COPIES_H_
#define COTANGENT_GRAPH_WEIGHTS_DEVICE_COPIES_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// The GPU's copies of a graph's weights and updater state. The graph's own arrays stay on the host,
// and each side is brought up to date only when it is about to be read.
//
// The caller holds the weights' mutex: shared, or exclusively if it reports a write.
class DeviceCopies {
 public:
  // The up-to-date copy of one of the graph's arrays. Its address never changes.
  void* OnDevice(const NDArray& array);
  // Brings the array itself up to date.
  void BringToHost(const NDArray& array);
  void BringAllToHost();

  void WrittenOnDevice(const NDArray& array);
  void WrittenOnHost(const NDArray& array);

  // Frees the copies of arrays that no graph holds any longer.
  void DropUnused();

 private:
  enum class Newer : uint8_t { kNeither, kHost, kDevice };

  struct Pair {
    NDArray host;
    NDArray device;
    Newer newer = Newer::kNeither;
  };

  static void Fetch(Pair& pair);

  std::atomic<bool> any_ = false;  // So that a graph that never meets a GPU takes no lock.
  std::mutex mutex_;
  bool all_on_host_ = true;
  std::unordered_map<const void*, Pair> pairs_;  // By the host's address.
};

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_WEIGHTS_DEVICE_COPIES_H_
