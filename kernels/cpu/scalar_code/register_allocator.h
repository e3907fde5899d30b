// Decides where each value of scalar code lies at each point: in a register, or at its home in
// memory. There is one class of registers, which hold values of every type.

#ifndef COTANGENT_KERNELS_CPU_SCALAR_CODE_REGISTER_ALLOCATOR_H_
#define COTANGENT_KERNELS_CPU_SCALAR_CODE_REGISTER_ALLOCATOR_H_

#include <array>
#include <cstdint>
#include <vector>

#include "cotangent/kernels/scalar_code/code.h"

namespace cotangent::cpu {

struct Place {
  enum class Kind : uint8_t { kNowhere, kRegister, kHome };

  Kind kind = Kind::kNowhere;
  int32_t index = 0;  // Of the register, or of the value whose home it is.

  static Place Register(int index) { return {Kind::kRegister, index}; }
  static Place Home(ScalarCode::Value value) { return {Kind::kHome, value}; }
  bool is_register() const { return kind == Kind::kRegister; }

  friend auto operator<=>(const Place&, const Place&) = default;
};

struct Allocation {
  // The registers below this one hold no value from one instruction to the next.
  static constexpr int kFirstRegister = 2;

  // An instruction with the places of its operands. Its result goes to a register, which may be
  // that of an operand. A phi has its value by then, and constants have no step.
  //
  // Without an instruction, it is a move from its first operand to its result. The moves into the
  // phis after `kEndLoop` follow that marker, and all other such moves precede theirs.
  struct Step {
    ScalarCode::Value instruction;
    Place result;
    std::array<Place, 3> operands;
  };

  std::vector<Step> steps;
  // By value: the slot of the frame that is its home, or -1. A value that has one is stored there
  // right after its step. A constant's home is not in the frame.
  std::vector<int> slots;
  int slot_count = 0;
};

// `calls` marks the instructions that overwrite all the registers. Takes linear time.
Allocation AllocateRegisters(const ScalarCode& code, const std::vector<bool>& calls,
                             int register_count);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_SCALAR_CODE_REGISTER_ALLOCATOR_H_
