#include "cotangent/graph/weights/packed_copies.h"

#include <utility>

#include "cotangent/core/storage/allocator.h"

namespace cotangent {

PackedCopy::PackedCopy(NDArray source, const WeightsMutex& weights_mutex, Packing packing)
    : source_(std::move(source)), weights_mutex_(weights_mutex), packing_(std::move(packing)) {
  // Its pages cost nothing until they are written, and a run then has nothing to allocate.
  memory_ = Allocate(packing_.bytes);
}

const void* PackedCopy::Get(const void* operand) {
  const std::scoped_lock lock(mutex_);
  if (packed_after_writes_ != weights_mutex_.writes()) {
    packing_.pack(operand, memory_.get());
    packed_after_writes_ = weights_mutex_.writes();
  }
  return memory_.get();
}

std::shared_ptr<PackedCopy> PackedCopies::Find(const NDArray& source, const Layout& view,
                                               Packing packing) {
  const Key key(source.raw_data(), view.offset, view.shape, view.strides, packing.name);
  return copies_.Get(key, source, weights_mutex_, std::move(packing));
}

}  // namespace cotangent
