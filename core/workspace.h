#ifndef COTANGENT_CORE_WORKSPACE_H_
#define COTANGENT_CORE_WORKSPACE_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "cotangent/core/ndarray.h"

namespace cotangent {

// An arena for temporary arrays, which is reused each time its scope is entered.
//
//   Workspace workspace;
//   for (const NDArray& x : batches) {
//     Workspace::Scope scope(workspace);
//     total += Sum(Square(x - mean));  // From the second time on, no elements are allocated.
//   }
//
// An array that outlives its scope stays valid: it keeps the block that it lies in, and the
// workspace takes another. To keep a small result cheaply, `Dup` it under a `Pause`. One thread at
// a time may be inside a workspace.
class Workspace {
 public:
  // It grows to what the largest scope has needed.
  explicit Workspace(int64_t initial_bytes = 0) : wanted_(initial_bytes) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() = default;

  // While one lives, the arrays that this thread makes lie in the workspace. Scopes nest.
  class [[nodiscard]] Scope {
   public:
    explicit Scope(Workspace& workspace);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Workspace* outer_;
  };

  // While one lives, they lie on the heap again.
  class [[nodiscard]] Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    Workspace* outer_;
  };

  // The size of the block, and whether an array lies in it.
  int64_t capacity() const { return capacity_; }
  bool Holds(const NDArray& array) const;

 private:
  friend class NDArray;

  // From the calling thread's workspace if it has one with room, and else from the heap.
  static std::shared_ptr<std::byte> Allocate(int64_t bytes);

  std::shared_ptr<std::byte> block_;
  int64_t capacity_ = 0;
  int64_t used_ = 0;  // In this scope, with what did not fit.
  int64_t wanted_;
  int depth_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_CORE_WORKSPACE_H_
