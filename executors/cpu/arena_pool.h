// Internal.

#ifndef COTANGENT_EXECUTORS_CPU_ARENA_POOL_H_
#define COTANGENT_EXECUTORS_CPU_ARENA_POOL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

namespace cotangent {

// The working memory of a session's runs. All its plans share the arenas, so memory grows with the
// number of runs in flight and with the largest plan, not with the number of plans.
class ArenaPool {
 public:
  // One run's arena. Once the pool is warm, taking one allocates nothing.
  class Lease {
   public:
    Lease(ArenaPool& pool, int64_t bytes);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    std::byte* data() const { return arena_->memory.get(); }

   private:
    friend ArenaPool;
    struct Arena {
      std::shared_ptr<std::byte> memory;
      int64_t bytes = 0;
      std::unique_ptr<Arena> next_idle;
    };

    ArenaPool& pool_;
    std::unique_ptr<Arena> arena_;
  };

  int64_t IdleBytes();

 private:
  std::mutex mutex_;
  // A stack, so that a loop body nested in a plan gets the same arena on every step.
  std::unique_ptr<Lease::Arena> idle_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_ARENA_POOL_H_
