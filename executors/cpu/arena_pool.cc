#include "cotangent/executors/cpu/arena_pool.h"

#include <utility>

#include "cotangent/core/storage/allocator.h"

namespace cotangent {

ArenaPool::Lease::Lease(ArenaPool& pool, int64_t bytes) : pool_(pool) {
  {
    const std::scoped_lock lock(pool.mutex_);
    arena_ = std::move(pool.idle_);
    if (arena_) pool.idle_ = std::move(arena_->next_idle);
  }
  if (!arena_ || arena_->bytes < bytes) {
    arena_.reset();  // First, so that the old and the new are never both held.
    arena_ = std::make_unique<Arena>(Arena{Allocate(bytes), bytes});
  }
}

ArenaPool::Lease::~Lease() {
  const std::scoped_lock lock(pool_.mutex_);
  arena_->next_idle = std::move(pool_.idle_);
  pool_.idle_ = std::move(arena_);
}

int64_t ArenaPool::IdleBytes() {
  const std::scoped_lock lock(mutex_);
  int64_t bytes = 0;
  for (const Lease::Arena* arena = idle_.get(); arena; arena = arena->next_idle.get())
    bytes += arena->bytes;
  return bytes;
}

}  // namespace cotangent
