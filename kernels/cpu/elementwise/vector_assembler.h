// The x86 instructions for each scalar op, and for loading and storing its operands, on AVX2 and
// AVX-512 alike.
//
// A register holds a float in each lane. A bool is a lane of all ones or all zeros. 16-bit floats
// and 8-bit integers are packed into the lowest part of a register.

#ifndef COTANGENT_KERNELS_CPU_ELEMENTWISE_VECTOR_ASSEMBLER_H_
#define COTANGENT_KERNELS_CPU_ELEMENTWISE_VECTOR_ASSEMBLER_H_

#include <xbyak/xbyak.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>

#include "cotangent/core/data_type.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"
#include "cotangent/kernels/scalar_program.h"

namespace cotangent::cpu {

class VectorAssembler : protected Xbyak::CodeGenerator {
 public:
  // Whether it has this cast from or to an integer. These are the ones that quantisation needs.
  static bool CastsCodes(DataType from, DataType to);

 protected:
  using Register = Xbyak::Xmm;
  // Whether an access takes a whole vector, or only the number of elements in rdx.
  enum class Extent : uint8_t { kWhole, kTail };

  // The registers below this one are the assembler's own.
  static constexpr int kFirstFreeRegister = 3;

  VectorAssembler(InstructionSet set, int lane_width, size_t most_bytes);

  int register_count() const { return avx512_ ? 32 : 16; }
  int vector_bytes() const { return avx512_ ? 64 : 32; }
  int lanes() const { return vector_bytes() / lane_width_; }
  Register Vector(int index) const;

  // Comes before all other vector instructions, once rdx has the length of the tail. It overwrites
  // rax, and an access to a tail overwrites r8.
  void EmitSetup();
  // Comes after them all.
  void EmitConstants();

  void Load(const Register& y, const Xbyak::RegExp& from, DataType dtype, Extent extent);
  void Broadcast(const Register& y, const Xbyak::RegExp& from, DataType dtype);
  void Store(const Xbyak::RegExp& to, const Register& x, DataType dtype, Extent extent);
  // `y` may be one of the operands. `from` is the type of the last of them, and `to` that of `y`.
  void Compute(ScalarOp op, DataType from, DataType to, const Register& y,
               const std::array<Register, 3>& operands);

 private:
  enum Predicate : uint8_t;

  bool is_double() const { return lane_width_ == 8; }
  // The lowest part of a register that holds so many bytes.
  static Register Part(const Register& x, int bytes);
  Xbyak::Address Bits(uint64_t lane);
  Xbyak::Address Number(double value);

  void LoadTail(const Register& y, const Xbyak::RegExp& from, int width);
  void StoreTail(const Xbyak::RegExp& to, const Register& x, int width);
  void LoadTailMask();
  template <typename Emit>
  void ForEachTailLane(const Emit& emit);
  void BytesToBools(const Register& y);
  void BoolsToBytes(const Register& y, const Register& x);

  void Arithmetic(ScalarOp op, const Register& y, const Register& a, const Register& b);
  void CompareToMask(const Xbyak::Opmask& mask, const Register& a, const Register& b,
                     Predicate predicate);
  void MaskToBools(const Register& y);
  void Compare(const Register& y, const Register& a, const Register& b, Predicate predicate);
  // `Choose` takes `if_true` in the lanes where the last `Test` held, and `if_false` elsewhere.
  void Test(const Register& a, const Register& b, Predicate predicate);
  void Choose(const Register& y, const Xbyak::Operand& if_true, const Register& if_false);
  void Select(const Register& y, const Register& condition, const Register& a, const Register& b);
  void ProductUnlessZero(ScalarOp op, const Register& y, const Register& a, const Register& b);
  void Round(const Register& y, const Register& x, uint8_t direction);
  void Cast(DataType from, DataType to, const Register& y, const Register& x);
  void RoundToBFloat16(const Register& y, const Register& x);
  void IntegersToFloats(DataType from, const Register& y, const Register& x);
  void FloatsToBytes(DataType to, const Register& y, const Register& x);

  bool avx512_;
  int lane_width_;
  Register zero_;
  Register spare_;
  Register mask_;
  std::map<uint64_t, Xbyak::Label> constants_;  // By the bits of one lane.
  Xbyak::Label tail_masks_;
};

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ELEMENTWISE_VECTOR_ASSEMBLER_H_
