#include "cotangent/core/workspace.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "cotangent/core/storage/allocator.h"

namespace cotangent {
namespace {

thread_local Workspace* current = nullptr;

}  // namespace

Workspace::Scope::Scope(Workspace& workspace) : outer_(current) {
  if (workspace.depth_ == 0) {
    if (workspace.block_.use_count() != 1 || workspace.capacity_ < workspace.wanted_) {
      workspace.block_ = cotangent::Allocate(workspace.wanted_);
      workspace.capacity_ = std::max<int64_t>(workspace.wanted_, 0);
    }
    workspace.used_ = 0;
  }
  ++workspace.depth_;
  current = &workspace;
}

Workspace::Scope::~Scope() {
  Workspace& workspace = *std::exchange(current, outer_);
  --workspace.depth_;
  workspace.wanted_ = std::max(workspace.wanted_, workspace.used_);
}

Workspace::Pause::Pause() : outer_(std::exchange(current, nullptr)) {}
Workspace::Pause::~Pause() { current = outer_; }

bool Workspace::Holds(const NDArray& array) const {
  const std::less<const void*> below;
  return !below(array.raw_data(), block_.get()) &&
         below(array.raw_data(), block_.get() + capacity_);
}

std::shared_ptr<std::byte> Workspace::Allocate(int64_t bytes) {
  if (!current) return cotangent::Allocate(bytes);
  const int64_t room = RoundUp(std::max<int64_t>(bytes, 1), kAlignment);
  std::shared_ptr<std::byte> memory =
      room <= current->capacity_ - current->used_
          ? std::shared_ptr<std::byte>(current->block_, current->block_.get() + current->used_)
          : cotangent::Allocate(bytes);
  current->used_ += room;
  return memory;
}

}  // namespace cotangent
