#include "cotangent/kernels/scalar_code/interpreter.h"

#include <algorithm>
#include <cstddef>

namespace cotangent {

using enum ScalarCode::Kind;
using Value = ScalarCode::Value;

ScalarBits ScalarInterpreter::Compute(const ScalarCode::Instruction& instruction,
                                      const ScalarBits* values) const {
  const auto [a, b, c] = instruction.operands;
  const DataType dtype = instruction.dtype;
  if (instruction.kind == kMultiplyAdd) {
    return BitsOf(FloatOf(values[a], dtype) * FloatOf(values[b], dtype) + FloatOf(values[c], dtype),
                  dtype);
  }
  if (instruction.op == ScalarOp::kSelect) return values[values[a] ? b : c];
  return Evaluate(instruction.op, code_[a].dtype, dtype, values[a],
                  b == ScalarCode::kNone ? 0 : values[b]);
}

Value ScalarInterpreter::Enter(Value marker, int operand, ScalarBits* values) const {
  const int count = code_.PhisAfter(marker);
  ScalarBits* const incoming = values + code_.size();
  for (int i = 0; i < count; ++i) incoming[i] = values[code_[marker + 1 + i].operands[operand]];
  std::copy_n(incoming, count, values + marker + 1);
  return marker + count;
}

void ScalarInterpreter::Run(std::span<void* const> buffers, int64_t row, void* frame,
                            IterationHook hook) const {
  auto* const values = static_cast<ScalarBits*>(frame);
  const auto address = [&](const ScalarCode::Instruction& access) {
    int64_t element = access.immediate + row * code_.buffers[access.buffer].row_stride;
    if (const Value index = access.operands[0]; index != ScalarCode::kNone)
      element += access.stride * static_cast<int64_t>(values[index]);
    return static_cast<std::byte*>(buffers[access.buffer]) + element * SizeOf(access.dtype);
  };
  for (Value at = 0; at < code_.size(); ++at) {
    const ScalarCode::Instruction& instruction = code_[at];
    const Value a = instruction.operands[0];
    const Value b = instruction.operands[1];
    switch (instruction.kind) {
      case kConstant:
        values[at] = instruction.immediate;
        break;
      case kCompute:
      case kMultiplyAdd:
        values[at] = Compute(instruction, values);
        break;
      case kLoad:
        values[at] = LoadScalar(address(instruction), instruction.dtype);
        break;
      case kStore:
        StoreScalar(address(instruction), instruction.dtype, values[b]);
        break;
      case kCheck:
        if (!values[a]) code_.Throw(at, values[b]);
        break;
      case kIf:
        if (!values[a]) at = partners_[at];
        break;
      case kElse:
        at = Enter(partners_[at], 0, values);
        break;
      case kEndIf:
        at = Enter(at, 1, values);
        break;
      case kLoop:
        at = Enter(at, 0, values);
        break;
      case kWhile:
        if (!values[a]) {
          at = Enter(partners_[at], 0, values);
        } else if (hook) {
          hook();
        }
        break;
      case kEndLoop:
        at = Enter(partners_[at], 1, values);
        break;
      case kPhi:
        break;
    }
  }
}

}  // namespace cotangent
