#include "cotangent/kernels/scalar_program.h"

#include <array>
#include <utility>

namespace cotangent {

std::string_view NameOf(ScalarOp op) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"cast",          "select",     "add",           "sub",        "mul",         "chain_mul",
       "cotangent_mul", "div",        "floor_div",     "mod",        "pow",         "maximum",
       "minimum",       "atan2",      "neg",           "abs",        "sign",        "square",
       "sqrt",          "rsqrt",      "floor",         "ceil",       "round",       "exp",
       "expm1",         "log",        "log1p",         "sigmoid",    "erf",         "erfc",
       "sin",           "cos",        "asin",          "acos",       "sinh",        "cosh",
       "tanh",          "asinh",      "acosh",         "equal",      "not_equal",   "less",
       "less_equal",    "greater",    "greater_equal", "and",        "or",          "not",
       "bitwise_and",   "bitwise_or", "bitwise_xor",   "shift_left", "shift_right", "bit_count"});
  static_assert(kNames.size() == kScalarOpCount);
  return kNames[static_cast<int>(op)];
}

DataType ScalarProgram::TypeOf(int value) const {
  return value < input_count() ? inputs[value] : instructions[value - input_count()].dtype;
}

int ScalarProgram::Add(Instruction instruction) {
  instructions.push_back(std::move(instruction));
  return value_count() - 1;
}

}  // namespace cotangent
