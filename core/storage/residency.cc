#include "cotangent/core/storage/residency.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/storage/allocator.h"

namespace cotangent {
namespace {

// A smaller array has too few whole pages.
constexpr int64_t kLeastBytes = 32 << 10;

}  // namespace

Residency::Residency(std::shared_ptr<void> owner, std::byte* data, int64_t bytes)
    : owner_(std::move(owner)), data_(data), bytes_(bytes) {}

NDArray Residency::Managed(NDArray array) {
  if (!array.IsSoleOwner() || array.bytes() < kLeastBytes || !array.IsContiguous() ||
      array.device() != Device::kCpu || array.dtype() == DataType::kString) {
    return array;
  }
  // No pointer that an earlier manager gave out can be in use, so it is replaced.
  auto* const data = static_cast<std::byte*>(array.raw_data());
  const auto residency = std::make_shared<Residency>(
      array.residency_ ? array.residency_->owner_ : array.owner_, data, array.bytes());
  array.residency_ = residency.get();
  array.owner_ = residency;
  return array;
}

NDArray Residency::InUse(const NDArray& array, Use use) {
  struct Lease {
    Lease(std::shared_ptr<void> manager, Residency& of, Use how)
        : owner(std::move(manager)), residency(of), use(how) {
      const std::scoped_lock lock(residency.mutex_);
      residency.Begin(use);
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { residency.End(use); }

    std::shared_ptr<void> owner;
    Residency& residency;
    Use use;
  };
  NDArray view = array;
  if (!array.residency_) return view;
  view.owner_ = std::make_shared<Lease>(array.owner_, *array.residency_, use);
  view.residency_ = nullptr;
  view.is_wrapped_ = true;
  return view;
}

NDArray Residency::Held(const NDArray& array) { return InUse(array, Use::kHolding); }

NDArray Residency::Borrowed(const NDArray& array) {
  // A loop over the parts of an array would otherwise unpack all of it for each.
  if (array.residency_ && array.bytes() < array.residency_->bytes_) array.residency_->HoldForGood();
  return InUse(array, Use::kBorrowing);
}

Residency::Head Residency::HeadOf(const NDArray& array) {
  Head head = {};
  const int64_t count = std::min(array.bytes(), std::ssize(head));
  if (const Residency* residency = array.residency_; residency && array.data_ == residency->data_) {
    const std::scoped_lock lock(residency->mutex_);
    std::copy_n(residency->is_evicted_ ? residency->head_.data() : array.data_, count, head.data());
  } else {
    std::copy_n(static_cast<const std::byte*>(array.raw_data()), count, head.data());
  }
  return head;
}

Residency::LineReader::LineReader(Residency& residency, int64_t line_bytes)
    : residency_(residency) {
  const std::scoped_lock lock(residency.mutex_);
  if (residency.is_evicted_ && residency.stand_in_->unpacking.line_bytes == line_bytes) {
    stand_in_ = residency.stand_in_;
    return;
  }
  // The next reader will want such lines too.
  if (residency.is_evicted_) residency.Begin(Use::kHolding);
  residency.Begin(Use::kBorrowing);
}

Residency::LineReader::~LineReader() {
  if (!stand_in_) residency_.End(Use::kBorrowing);
}

void Residency::HoldForGood() {
  if (is_held_for_good_) return;
  const std::scoped_lock lock(mutex_);
  Begin(Use::kHolding);
  is_held_for_good_ = true;
}

std::shared_ptr<const StandIn> Residency::StandInWith(const std::string& layout) const {
  const std::scoped_lock lock(mutex_);
  return stand_in_ && stand_in_->layout == layout ? stand_in_ : nullptr;
}

void Residency::Offer(const std::shared_ptr<const StandIn>& copy) {
  if (!takes_offers_) return;
  const std::scoped_lock lock(mutex_);
  if (!takes_offers_) return;
  stand_in_ = copy;
  Settle();
}

void Residency::Begin(Use use) {
  Restore();
  ++(use == Use::kHolding ? holders_ : borrowers_);
  if (use == Use::kHolding) stand_in_ = nullptr;
  Settle();
}

void Residency::End(Use use) {
  const std::scoped_lock lock(mutex_);
  --(use == Use::kHolding ? holders_ : borrowers_);
  Settle();
}

void Residency::Restore() {
  if (!is_evicted_) return;
  const Unpacking& unpacking = stand_in_->unpacking;
  unpacking.unpack(stand_in_->memory.get(), 0, unpacking.lines, data_);
  is_evicted_ = false;
}

void Residency::Settle() {
  takes_offers_ = !stand_in_ && holders_ == 0;
  if (!stand_in_ || borrowers_ > 0 || is_evicted_) return;
  std::copy_n(data_, std::min(bytes_, std::ssize(head_)), head_.data());
  ReleasePages(data_, bytes_);
  is_evicted_ = true;
}

}  // namespace cotangent
