#include "cotangent/kernels/cpu/scalar_code/value_uses.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace cotangent::cpu {
namespace {

using enum ScalarCode::Kind;
using Value = ScalarCode::Value;

// Each use as its value and its position, in the order of the positions.
std::vector<std::pair<Value, Value>> AllUses(const ScalarCode& code,
                                             const std::vector<Value>& partners) {
  struct Loop {
    Value start;
    std::vector<Value> outer_values;
  };
  std::vector<Loop> loops;
  std::vector<std::pair<Value, Value>> uses;
  for (Value at = 0; at < code.size(); ++at) {
    const auto use = [&](Value value) {
      if (value == ScalarCode::kNone) return;
      uses.emplace_back(value, at);
      if (!loops.empty() && value < loops.back().start) loops.back().outer_values.push_back(value);
    };
    const auto use_in_phis = [&](Value marker, int operand) {
      for (int i = code.PhisAfter(marker); i > 0; --i) use(code[marker + i].operands[operand]);
    };
    const ScalarCode::Kind kind = code[at].kind;
    if (kind != kPhi) std::ranges::for_each(code[at].operands, use);
    if (kind == kElse || kind == kWhile) use_in_phis(partners[at], 0);
    if (kind == kEndIf) use_in_phis(at, 1);
    if (kind == kLoop) {
      use_in_phis(at, 0);
      loops.push_back({at});
    }
    if (kind == kEndLoop) {
      use_in_phis(partners[at], 1);
      const Loop loop = std::move(loops.back());
      loops.pop_back();
      std::ranges::for_each(loop.outer_values, use);
    }
  }
  return uses;
}

}  // namespace

ValueUses::ValueUses(const ScalarCode& code, const std::vector<Value>& partners)
    : cursors_(code.size()), last_(code.size(), -1) {
  const std::vector<std::pair<Value, Value>> uses = AllUses(code, partners);
  for (const auto& [value, position] : uses) {
    ++cursors_[value];
    last_[value] = position;
  }
  int end = 0;
  for (int& cursor : cursors_) {
    cursor += end;
    end = cursor + 1;
  }
  positions_.assign(end, kNever);
  for (const auto& [value, position] : std::views::reverse(uses))
    positions_[--cursors_[value]] = position;
}

Value ValueUses::After(Value value, Value position) {
  Next(value, position);
  int cursor = cursors_[value];
  while (positions_[cursor] <= position) ++cursor;
  return positions_[cursor];
}

}  // namespace cotangent::cpu
