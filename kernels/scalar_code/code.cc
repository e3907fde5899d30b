#include "cotangent/kernels/scalar_code/code.h"

#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/convert.h"

namespace cotangent {
namespace {

using enum ScalarCode::Kind;
using Value = ScalarCode::Value;

// For each instruction, the `kIf` or `kLoop` that it cannot be kept without. That of a marker is
// the construct around its own.
std::vector<Value> EnclosingConstructs(const ScalarCode& code, const std::vector<Value>& partners) {
  std::vector<Value> enclosing(code.size());
  std::vector<Value> open = {ScalarCode::kNone};
  for (Value value = 0; value < code.size(); ++value) {
    enclosing[value] = open.back();
    const ScalarCode::Kind kind = code[value].kind;
    if (kind == kIf || kind == kLoop) open.push_back(value);
    if (kind != kEndIf && kind != kEndLoop) continue;
    open.pop_back();
    const Value construct = partners[value];
    for (int phis = code.PhisAfter(value); phis > 0; --phis) enclosing[++value] = construct;
  }
  return enclosing;
}

std::vector<bool> LiveInstructions(const ScalarCode& code) {
  const std::vector<Value> partners = code.Partners();
  const std::vector<Value> enclosing = EnclosingConstructs(code, partners);
  std::vector<bool> live(code.size());
  std::vector<Value> pending;
  const auto keep = [&](Value value) {
    if (value == ScalarCode::kNone || live[value]) return;
    live[value] = true;
    pending.push_back(value);
  };
  for (Value value = 0; value < code.size(); ++value) {
    if (code[value].kind == kStore || code[value].kind == kCheck) keep(value);
  }
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    for (const Value operand : code[value].operands) keep(operand);
    keep(enclosing[value]);
    keep(partners[value]);
  }
  return live;
}

}  // namespace

std::vector<Value> ScalarCode::Partners() const {
  std::vector<Value> partners(size(), kNone);
  std::vector<std::pair<Value, Value>> open;  // The first and the latest marker of each construct.
  for (Value value = 0; value < size(); ++value) {
    const Kind kind = instructions[value].kind;
    if (kind == kIf || kind == kLoop) {
      open.emplace_back(value, value);
    } else if (kind == kElse || kind == kWhile) {
      partners[std::exchange(open.back().second, value)] = value;
    } else if (kind == kEndIf || kind == kEndLoop) {
      partners[open.back().second] = value;
      partners[value] = open.back().first;
      open.pop_back();
    }
  }
  return partners;
}

int ScalarCode::PhisAfter(Value marker) const {
  Value end = marker + 1;
  while (end < size() && instructions[end].kind == kPhi) ++end;
  return end - marker - 1;
}

void ScalarCode::Throw(Value check, uint64_t detail) const {
  const Instruction& instruction = instructions[check];
  const Failure& failure = failures[instruction.immediate];
  const std::string number = IsUnsigned(instructions[instruction.operands[1]].dtype)
                                 ? std::to_string(detail)
                                 : std::to_string(static_cast<int64_t>(detail));
  throw Error(failure.code, Text(failure.before, number, failure.after)).In(failure.label);
}

bool IsScalarCodeType(DataType dtype) { return dtype != DataType::kString && !IsShortFloat(dtype); }

void RemoveDeadCode(ScalarCode& code) {
  const std::vector<bool> live = LiveInstructions(code);
  std::vector<Value> numbers(code.size());
  Value count = 0;
  for (Value value = 0; value < code.size(); ++value) {
    if (!live[value]) continue;
    numbers[value] = count;
    code.instructions[count++] = code[value];
  }
  code.instructions.resize(count);
  code.instructions.shrink_to_fit();
  for (ScalarCode::Instruction& instruction : code.instructions) {
    for (Value& operand : instruction.operands) {
      if (operand != ScalarCode::kNone) operand = numbers[operand];
    }
  }
}

}  // namespace cotangent
