// The x86 instructions for the arithmetic and the memory accesses of scalar code.
//
// Every value lies in a vector register, as a lane of 64 bits: a float32 in the lower half of it,
// an integer extended, and a bool as all ones or all zeros. Code for a batch has one row in each
// lane of the register, and other code uses only the first lane.

#ifndef COTANGENT_KERNELS_CPU_SCALAR_CODE_LANE_ASSEMBLER_H_
#define COTANGENT_KERNELS_CPU_SCALAR_CODE_LANE_ASSEMBLER_H_

#include <xbyak/xbyak.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"
#include "cotangent/kernels/scalar_code/code.h"

namespace cotangent::cpu {

// Whether `LaneAssembler` has instructions for a `kCompute` of that code. If not, it takes a call.
bool HasInstructions(const ScalarCode& code, const ScalarCode::Instruction& instruction);

// It may overwrite rcx, rdx, k1, and the first two vector registers. It expects its constants at
// r12.
class LaneAssembler : protected Xbyak::CodeGenerator {
 protected:
  using Register = Xbyak::Xmm;
  using Operand = Xbyak::Operand;
  // Each is a register or a whole vector in memory.
  using Operands = std::array<const Operand*, 3>;

  LaneAssembler(InstructionSet set, int lanes, size_t most_bytes);

  int lanes() const { return lanes_; }
  int vector_bytes() const { return lanes_ == 1 ? 16 : 8 * lanes_; }
  Register Vector(int index) const;
  // A vector with these bits in every lane.
  Xbyak::Address Constant(uint64_t bits);
  const void* constants() const { return constants_.data(); }

  // `x` if it is a register, and otherwise the scratch register of that index with a copy of it.
  Register InRegister(const Operand& x, int scratch);
  // The first lane.
  void ToGeneral(const Xbyak::Reg64& y, const Operand& x);

  // In all of these, `y` may be one of the operands. `from` is the type of the first operand.
  void Compute(ScalarOp op, DataType from, DataType to, const Register& y, const Operands& x);
  void MultiplyAdd(DataType dtype, const Register& y, const Operands& x);
  void Cast(DataType from, DataType to, const Register& y, const Operand& x);

  // The elements of consecutive lanes are `stride` bytes apart.
  void Load(const Register& y, const Xbyak::RegExp& from, int64_t stride, DataType dtype);
  void Store(const Xbyak::RegExp& to, int64_t stride, const Operand& x, DataType dtype);

 private:
  enum Predicate : uint8_t {
    kIsEqual = 0x00,
    kIsUnordered = 0x03,
    kIsNotEqual = 0x04,
    kIsLess = 0x11,
    kIsLessOrEqual = 0x12,
  };
  struct alignas(64) CacheLine {
    std::array<uint64_t, 8> lanes;
  };

  void CompareToMask(DataType dtype, const Register& a, const Operand& b, Predicate predicate);
  void Compare(DataType dtype, const Register& y, const Register& a, const Operand& b,
               Predicate predicate);
  void Select(const Register& y, const Operand& condition, const Operand& a, const Operand& b);
  void MultiplyUnlessZero(ScalarOp op, DataType dtype, const Register& y, const Operands& x);
  void Extreme(ScalarOp op, DataType dtype, const Register& y, const Operands& x);
  void Round(DataType dtype, const Register& y, const Register& x, uint8_t mode);
  void OfFloats(ScalarOp op, DataType dtype, const Register& y, const Operands& x);
  void OfIntegers(ScalarOp op, DataType dtype, const Register& y, const Operands& x);
  void Widen(const Register& y, const Register& x);

  void LoadOne(const Register& y, const Xbyak::RegExp& from, DataType dtype);
  void LoadTwo(const Xbyak::Xmm& y, const Xbyak::RegExp& from, int64_t stride, int64_t width);
  void StoreLane(const Xbyak::RegExp& to, const Xbyak::Xmm& x, int lane, int64_t width);

  bool avx512_;
  int lanes_;
  std::vector<CacheLine> constants_;
  absl::flat_hash_map<uint64_t, int> constant_offsets_;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_SCALAR_CODE_LANE_ASSEMBLER_H_
