#include "cotangent/kernels/cpu/elementwise/legalize.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/storage/convert.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

namespace cotangent::cpu {
namespace {

using enum ScalarOp;

// Whether rounding an operand can change the result by much more than that rounding.
bool HasJumps(const ScalarProgram::Instruction& instruction) {
  const ScalarOp op = instruction.op;
  return instruction.dtype == DataType::kBool || op == kFloor || op == kCeil || op == kRound ||
         op == kSign || op == kFloorDiv || op == kMod;
}

class Legalizer {
 public:
  explicit Legalizer(const ScalarProgram& source) : source_(source), legal_{source.inputs} {
    for (int input = 0; input < source.input_count(); ++input) forms_.push_back({.stored = input});
    for (const ScalarProgram::Instruction& instruction : source.instructions)
      forms_.push_back(Translate(instruction));
  }

  ScalarProgram Finish(const std::vector<bool>& overwrites_input) && {
    for (const int output : source_.outputs) legal_.outputs.push_back(Stored(output));
    const int last = legal_.value_count() - 1;
    for (size_t i = 0; i < overwrites_input.size(); ++i) {
      int& output = legal_.outputs[i];
      if (overwrites_input[i] && output != last) output = Cast(output, legal_.TypeOf(output));
    }
    return std::move(legal_);
  }

 private:
  static constexpr int kNone = -1;

  // The values of the legal program that stand for one of the source. Each is made at its first
  // use.
  struct Forms {
    int stored = kNone;     // In its own type.
    int unrounded = kNone;  // A 16-bit result as it was computed, in float32.
    int widened = kNone;    // `stored`, in float32.
  };

  int Cast(int value, DataType dtype) { return legal_.Add({kCast, dtype, {value}}); }

  int Stored(int value) {
    Forms& forms = forms_[value];
    if (forms.stored == kNone) forms.stored = Cast(forms.unrounded, source_.TypeOf(value));
    return forms.stored;
  }

  int Rounded(int value) {
    if (!IsShortFloat(source_.TypeOf(value))) return Stored(value);
    Forms& forms = forms_[value];
    if (forms.widened == kNone) forms.widened = Cast(Stored(value), DataType::kFloat32);
    return forms.widened;
  }

  int Unrounded(int value) {
    return forms_[value].unrounded == kNone ? Rounded(value) : forms_[value].unrounded;
  }

  int TranslateCast(int value, DataType to) {
    const DataType from = source_.TypeOf(value);
    if (from == to || (IsShortFloat(from) && to == DataType::kFloat32))
      return Cast(Stored(value), to);
    int operand = Rounded(value);
    // An integer reaches 16 bits through a float type that does not round it first. Those that
    // float32 would round overflow float16 in any case.
    if (IsShortFloat(to) && !IsFloat(from) && !FindCastLoop(from, to)) {
      const bool fits_float32 = SizeOf(from) <= 2 || to == DataType::kFloat16;
      operand = Cast(operand, fits_float32 ? DataType::kFloat32 : DataType::kFloat64);
    }
    return Cast(operand, to);
  }

  Forms Translate(ScalarProgram::Instruction instruction) {
    auto& [op, dtype, operands] = instruction;
    if (op == kCast) return {.stored = TranslateCast(operands.front(), dtype)};
    // By itself, an op that only moves the bits of 16-bit floats has no need to widen them.
    if (source_.instructions.size() == 1 && FindElementwiseLoop(op, dtype) && IsShortFloat(dtype))
      return {.stored = legal_.Add(std::move(instruction))};
    for (int& operand : operands)
      operand = HasJumps(instruction) ? Rounded(operand) : Unrounded(operand);
    if (op == kSquare) {
      op = kMul;
      operands = {operands.front(), operands.front()};
    } else if (op == kGreater || op == kGreaterEqual) {
      op = op == kGreater ? kLess : kLessEqual;
      std::ranges::reverse(operands);
    }
    if (!IsShortFloat(dtype)) return {.stored = legal_.Add(std::move(instruction))};
    dtype = DataType::kFloat32;
    return {.unrounded = legal_.Add(std::move(instruction))};
  }

  const ScalarProgram& source_;
  ScalarProgram legal_;
  std::vector<Forms> forms_;  // By value of the source.
};

}  // namespace

ScalarProgram Legalize(const ScalarProgram& program, const std::vector<bool>& overwrites_input) {
  return Legalizer(program).Finish(overwrites_input);
}

}  // namespace cotangent::cpu
