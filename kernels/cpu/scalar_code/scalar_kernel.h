// Runs scalar code in the fastest way that the processor has.

#ifndef COTANGENT_KERNELS_CPU_SCALAR_CODE_SCALAR_KERNEL_H_
#define COTANGENT_KERNELS_CPU_SCALAR_CODE_SCALAR_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "cotangent/kernels/cpu/scalar_code/assembled_code.h"
#include "cotangent/kernels/scalar_code/code.h"
#include "cotangent/kernels/scalar_code/interpreter.h"

namespace cotangent::cpu {

// Immutable, so threads share it. It is made for the calling thread's `ThreadCount`.
class ScalarKernel {
 public:
  explicit ScalarKernel(ScalarCode code);
  ScalarKernel(const ScalarKernel&) = delete;
  ScalarKernel& operator=(const ScalarKernel&) = delete;

  bool is_assembled() const { return assembled_ != nullptr; }
  int64_t scratch_bytes() const { return frame_bytes_ * threads_; }
  // The memory that it holds, near enough.
  int64_t held_bytes() const { return 2 * code_.size() * int64_t{sizeof(ScalarCode::Instruction)}; }

  // Throws if a check fails, or if the hook does. `scratch` is aligned to 64 bytes. In a batch, no
  // buffer that is written may overlap another.
  void Run(std::span<void* const> buffers, std::byte* scratch, IterationHook hook) const;

 private:
  void RunBatch(std::span<void* const> buffers, std::byte* scratch) const;

  ScalarCode code_;
  std::shared_ptr<const AssembledCode> assembled_;
  std::optional<ScalarInterpreter> interpreter_;  // Unless it is assembled.
  int64_t frame_bytes_;
  int threads_;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_SCALAR_CODE_SCALAR_KERNEL_H_
