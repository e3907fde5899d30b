#include "cotangent/graph/weights/packed_copies.h"

#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/allocator.h"

namespace cotangent {

PackedCopy::PackedCopy(NDArray source, const Layout& view, const WeightsMutex& weights_mutex,
                       Packing packing)
    : source_(std::move(source)),
      offset_(view.offset * SizeOf(source_.dtype())),
      layout_(Text(packing.name, " from ", Bracketed(view.shape), " by ", Bracketed(view.strides))),
      weights_mutex_(weights_mutex),
      packing_(std::move(packing)) {
  // A constant of a plan may be a part of a graph's array, and the view a part of either.
  const Residency* const residency = Residency::Of(source_);
  may_stand_in_ = residency && offset_ == 0 &&
                  packing_.unpacking.lines * packing_.unpacking.line_bytes == residency->bytes();
  // Its pages cost nothing until they are written, and a run then has nothing to allocate.
  copy_ = std::make_shared<StandIn>(layout_, Allocate(packing_.bytes), packing_.unpacking);
}

const void* PackedCopy::Get() {
  const std::scoped_lock lock(mutex_);
  const int64_t writes = packing_.reads_variables ? weights_mutex_.writes() : 0;
  if (packed_after_writes_ != writes) {
    Renew();
    packed_after_writes_ = writes;
  }
  if (may_stand_in_) Residency::Of(source_)->Offer(copy_);
  return copy_->memory.get();
}

void PackedCopy::Renew() {
  const Residency* const residency = Residency::Of(source_);
  // A prepared call comes this way, and must not allocate.
  if (!residency) {
    return packing_.pack(static_cast<const std::byte*>(source_.raw_data()) + offset_,
                         copy_->memory.get());
  }
  // An earlier plan may have left it, or the write was to another weight.
  if (auto stand_in = may_stand_in_ ? residency->StandInWith(layout_) : nullptr) {
    copy_ = std::move(stand_in);
    return;
  }
  // Graphs share their constants, and so the copies that have stood in for those.
  if (copy_.use_count() > 1)
    copy_ = std::make_shared<StandIn>(layout_, Allocate(packing_.bytes), packing_.unpacking);
  const NDArray in_place = Residency::Borrowed(source_);
  packing_.pack(static_cast<const std::byte*>(in_place.raw_data()) + offset_, copy_->memory.get());
}

std::shared_ptr<PackedCopy> PackedCopies::Find(const NDArray& source, const Layout& view,
                                               Packing packing) {
  const Key key(Residency::AddressOf(source), view.offset, view.shape, view.strides, packing.name);
  return copies_.Get(key, source, view, weights_mutex_, std::move(packing));
}

}  // namespace cotangent
