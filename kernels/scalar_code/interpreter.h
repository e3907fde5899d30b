// Runs scalar code on any processor.

#ifndef COTANGENT_KERNELS_SCALAR_CODE_INTERPRETER_H_
#define COTANGENT_KERNELS_SCALAR_CODE_INTERPRETER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "cotangent/kernels/scalar_code/arithmetic.h"
#include "cotangent/kernels/scalar_code/code.h"

namespace cotangent {

// Is called before each iteration of a loop, and may throw to end the run. It may be null.
using IterationHook = void (*)();

// Immutable, so threads share it. The code has to outlive it.
class ScalarInterpreter {
 public:
  explicit ScalarInterpreter(const ScalarCode& code) : code_(code), partners_(code.Partners()) {}

  int64_t frame_bytes() const { return 2 * std::ssize(partners_) * int64_t{sizeof(ScalarBits)}; }

  // Runs one row. `frame` is scratch memory, which is aligned for `ScalarBits`.
  void Run(std::span<void* const> buffers, int64_t row, void* frame, IterationHook hook) const;

 private:
  ScalarBits Compute(const ScalarCode::Instruction& instruction, const ScalarBits* values) const;
  // Gives each phi after `marker` one of its operands, and returns the last of those phis.
  ScalarCode::Value Enter(ScalarCode::Value marker, int operand, ScalarBits* values) const;

  const ScalarCode& code_;
  std::vector<ScalarCode::Value> partners_;
};

}  // namespace cotangent

#endif  // COTANGENT_KERNELS_SCALAR_CODE_INTERPRETER_H_
