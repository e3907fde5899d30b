#include "cotangent/graph/weights/weight_store.h"

namespace cotangent {

RecordLock::RecordLock(WeightStore& store) {
  if (store.record_holder_ == std::this_thread::get_id()) return;
  store.record_mutex_.lock();
  store.record_holder_ = std::this_thread::get_id();
  locked_ = &store;
}

RecordLock::~RecordLock() {
  if (!locked_) return;
  locked_->record_holder_ = std::thread::id();
  locked_->record_mutex_.unlock();
}

}  // namespace cotangent
