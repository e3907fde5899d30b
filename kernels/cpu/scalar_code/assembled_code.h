// Scalar code as x86-64 machine code.

#ifndef COTANGENT_KERNELS_CPU_SCALAR_CODE_ASSEMBLED_CODE_H_
#define COTANGENT_KERNELS_CPU_SCALAR_CODE_ASSEMBLED_CODE_H_

#include <cstdint>
#include <memory>

#include "cotangent/kernels/scalar_code/code.h"

namespace cotangent::cpu {

// No exception may unwind through machine code, so it reports through this.
struct LoopGuard {
  // Is called before each iteration of a loop. The run ends unless it returns true.
  bool (*may_go_on)(LoopGuard*) noexcept;
};

struct AssembledCode {
  // What `entry` returns, unless a check fails. It then returns the position of that check, and the
  // frame begins with the detail.
  static constexpr int32_t kFinished = -1;
  static constexpr int32_t kStopped = -2;

  // Computes `lanes` rows from `first_row` on. The frame is aligned to 64 bytes, and the guard may
  // be null.
  int32_t (*entry)(void* const* buffers, void* frame, int64_t first_row, LoopGuard* guard);
  int lanes;
  int64_t frame_bytes;
};

// Null without AVX2, for a batch that does not fill one vector or whose rows are gigabytes apart,
// and where the system refuses executable memory.
std::shared_ptr<const AssembledCode> Assemble(const ScalarCode& code);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_SCALAR_CODE_ASSEMBLED_CODE_H_
