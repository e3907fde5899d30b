// Straight-line code that computes one element of each of several results. The compiler makes a
// scalar program of each cluster of elementwise nodes, and every back end generates its loops from
// that: Highway's tile loops and Xbyak's assembled loops on the CPU, and CUDA source on the GPU.

#ifndef COTANGENT_KERNELS_SCALAR_PROGRAM_H_
#define COTANGENT_KERNELS_SCALAR_PROGRAM_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "cotangent/core/data_type.h"

namespace cotangent {

// Each means what the reference kernel of the primitive with the same name computes. A cast to an
// operand's own type is a copy.
enum class ScalarOp : uint8_t {
  kCast,
  kSelect,

  kAdd,
  kSub,
  kMul,
  kChainMul,
  kCotangentMul,
  kDiv,
  kFloorDiv,
  kMod,
  kPow,
  kMaximum,
  kMinimum,
  kAtan2,

  kNeg,
  kAbs,
  kSign,
  kSquare,
  kSqrt,
  kRsqrt,
  kFloor,
  kCeil,
  kRound,

  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSigmoid,
  kErf,
  kErfc,
  kSin,
  kCos,
  kAsin,
  kAcos,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,

  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kAnd,
  kOr,
  kNot,

  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kShiftLeft,
  kShiftRight,
  kBitCount,
};

inline constexpr int kScalarOpCount = static_cast<int>(ScalarOp::kBitCount) + 1;

// The name of the primitive, such as "floor_div".
std::string_view NameOf(ScalarOp op);

// Values are numbered: first the inputs, then the result of each instruction. Every value has a
// type of its own. An instruction's operands have one type, except for a select's condition.
struct ScalarProgram {
  struct Instruction {
    ScalarOp op;
    DataType dtype;  // Of the result.
    std::vector<int> operands;

    friend bool operator==(const Instruction&, const Instruction&) = default;
  };

  std::vector<DataType> inputs;
  std::vector<Instruction> instructions;
  std::vector<int> outputs;  // Distinct values, each the result of an instruction.

  int input_count() const { return static_cast<int>(inputs.size()); }
  int value_count() const { return static_cast<int>(inputs.size() + instructions.size()); }
  DataType TypeOf(int value) const;

  // Appends an instruction, and returns the number of its result.
  int Add(Instruction instruction);

  friend bool operator==(const ScalarProgram&, const ScalarProgram&) = default;
};

}  // namespace cotangent

#endif  // COTANGENT_KERNELS_SCALAR_PROGRAM_H_
