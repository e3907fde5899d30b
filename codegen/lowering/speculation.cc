// Derivatives are full of care for infinity and NaN: guarded products, in which a zero wins, and
// tests for the poles of divisions. That care doubles the time of straight-line code, and so do
// products with fixed zeros, which may not be dropped since 0 * infinity is NaN.
//
// A number that is not finite stays so through sums and products. So a copy of the code can do
// without all of that, and look at a few of its values to learn whether it was allowed to.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cotangent/codegen/lowering/lowering.h"
#include "cotangent/kernels/scalar_code/builder.h"

namespace cotangent::codegen {
namespace {

using enum ScalarCode::Kind;
using enum ScalarOp;
using Instruction = ScalarCode::Instruction;
using Value = ScalarCode::Value;
using Values = std::vector<Value>;
constexpr Value kNone = ScalarCode::kNone;

bool IsGuardedProduct(const Instruction& x) {
  return x.kind == kCompute && (x.op == kChainMul || x.op == kCotangentMul);
}

// For each instruction, a number that it shares with those that run exactly when it does.
std::vector<int> BlocksOf(const ScalarCode& code) {
  std::vector<int> blocks;
  std::vector<int> open = {0};
  int count = 0;
  for (const Instruction& x : code.instructions) {
    if (x.kind == kElse || x.kind == kWhile || x.kind == kEndIf || x.kind == kEndLoop)
      open.pop_back();
    if (x.kind == kIf || x.kind == kElse || x.kind == kLoop || x.kind == kWhile)
      open.push_back(++count);
    blocks.push_back(open.back());
  }
  return blocks;
}

// Writes the code again, with a store to `probe` for each value that it has taken to be finite.
class Rewriter {
 public:
  Rewriter(const ScalarCode& code, bool drops_zeros)
      : code_(code),
        drops_zeros_(drops_zeros),
        partners_(code.Partners()),
        blocks_(BlocksOf(code)),
        copies_(code.size()) {
    std::vector<bool> is_written(code.buffers.size());
    for (Value value = 0; value < code.size(); ++value) {
      const Instruction& x = code[value];
      if (x.kind == kStore) is_written[x.buffer] = true;
      if (x.kind == kCompute && x.op == kDiv && IsFloat(x.dtype))
        divisors_.emplace(x.operands[1], blocks_[value]);
    }
    for (size_t i = 0; i < code.buffers.size(); ++i)
      out_.AddBuffer(code.buffers[i].row_stride, is_written[i]);
    probe_ = out_.AddBuffer(0, true);
  }

  ScalarCode Run() && {
    Copy(0, code_.size());
    return std::move(out_).Finish(code_.rows);
  }

 private:
  // Whether the value says that a divisor is 0. Every quotient is watched, and would show that.
  bool FindsPole(Value value) const {
    const Instruction& x = code_[value];
    return x.op == kEqual && code_[x.operands[1]].kind == kConstant &&
           code_[x.operands[1]].immediate == 0 &&
           divisors_.contains({x.operands[0], blocks_[value]});
  }

  bool Is(Value value, double number) const {
    const std::optional<ScalarBits> bits = out_.Known(value);
    return bits && FloatOf(*bits, out_.TypeOf(value)) == number;
  }

  bool IsOrdinary(Value value) const {
    const std::optional<ScalarBits> bits = out_.Known(value);
    return bits && std::isnormal(FloatOf(*bits, out_.TypeOf(value)));
  }

  void Watch(Value value) { out_.Store({probe_, 0}, value); }

  // Signs move out of products and into sums, where they cost nothing.
  Value Negated(Value value, bool negates = true) {
    if (!negates) return value;
    const Value result = out_.Compute(kNeg, value);
    if (!out_.Known(result) && !negations_.contains(value)) negations_.emplace(result, value);
    return result;
  }

  // Takes the sign off a value, and returns whether it had one.
  bool Unsign(Value& value) {
    const std::optional<ScalarBits> bits = out_.Known(value);
    const bool has_sign =
        bits ? FloatOf(*bits, out_.TypeOf(value)) < 0 : negations_.contains(value);
    value = Negated(value, has_sign);
    return has_sign;
  }

  Value Product(ScalarOp op, Value a, Value b) {
    if (drops_zeros_ && (Is(a, 0) || Is(b, 0))) {
      Watch(Is(a, 0) ? b : a);
      return out_.Number(0, out_.TypeOf(a));
    }
    const bool is_negative = Unsign(a) != Unsign(b);
    if (Is(a, 1) || Is(b, 1)) return Negated(Is(a, 1) ? b : a, is_negative);
    // One op for all guarded products lets equal ones merge. A constant factor needs no guard.
    const bool is_guarded = op != kMul && !IsOrdinary(a) && !IsOrdinary(b);
    return Negated(out_.Compute(is_guarded ? kCotangentMul : kMul, a, b), is_negative);
  }

  Value Sum(ScalarOp op, Value a, Value b) {
    if (!drops_zeros_) return out_.Compute(op, a, b);
    if (Is(b, 0)) return a;
    if (Is(a, 0)) return Negated(b, op == kSub);
    const bool subtracts_a = Unsign(a);
    const bool subtracts_b = Unsign(b) != (op == kSub);
    if (subtracts_a == subtracts_b) return Negated(out_.Compute(kAdd, a, b), subtracts_a);
    return subtracts_a ? out_.Compute(kSub, b, a) : out_.Compute(kSub, a, b);
  }

  // Whether the instruction is `x < infinity`, which is how finiteness is tested.
  bool TestsFiniteness(const Instruction& x, Value b) const {
    return x.op == kLess && IsFloat(out_.TypeOf(b)) &&
           Is(b, std::numeric_limits<double>::infinity());
  }

  Value Compute(Value value, const Instruction& x, Value a, Value b, Value c) {
    if (x.op == kCast) return out_.Cast(a, x.dtype);
    if (x.op == kSelect) return out_.Select(a, b, c);
    if (FindsPole(value)) return out_.Constant(0, DataType::kBool);
    if (TestsFiniteness(x, b)) {
      Watch(a);
      return out_.Constant(1, DataType::kBool);
    }
    if (!IsFloat(x.dtype)) return out_.Compute(x.op, a, b);
    if (x.op == kNeg) return Negated(a);
    if (x.op == kDiv) {
      const bool is_negative = Unsign(a) != Unsign(b);
      return Negated(out_.Compute(kDiv, a, b), is_negative);
    }
    if (IsGuardedProduct(x) && (Is(a, 0) || (x.op == kCotangentMul && Is(b, 0))))
      return out_.Number(0, x.dtype);
    if (x.op == kMul || IsGuardedProduct(x)) return Product(x.op, a, b);
    return x.op == kAdd || x.op == kSub ? Sum(x.op, a, b) : out_.Compute(x.op, a, b);
  }

  Values PhiOperands(Value marker, int operand) const {
    Values values;
    for (Value phi = marker + 1; phi <= marker + code_.PhisAfter(marker); ++phi)
      values.push_back(copies_[code_[phi].operands[operand]]);
    return values;
  }

  // Each gives the last marker of its construct.
  Value CopyBranches(Value first) {
    const Value middle = partners_[first];
    const Value last = partners_[middle];
    const auto branch = [&](Value begin, Value end, int operand) {
      Copy(begin + 1, end);
      return PhiOperands(last, operand);
    };
    const Values results = out_.If(
        copies_[code_[first].operands[0]], [&] { return branch(first, middle, 0); },
        [&] { return branch(middle, last, 1); });
    std::ranges::copy(results, copies_.begin() + last + 1);
    return last;
  }

  Value CopyLoop(Value first) {
    const Value test = partners_[first];
    const Value last = partners_[test];
    const auto goes_on = [&](const Values& state) {
      std::ranges::copy(state, copies_.begin() + first + 1);
      Copy(first + 1, test);
      return copies_[code_[test].operands[0]];
    };
    const auto step = [&](const Values&) {
      Copy(test + 1, last);
      return PhiOperands(first, 1);
    };
    std::ranges::copy(out_.Loop(PhiOperands(first, 0), goes_on, step), copies_.begin() + first + 1);
    std::ranges::copy(PhiOperands(last, 0), copies_.begin() + last + 1);
    return last;
  }

  void Copy(Value begin, Value end) {
    for (Value value = begin; value < end; ++value) {
      const Instruction& x = code_[value];
      const auto copy = [&](int i) {
        return x.operands[i] == kNone ? kNone : copies_[x.operands[i]];
      };
      if (x.kind == kIf || x.kind == kLoop) {
        value = x.kind == kIf ? CopyBranches(value) : CopyLoop(value);
      } else if (x.kind == kConstant) {
        copies_[value] = out_.Constant(x.immediate, x.dtype);
      } else if (x.kind == kCompute) {
        copies_[value] = Compute(value, x, copy(0), copy(1), copy(2));
        if (x.op == kDiv && IsFloat(x.dtype)) Watch(copies_[value]);
      } else if (x.kind == kMultiplyAdd) {
        copies_[value] = Sum(kAdd, Product(kMul, copy(0), copy(1)), copy(2));
      } else if (x.kind == kLoad) {
        copies_[value] = out_.Load({x.buffer, x.immediate, copy(0), x.stride}, x.dtype);
      } else if (x.kind == kStore) {
        out_.Store({x.buffer, x.immediate, copy(0), x.stride}, copy(1));
      } else if (x.kind == kCheck) {
        out_.Check(copy(0), copy(1), code_.failures[x.immediate]);
      }
    }
  }

  const ScalarCode& code_;
  bool drops_zeros_;
  Values partners_;
  std::vector<int> blocks_;
  absl::flat_hash_set<std::pair<Value, int>> divisors_;  // Each with the block of its division.
  ScalarCodeBuilder out_;
  absl::flat_hash_map<Value, Value> negations_;  // Of the copy: what each is the negation of.
  int probe_;
  Values copies_;
};

// The floats that a guarded product flows into. A loop's phi reads a later value.
std::vector<bool> FindSuspects(const ScalarCode& code) {
  std::vector<bool> is_suspect(code.size());
  const auto is_suspected = [&](Value operand) { return operand != kNone && is_suspect[operand]; };
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (Value value = 0; value < code.size(); ++value) {
      const Instruction& x = code[value];
      if (is_suspect[value] || !IsFloat(x.dtype) || x.kind == kStore) continue;
      is_suspect[value] = IsGuardedProduct(x) || std::ranges::any_of(x.operands, is_suspected);
      has_grown |= is_suspect[value];
    }
  }
  return is_suspect;
}

// How many of the first operands make the result not finite if they are not.
int PassingOperands(const Instruction& x) {
  if (x.kind != kCompute || !IsFloat(x.dtype)) return 0;
  if (x.op == kAdd || x.op == kSub || x.op == kMul || IsGuardedProduct(x)) return 2;
  return x.op == kNeg || x.op == kAbs || x.op == kDiv || x.op == kSin || x.op == kCos ||
                 x.op == kSqrt
             ? 1
             : 0;
}

}  // namespace

// A product without its guard differs only by giving NaN, which cannot vanish but in a comparison
// or a cast. So it is enough to watch the suspects that are compared, cast or stored.
Speculation Speculate(const ScalarCode& exact, bool drops_zeros) {
  Speculation result = {Rewriter(exact, drops_zeros).Run()};
  ScalarCode& code = result.code;
  const int probe = static_cast<int>(exact.buffers.size());
  const std::vector<bool> is_suspect = FindSuspects(code);
  const std::vector<int> blocks = BlocksOf(code);
  std::vector<bool>& is_watched = result.is_watched = std::vector<bool>(code.size());
  for (const Instruction& x : code.instructions) {
    if (x.kind == kStore && x.buffer == probe) is_watched[x.operands[1]] = true;
    if (x.kind != kStore && (x.kind != kCompute || IsFloat(x.dtype))) continue;
    for (const Value operand : x.operands) {
      if (operand != kNone && is_suspect[operand]) is_watched[operand] = true;
    }
  }
  // A value needs no watching if one that it spoils is watched.
  std::vector<bool> shows(code.size());
  for (Value value = code.size() - 1; value >= 0; --value) {
    Instruction& x = code.instructions[value];
    for (int i = 0; i < PassingOperands(x); ++i) {
      if (blocks[x.operands[i]] == blocks[value] && (is_watched[value] || shows[value]))
        shows[x.operands[i]] = true;
    }
    if (shows[value]) is_watched[value] = false;
    if (IsGuardedProduct(x)) x.op = kMul;
  }
  const auto cost = [](const ScalarCode& of) {
    return std::ranges::count(of.instructions, kCompute, &Instruction::kind) +
           2 * std::ranges::count(of.instructions, kMultiplyAdd, &Instruction::kind) +
           2 * std::ranges::count_if(of.instructions, IsGuardedProduct);
  };
  const int64_t saved = cost(exact) - cost(code) - std::ranges::count(is_watched, true);
  result.pays = saved >= 32 && 5 * saved >= cost(exact);
  return result;
}

}  // namespace cotangent::codegen
