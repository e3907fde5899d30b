// A small problem as instructions on single numbers, with branches and loops. The compiler unrolls
// nodes on few elements into such code, which a back end then assembles or interprets.

#ifndef COTANGENT_KERNELS_SCALAR_CODE_CODE_H_
#define COTANGENT_KERNELS_SCALAR_CODE_CODE_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "cotangent/core/data_type.h"
#include "cotangent/core/error.h"
#include "cotangent/kernels/scalar_program.h"

namespace cotangent {

// Static single assignment form with structured control flow:
//
//   if  ...  else  ...  end_if  phi*
//   loop  phi*  ...  while  ...  end_loop  phi*
//
// A value is numbered as the instruction that computes it, and is visible to the end of its branch
// or loop. Values are bools, integers, float32 or float64.
struct ScalarCode {
  using Value = int32_t;
  static constexpr Value kNone = -1;

  enum class Kind : uint8_t {
    kConstant,  // `immediate` holds its `ScalarBits`.
    // `op` of the operands. There is no square, rsqrt, sign, greater or greater_equal.
    kCompute,
    kMultiplyAdd,  // a * b + c for floats, with one rounding or two.
    // These two address element `immediate + stride * a` of `buffer`, where `a` may be absent.
    kLoad,
    kStore,  // Writes b.
    kCheck,  // Unless a holds, the run ends with `failures[immediate]`, whose detail is b.
    kIf,     // Tests a.
    kElse,
    kEndIf,
    kLoop,
    kWhile,  // Leaves the loop unless a holds. Each pass beyond it counts as an iteration.
    kEndLoop,
    // After `kEndIf`: a from the first branch, or b from the second. After `kLoop`: a on entry, and
    // b from the end of the loop. After `kEndLoop`: a as it was at `kWhile`. The phis in a row all
    // read before any of them writes.
    kPhi,
  };

  struct Instruction {
    Kind kind;
    ScalarOp op = ScalarOp::kCast;
    DataType dtype = DataType::kBool;  // Of the result, or of what is stored.
    std::array<Value, 3> operands = {kNone, kNone, kNone};
    int32_t buffer = 0;
    int64_t immediate = 0;
    int64_t stride = 0;

    friend bool operator==(const Instruction&, const Instruction&) = default;
  };

  // The message is `before`, the check's detail, and `after`.
  struct Failure {
    ErrorCode code;
    std::string label;
    std::string before;
    std::string after;
  };

  // Code for a batch runs once for each of its `rows`, in any order. It has no branches, loops or
  // checks, and no access with an index.
  struct Buffer {
    int64_t row_stride = 0;  // In elements.
  };

  std::vector<Instruction> instructions;
  std::vector<Buffer> buffers;
  std::vector<Failure> failures;
  int64_t rows = 1;

  Value size() const { return static_cast<Value>(instructions.size()); }
  const Instruction& operator[](Value value) const { return instructions[value]; }

  // For each `kIf`, `kElse`, `kLoop` and `kWhile`, the next marker of the same construct. For each
  // `kEndIf` and `kEndLoop`, the first.
  std::vector<Value> Partners() const;
  // The number of phis that follow a marker.
  int PhisAfter(Value marker) const;
  // Throws the error of a check that has failed.
  [[noreturn]] void Throw(Value check, uint64_t detail) const;
};

// Whether scalar code has values of that type.
bool IsScalarCodeType(DataType dtype);

// Removes the instructions that no store and no check depends on.
void RemoveDeadCode(ScalarCode& code);

}  // namespace cotangent

#endif  // COTANGENT_KERNELS_SCALAR_CODE_CODE_H_
