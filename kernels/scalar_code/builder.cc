// Blocks and value numbering. simplify.cc has the builder's arithmetic.

#include "cotangent/kernels/scalar_code/builder.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"

namespace cotangent {

using enum ScalarCode::Kind;
using Value = ScalarCode::Value;
using Values = ScalarCodeBuilder::Values;

size_t ScalarCodeBuilder::ByInstruction::operator()(Value value) const {
  const Instruction& x = (*code)[value];
  return absl::HashOf(x.op, x.operands[0], x.operands[1], x.operands[2], x.buffer, x.immediate);
}

ScalarCodeBuilder::ScalarCodeBuilder()
    : expressions_(0, ByInstruction{&code_}, ByInstruction{&code_}) {
  Open(/*is_loop=*/false);
}

bool ScalarCodeBuilder::IsVisible(Value value) const {
  const Scope scope = scopes_[value];
  return scope.depth <= depth() && blocks_[scope.depth].id == scope.block;
}

void ScalarCodeBuilder::Open(bool is_loop) { blocks_.push_back({block_count_++, is_loop}); }

void ScalarCodeBuilder::Close() {
  const Values inner = std::move(blocks_.back().values);
  blocks_.pop_back();
  blocks_.back().values.insert(blocks_.back().values.end(), inner.begin(), inner.end());
}

// The blocks further in have not been closed, so the instruction comes before them.
Value ScalarCodeBuilder::Append(const Instruction& instruction, int to_depth) {
  const Value value = code_.size();
  may_be_negative_zero_.push_back(MayBeNegativeZero(instruction));
  code_.instructions.push_back(instruction);
  scopes_.push_back({to_depth, blocks_[to_depth].id});
  blocks_[to_depth].values.push_back(value);
  return value;
}

// An instruction leaves the loops that it does not depend on. It never leaves a branch, which may
// be there to save its work or to guard its index.
Value ScalarCodeBuilder::Pure(const Instruction& instruction, int least_depth) {
  for (const Value operand : instruction.operands) {
    if (operand != kNone) least_depth = std::max(least_depth, scopes_[operand].depth);
  }
  int to_depth = instruction.kind == kConstant ? 0 : depth();
  while (to_depth > least_depth && blocks_[to_depth].is_loop) --to_depth;

  const Value value = Append(instruction, to_depth);
  const auto [entry, is_new] = expressions_.insert(value);
  if (is_new) return value;
  if (!IsVisible(*entry)) {
    expressions_.erase(entry);
    expressions_.insert(value);
    return value;
  }
  code_.instructions.pop_back();
  scopes_.pop_back();
  may_be_negative_zero_.pop_back();
  blocks_[to_depth].values.pop_back();
  return *entry;
}

std::optional<ScalarBits> ScalarCodeBuilder::Known(Value value) const {
  if (code_[value].kind != kConstant) return std::nullopt;
  return code_[value].immediate;
}

Value ScalarCodeBuilder::Constant(ScalarBits bits, DataType dtype) {
  return Pure({.kind = kConstant, .dtype = dtype, .immediate = static_cast<int64_t>(bits)});
}

int ScalarCodeBuilder::AddBuffer(int64_t row_stride, bool is_written) {
  code_.buffers.push_back({row_stride});
  buffer_depths_.push_back(is_written ? depth() : 0);
  return static_cast<int>(code_.buffers.size()) - 1;
}

// A load with an index stays behind the check of that index.
Value ScalarCodeBuilder::Load(Element element, DataType dtype) {
  return Pure({.kind = kLoad,
               .dtype = dtype,
               .operands = {element.index, kNone, kNone},
               .buffer = element.buffer,
               .immediate = element.offset,
               .stride = element.stride},
              element.index == kNone ? buffer_depths_[element.buffer] : depth());
}

void ScalarCodeBuilder::Store(Element element, Value value) {
  Append({.kind = kStore,
          .dtype = TypeOf(value),
          .operands = {element.index, value, kNone},
          .buffer = element.buffer,
          .immediate = element.offset,
          .stride = element.stride});
}

void ScalarCodeBuilder::Check(Value condition, Value detail, ScalarCode::Failure failure) {
  if (Is(condition, 1)) return;
  Append({.kind = kCheck,
          .operands = {condition, detail, kNone},
          .immediate = std::ssize(code_.failures)});
  code_.failures.push_back(std::move(failure));
}

Value ScalarCodeBuilder::Phi(Value a, Value b) {
  return Append({.kind = kPhi, .dtype = TypeOf(a), .operands = {a, b, kNone}});
}

Values ScalarCodeBuilder::If(Value condition, Branch if_true, Branch if_false) {
  if (const std::optional<ScalarBits> holds = Known(condition))
    return *holds ? if_true() : if_false();
  Open(/*is_loop=*/false);
  Append({.kind = kIf, .operands = {condition, kNone, kNone}});
  Values results = if_true();
  Append({.kind = kElse});
  // Under a new id, the values of the first branch are no longer visible.
  blocks_.back().id = block_count_++;
  const Values others = if_false();
  Append({.kind = kEndIf});
  Close();
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] != others[i]) results[i] = Phi(results[i], others[i]);
  }
  return results;
}

Values ScalarCodeBuilder::Loop(const Values& initial,
                               absl::FunctionRef<Value(const Values&)> condition,
                               absl::FunctionRef<Values(const Values&)> body) {
  Open(/*is_loop=*/true);
  Append({.kind = kLoop});
  Values state;
  for (const Value value : initial) state.push_back(Phi(value, kNone));
  Append({.kind = kWhile, .operands = {condition(state), kNone, kNone}});
  const Values next = body(state);
  Append({.kind = kEndLoop});
  Close();
  for (size_t i = 0; i < state.size(); ++i) {
    code_.instructions[state[i]].operands[1] = next[i];
    const bool is_unchanged = next[i] == state[i] || next[i] == initial[i];
    state[i] = is_unchanged ? initial[i] : Phi(state[i], kNone);
  }
  return state;
}

ScalarCode ScalarCodeBuilder::Finish(int64_t rows) && {
  const Values& order = blocks_.front().values;
  Values numbers(order.size());
  for (Value i = 0; i < std::ssize(order); ++i) numbers[order[i]] = i;
  std::vector<Instruction> instructions;
  instructions.reserve(order.size());
  for (const Value value : order) {
    for (Value& operand : instructions.emplace_back(code_[value]).operands) {
      if (operand != kNone) operand = numbers[operand];
    }
  }
  code_.instructions = std::move(instructions);
  code_.rows = rows;
  RemoveDeadCode(code_);
  return std::move(code_);
}

}  // namespace cotangent
