// The arithmetic of `ScalarCodeBuilder`, with the identities that hold for every number.

#include <cmath>
#include <limits>
#include <utility>

#include "cotangent/kernels/scalar_code/builder.h"

namespace cotangent {
namespace {

using enum ScalarCode::Kind;
using enum ScalarOp;
using Value = ScalarCode::Value;

bool IsComparison(ScalarOp op) { return op >= kEqual && op <= kGreaterEqual; }

bool Commutes(ScalarOp op) {
  return op == kAdd || op == kMul || op == kCotangentMul || op == kEqual || op == kNotEqual ||
         op == kAnd || op == kOr;
}

}  // namespace

bool ScalarCodeBuilder::Is(Value value, double number) const {
  const std::optional<ScalarBits> bits = Known(value);
  return bits && *bits == BitsOf(number, TypeOf(value));
}

bool ScalarCodeBuilder::Computes(Value value, ScalarOp op) const {
  return code_[value].kind == kCompute && code_[value].op == op;
}

bool ScalarCodeBuilder::MayBeNegativeZero(const Instruction& instruction) const {
  const auto [a, b, c] = instruction.operands;
  if (!IsFloat(instruction.dtype)) return false;
  if (instruction.kind == kConstant)
    return static_cast<ScalarBits>(instruction.immediate) == BitsOf(-0.0, instruction.dtype);
  if (instruction.kind != kCompute) return true;
  switch (instruction.op) {
    case kAdd:
      return may_be_negative_zero_[a] && may_be_negative_zero_[b];
    case kSub:
    case kSqrt:
      return may_be_negative_zero_[a];
    case kMul:
      return a != b;
    case kSelect:
      return may_be_negative_zero_[b] || may_be_negative_zero_[c];
    case kCast:
      return IsFloat(TypeOf(a));
    default:
      return instruction.op != kAbs && instruction.op != kExp;
  }
}

Value ScalarCodeBuilder::BeforeAddedZero(Value value) const {
  if (!Computes(value, kAdd)) return value;
  return Is(code_[value].operands[1], 0) ? code_[value].operands[0] : value;
}

Value ScalarCodeBuilder::InOtherOps(ScalarOp op, Value a, Value b) {
  const DataType dtype = TypeOf(a);
  switch (op) {
    case kGreater:
      return Compute(kLess, b, a);
    case kGreaterEqual:
      return Compute(kLessEqual, b, a);
    case kSquare:
      return Compute(kMul, BeforeAddedZero(a), BeforeAddedZero(a));
    case kRsqrt: {
      const Value root = Compute(kSqrt, a);
      return Compute(kDiv, Number(1, dtype), root);
    }
    case kSign: {
      const Value zero = Number(0, dtype);
      const Value minus_one = Number(-1, dtype);
      const Value unless_positive = Select(Compute(kLess, a, zero), minus_one, a);
      const Value one = Number(1, dtype);
      return Select(Compute(kLess, zero, a), one, unless_positive);
    }
    case kMaximum:
      return IsFloat(dtype) ? kNone : Select(Compute(kLess, a, b), b, a);
    case kMinimum:
      return IsFloat(dtype) ? kNone : Select(Compute(kLess, a, b), a, b);
    default:
      return kNone;
  }
}

Value ScalarCodeBuilder::SimplerLogic(ScalarOp op, Value a, Value b) {
  if (op == kNot) return Computes(a, kNot) ? code_[a].operands[0] : kNone;
  if (a == b) return a;
  if (!Known(b)) return kNone;
  return Is(b, op == kAnd ? 1 : 0) ? a : b;
}

// Gradients of slices add many zeros. An added zero cannot be dropped, since it turns -0 into 0,
// but it can be put off: (x + 0) + y is (x + y) + 0. So a whole sum keeps just one.
Value ScalarCodeBuilder::SimplerSum(ScalarOp op, Value a, Value b) {
  const bool is_float = IsFloat(TypeOf(a));
  if (Is(b, op == kAdd ? -0.0 : 0.0)) return a;
  if (!is_float) return kNone;
  if (Is(b, op == kAdd ? 0.0 : -0.0)) return may_be_negative_zero_[a] ? kNone : a;
  const Value x = BeforeAddedZero(a);
  const Value y = op == kAdd ? BeforeAddedZero(b) : b;
  if (x == a && y == b) return kNone;
  const Value sum = Compute(op, x, y);
  return Compute(kAdd, sum, Number(0, TypeOf(a)));
}

Value ScalarCodeBuilder::SimplerProduct(ScalarOp op, Value a, Value b) {
  const DataType dtype = TypeOf(a);
  if (op == kMul) {
    if (Is(b, 1)) return a;
    if (!IsFloat(dtype)) return Is(b, 0) ? b : kNone;
    return Is(b, -1) ? Compute(kNeg, a) : kNone;
  }
  if (!IsFloat(dtype)) return Compute(kMul, a, b);
  // A factor that is tested for zero gives the same for both signs of zero.
  const Value x = BeforeAddedZero(a);
  const Value y = op == kCotangentMul ? BeforeAddedZero(b) : b;
  if (x != a || y != b) return Compute(op, x, y);
  const Value tested = op == kChainMul ? a : b;
  if (!Known(tested)) return Is(b, 1) ? Compute(kAdd, a, Number(0, dtype)) : kNone;
  if (FloatOf(*Known(tested), dtype) == 0) return Number(0, dtype);
  return Compute(op == kChainMul ? kMul : kChainMul, a, b);
}

Value ScalarCodeBuilder::SimplerQuotient(Value a, Value b) {
  const DataType dtype = TypeOf(a);
  // Gradients divide by a mask at singular points, and dividing by 0 is multiplying by infinity.
  if (const Value mask = code_[b].operands[0];
      Computes(b, kCast) && TypeOf(mask) == DataType::kBool) {
    const Value infinity = Number(std::numeric_limits<double>::infinity(), dtype);
    return Select(mask, a, Compute(kMul, a, infinity));
  }
  if (!Known(b)) return kNone;
  // Only a power of two has an exact reciprocal.
  const double divisor = FloatOf(*Known(b), dtype);
  int exponent = 0;
  const bool is_exact = std::abs(std::frexp(divisor, &exponent)) == 0.5 && std::abs(exponent) < 100;
  return is_exact ? Compute(kMul, a, Number(1 / divisor, dtype)) : kNone;
}

Value ScalarCodeBuilder::Simpler(ScalarOp op, Value a, Value b) {
  const DataType dtype = TypeOf(a);
  if (IsComparison(op)) {
    const Value x = BeforeAddedZero(a);
    const Value y = BeforeAddedZero(b);
    return x == a && y == b ? kNone : Compute(op, x, y);
  }
  switch (op) {
    case kAnd:
    case kOr:
    case kNot:
      return SimplerLogic(op, a, b);
    case kAdd:
    case kSub:
      return SimplerSum(op, a, b);
    case kMul:
    case kChainMul:
    case kCotangentMul:
      return SimplerProduct(op, a, b);
    case kNeg:
      return Computes(a, kNeg) ? code_[a].operands[0] : kNone;
    case kPow:
      return Is(b, 2) ? Compute(kSquare, a) : kNone;
    case kDiv:
      return IsFloat(dtype) ? SimplerQuotient(a, b) : kNone;
    default:
      return kNone;
  }
}

Value ScalarCodeBuilder::Compute(ScalarOp op, Value a, Value b) {
  if (const Value other = InOtherOps(op, a, b); other != kNone) return other;
  const DataType dtype = IsComparison(op) ? DataType::kBool : TypeOf(a);
  if (Known(a) && (b == kNone || Known(b)))
    return Constant(Evaluate(op, TypeOf(a), dtype, *Known(a), b == kNone ? 0 : *Known(b)), dtype);
  if (Commutes(op) && (Known(a) || (!Known(b) && a > b))) std::swap(a, b);
  if (const Value simpler = Simpler(op, a, b); simpler != kNone) return simpler;

  // A sine and a cosine stand side by side, so that one call can compute both.
  if (op == kSin || op == kCos) {
    const Value sine = Pure({kCompute, kSin, dtype, {a, kNone, kNone}});
    const Value cosine = Pure({kCompute, kCos, dtype, {a, kNone, kNone}});
    return op == kSin ? sine : cosine;
  }
  return Pure({kCompute, op, dtype, {a, b, kNone}});
}

Value ScalarCodeBuilder::Cast(Value x, DataType dtype) {
  const DataType from = TypeOf(x);
  if (from == dtype) return x;
  if (Known(x)) return Constant(Evaluate(kCast, from, dtype, *Known(x), 0), dtype);
  if (dtype == DataType::kBool) return Compute(kNotEqual, x, Number(0, from));
  return Pure({kCompute, kCast, dtype, {x, kNone, kNone}});
}

Value ScalarCodeBuilder::Select(Value condition, Value if_true, Value if_false) {
  if (if_true == if_false) return if_true;
  if (const std::optional<ScalarBits> holds = Known(condition)) return *holds ? if_true : if_false;
  if (Computes(condition, kNot)) return Select(code_[condition].operands[0], if_false, if_true);
  return Pure({kCompute, kSelect, TypeOf(if_true), {condition, if_true, if_false}});
}

Value ScalarCodeBuilder::MultiplyAdd(Value a, Value b, Value c) {
  if (Known(a)) std::swap(a, b);
  if (!IsFloat(TypeOf(a)) || Known(a) || Is(b, 1) || Is(c, -0.0))
    return Compute(kAdd, Compute(kMul, a, b), c);
  return Pure({.kind = kMultiplyAdd, .dtype = TypeOf(a), .operands = {a, b, c}});
}

}  // namespace cotangent
