// What one run on the GPU has to itself. Internal.

#ifndef COTANGENT_EXECUTORS_CUDA_CONTEXT_H_
#define COTANGENT_EXECUTORS_CUDA_CONTEXT_H_

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <set>
#include <vector>

#include "cotangent/kernels/cuda/runtime/stream.h"

namespace cotangent::cuda {

// A kernel has found bad data, such as an index out of range. It does not say which.
struct Fault : std::exception {};

// The run's arena is a stack of blocks, since plans nest: the feeds and the results lie under the
// plan's own memory, and a loop body's lies on top. A session keeps it for its next run.
class Context {
 public:
  // Makes a context and a stream the calling thread's, for one run.
  class Scope {
   public:
    explicit Scope(Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Stream::Lease stream_;
    Context* outer_;
  };

  // The next block of the arena, for as long as this lives. Work that is still queued may go on
  // using it, since whatever takes it over comes later on the same stream.
  class Block {
   public:
    explicit Block(int64_t bytes);
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block() { --context_.depth_; }

    std::byte* data() const { return data_; }

   private:
    Context& context_;
    std::byte* data_;
  };

  // What the steps so far have done, which tells the static ones from the others.
  struct Counts {
    int64_t steps = 0;
    int64_t checks = 0;
    int64_t blocks = 0;
    int64_t waits = 0;
  };

  static Context& Current();

  // Waits for the device, because the host needs what it has computed. Throws `Fault`.
  void Await();
  // Keeps memory that queued work reads until that has been awaited, though its owner may go first.
  void Retain(const std::shared_ptr<std::byte>& memory) { retained_.insert(memory); }

  int64_t arena_bytes() const;
  // The same only while the arena's blocks are, and never the same for two contexts.
  int64_t arena_version() const { return arena_version_; }

  Counts counts;
  bool capturing = false;
  // The run is being repeated after a `Fault`. Each check now waits, and throws its own error.
  bool seeking_fault = false;

 private:
  struct Level {
    std::shared_ptr<std::byte> memory;
    int64_t bytes = 0;
  };

  std::vector<Level> levels_;
  size_t depth_ = 0;
  int64_t arena_version_ = 0;
  int64_t checks_awaited_ = 0;
  std::set<std::shared_ptr<std::byte>> retained_;
};

// Arrays of these sizes side by side: the bytes that they take, and their addresses in a block.
int64_t PackedBytes(const std::vector<int64_t>& bytes);
std::vector<void*> PackedAddresses(std::byte* block, const std::vector<int64_t>& bytes);

// The same, in the next block of the arena.
class Staging {
 public:
  explicit Staging(const std::vector<int64_t>& bytes);
  const std::vector<void*>& addresses() const { return addresses_; }

 private:
  Context::Block block_;
  std::vector<void*> addresses_;
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_EXECUTORS_CUDA_CONTEXT_H_
