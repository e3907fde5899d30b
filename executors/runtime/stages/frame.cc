#include "cotangent/executors/runtime/stages/frame.h"

#include <algorithm>
#include <bit>

#include "cotangent/core/error.h"

namespace cotangent {
namespace {

// There are four classes to a doubling, so a chunk wastes less than a fifth of its bytes.
constexpr int kLeastShift = 6;

int64_t BytesOfClass(size_t size_class) {
  return static_cast<int64_t>(4 + size_class % 4) << (kLeastShift + size_class / 4);
}

size_t ClassFor(int64_t bytes) {
  if (bytes <= BytesOfClass(0)) return 0;
  const int shift = std::bit_width(static_cast<uint64_t>(bytes - 1)) - 3;
  return 4 * (shift - kLeastShift) + ((bytes - 1) >> shift) - 3;
}

}  // namespace

void Block::Release() noexcept {
  chunk_->metered.reset();
  chunk_->next_idle = std::exchange(chunk_->frame->idle_[chunk_->size_class], chunk_);
}

std::shared_ptr<std::byte> Block::Detach() {
  return chunk_ && is_exclusive() ? std::move(chunk_->memory) : nullptr;
}

Block Frame::Allocate(int64_t bytes, std::string_view label) try {
  const size_t size_class = ClassFor(bytes);
  if (size_class >= idle_.size()) idle_.resize(size_class + 1);
  if (!idle_[size_class]) {
    idle_[size_class] = &chunks_.emplace_back();
    chunks_.back().frame = this;
    chunks_.back().size_class = size_class;
  }
  Block::Chunk& chunk = *std::exchange(idle_[size_class], idle_[size_class]->next_idle);
  chunk.references = 1;
  chunk.was_used = true;
  Block block(&chunk, nullptr, false);
  if (RunMeter::IsOn()) chunk.metered.emplace(bytes);
  if (!chunk.memory) chunk.memory = backend_.Allocate(BytesOfClass(size_class));
  block.data_ = chunk.memory.get();
  return block;
} catch (const Error& error) {
  throw error.In(label);
}

void Frame::Reserve(Block& block, int64_t used, int64_t bytes, std::string_view label) {
  const Block::Chunk* chunk = block.chunk_;
  // Only the bytes that were asked for count against a run's limit.
  const int64_t room = !chunk           ? used
                       : chunk->metered ? chunk->metered->bytes()
                                        : BytesOfClass(chunk->size_class);
  if (block.is_exclusive() && bytes <= room) return;
  Block larger = Allocate(bytes > used ? std::max(bytes, 2 * used) : bytes, label);
  backend_.CopyIfApart(larger.data(), block.data(), used);
  block = std::move(larger);
}

Block Frame::CopyIfBorrowed(Block block, int64_t bytes, std::string_view label) {
  if (block.chunk_) return block;
  Block copy = Allocate(bytes, label);
  backend_.CopyIfApart(copy.data(), block.data(), bytes);
  return copy;
}

void Frame::EndRun() {
  constexpr int64_t kMostUnusedBytes = 32 << 20;
  values.clear();
  int64_t unused = 0;
  for (const Block::Chunk& chunk : chunks_)
    unused += chunk.memory && !chunk.was_used ? BytesOfClass(chunk.size_class) : 0;
  for (Block::Chunk& chunk : chunks_) {
    if (!std::exchange(chunk.was_used, false) && unused > kMostUnusedBytes) chunk.memory = nullptr;
  }
}

int64_t Frame::bytes() const {
  int64_t bytes = 0;
  for (const Block::Chunk& chunk : chunks_)
    bytes += chunk.memory ? BytesOfClass(chunk.size_class) : 0;
  return bytes;
}

}  // namespace cotangent
