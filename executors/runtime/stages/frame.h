// What the stages of one run hand on to each other. Internal.

#ifndef COTANGENT_EXECUTORS_RUNTIME_STAGES_FRAME_H_
#define COTANGENT_EXECUTORS_RUNTIME_STAGES_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "cotangent/executors/runtime/backend.h"
#include "cotangent/executors/runtime/run_meter.h"

namespace cotangent {

class Frame;

// A counted reference to the memory of a dense array, on the back end's device. One thread uses it.
class Block {
 public:
  Block() = default;
  // Memory that outlives the run. If `may_overwrite`, the caller has no more use for its contents.
  static Block Borrow(void* data, bool may_overwrite = false) {
    return {nullptr, data, may_overwrite};
  }
  // Neither of two references to borrowed memory may overwrite it.
  Block(const Block& other) : chunk_(other.chunk_), data_(other.data_) {
    other.may_overwrite_ = false;  // NOLINT(bugprone-copy-constructor-mutates-argument)
    if (chunk_) ++chunk_->references;
  }
  Block(Block&& other) noexcept { Swap(other); }
  Block& operator=(Block other) noexcept {
    Swap(other);
    return *this;
  }
  ~Block() {
    if (chunk_ && --chunk_->references == 0) Release();
  }

  std::byte* data() const { return static_cast<std::byte*>(data_); }
  // Whether it may be written, since nothing else refers to it.
  bool is_exclusive() const {
    return chunk_ ? chunk_->references == 1 && data_ == chunk_->memory.get() : may_overwrite_;
  }
  // Another reference, to the memory from that many bytes on.
  Block From(int64_t offset) const {
    Block part = *this;
    part.data_ = data() + offset;
    return part;
  }

  // Takes the memory out of the frame for good, if it is exclusive and not borrowed. Else null.
  std::shared_ptr<std::byte> Detach();

 private:
  friend Frame;

  struct Chunk {
    Frame* frame;
    size_t size_class;
    std::shared_ptr<std::byte> memory;
    int references = 0;
    bool was_used = false;  // In this run.
    Chunk* next_idle = nullptr;
    std::optional<RunMeter::Memory> metered;
  };

  Block(Chunk* chunk, void* data, bool may_overwrite)
      : chunk_(chunk), data_(data), may_overwrite_(may_overwrite) {}
  void Swap(Block& other) noexcept {
    std::swap(chunk_, other.chunk_);
    std::swap(data_, other.data_);
    std::swap(may_overwrite_, other.may_overwrite_);
  }
  void Release() noexcept;

  Chunk* chunk_ = nullptr;
  void* data_ = nullptr;
  mutable bool may_overwrite_ = false;
};

// The values and sizes of one run, by slot, and the memory for them. A back end keeps it for later
// runs, which then allocate nothing.
class Frame {
 public:
  explicit Frame(const Backend& backend) : backend_(backend) {}
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() { values.clear(); }

  // `label` names the node that a refusal blames.
  Block Allocate(int64_t bytes, std::string_view label);
  // Makes `block` exclusive, with room for `bytes` of which the first `used` are kept. If it has to
  // grow, it at least doubles.
  void Reserve(Block& block, int64_t used, int64_t bytes, std::string_view label);
  // `block`, or a copy of it that the frame owns.
  Block CopyIfBorrowed(Block block, int64_t bytes, std::string_view label);

  // Drops the values, and frees the memory that this run did not need if there is much of it.
  void EndRun();
  int64_t bytes() const;

  std::vector<Block> values;
  std::vector<int64_t> sizes;

 private:
  friend Block;

  const Backend& backend_;
  std::deque<Block::Chunk> chunks_;
  std::vector<Block::Chunk*> idle_;  // By size class: the first of a list.
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_RUNTIME_STAGES_FRAME_H_
