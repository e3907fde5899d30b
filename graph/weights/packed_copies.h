// Weights and constants in the layouts that kernels want. Each is packed once, and a weight again
// after any of the graph's has been written. A copy that can be unpacked stands in for its array.
// Internal.

#ifndef COTANGENT_GRAPH_WEIGHTS_PACKED_COPIES_H_
#define COTANGENT_GRAPH_WEIGHTS_PACKED_COPIES_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>

#include "cotangent/core/ndarray.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/core/storage/weak_cache.h"
#include "cotangent/graph/weights/weights_mutex.h"

namespace cotangent {

// How a kernel rearranges an operand.
struct Packing {
  // Together with the operand's layout, the name determines the other members.
  std::string name;
  int64_t bytes;
  std::function<void(const void* operand, void* packed)> pack;
  Unpacking unpacking;           // If it has an inverse.
  bool reads_variables = false;  // Otherwise the copy never goes out of date.
};

class PackedCopy {
 public:
  PackedCopy(NDArray source, const Layout& view, const WeightsMutex& weights_mutex,
             Packing packing);

  // The caller is a step of a run, and so holds the weights' mutex, which keeps the result as it
  // is.
  const void* Get();
  // Where `Get` leaves a copy that has no unpacking.
  void* memory() const { return copy_->memory.get(); }
  bool reads_variables() const { return packing_.reads_variables; }

 private:
  void Renew();

  NDArray source_;
  int64_t offset_;  // Of the view's first element, in bytes.
  std::string layout_;
  const WeightsMutex& weights_mutex_;
  Packing packing_;
  bool may_stand_in_;

  std::mutex mutex_;
  std::shared_ptr<const StandIn> copy_;
  std::optional<int64_t> packed_after_writes_;
};

// The packed copies of one graph. All its plans and sessions share a copy, whatever their sizes,
// and the copy lives as long as any plan that uses it.
class PackedCopies {
 public:
  explicit PackedCopies(const WeightsMutex& weights_mutex) : weights_mutex_(weights_mutex) {}

  // The copy of a view of `source`.
  std::shared_ptr<PackedCopy> Find(const NDArray& source, const Layout& view, Packing packing);

 private:
  using Key = std::tuple<const void*, int64_t, Shape, Strides, std::string>;

  const WeightsMutex& weights_mutex_;
  WeakCache<Key, PackedCopy> copies_;
};

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_WEIGHTS_PACKED_COPIES_H_
