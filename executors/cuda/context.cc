#include "cotangent/executors/cuda/context.h"

#include <atomic>
#include <utility>

#include "cotangent/core/storage/allocator.h"
#include "cotangent/kernels/cuda/runtime/memory.h"

namespace cotangent::cuda {
namespace {

thread_local Context* current = nullptr;
constinit std::atomic<int64_t> last_arena_version = 0;

}  // namespace

Context::Scope::Scope(Context& context) : outer_(std::exchange(current, &context)) {}
Context::Scope::~Scope() { current = outer_; }

Context::Block::Block(int64_t bytes) : context_(Current()) {
  if (context_.depth_ == context_.levels_.size()) context_.levels_.emplace_back();
  Level& level = context_.levels_[context_.depth_];
  if (!level.memory || level.bytes < bytes) {
    Stream::Current().Wait();
    context_.arena_version_ = ++last_arena_version;
    level = {};  // First, so that the old and the new need not both fit.
    level = {AllocateOnDevice(bytes), bytes};
  }
  data_ = level.memory.get();
  ++context_.depth_;
  ++context_.counts.blocks;
}

Context& Context::Current() { return *current; }

void Context::Await() {
  ++counts.waits;
  const bool has_checks = std::exchange(checks_awaited_, counts.checks) != counts.checks;
  const bool has_fault = has_checks && Stream::Current().TakeFault();
  Stream::Current().Wait();
  retained_.clear();
  if (has_fault) throw Fault();
}

int64_t Context::arena_bytes() const {
  int64_t bytes = 0;
  for (const Level& level : levels_) bytes += level.bytes;
  return bytes;
}

int64_t PackedBytes(const std::vector<int64_t>& bytes) {
  int64_t total = 0;
  for (const int64_t part : bytes) total += RoundUp(part, kDeviceAlignment);
  return total;
}

std::vector<void*> PackedAddresses(std::byte* block, const std::vector<int64_t>& bytes) {
  std::vector<void*> addresses(bytes.size());
  for (size_t i = 0; i < bytes.size(); ++i) {
    addresses[i] = std::exchange(block, block + RoundUp(bytes[i], kDeviceAlignment));
  }
  return addresses;
}

Staging::Staging(const std::vector<int64_t>& bytes)
    : block_(PackedBytes(bytes)), addresses_(PackedAddresses(block_.data(), bytes)) {}

}  // namespace cotangent::cuda
