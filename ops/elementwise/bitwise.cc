#include "cotangent/ops/elementwise/bitwise.h"

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/composite_rules.h"

namespace cotangent {
namespace {

using enum TypeClass;

const OpDescriptor& kBitwiseAnd = ElementwiseOp("bitwise_and", "a & b.", 2, kInteger);
const OpDescriptor& kBitwiseOr = ElementwiseOp("bitwise_or", "a | b.", 2, kInteger);
const OpDescriptor& kBitwiseXor = ElementwiseOp("bitwise_xor", "a ^ b.", 2, kInteger);
const OpDescriptor& kShiftLeft = ElementwiseOp("shift_left", "x << count.", 2, kInteger);
const OpDescriptor& kShiftRight = ElementwiseOp("shift_right", "x >> count.", 2, kInteger);
const OpDescriptor& kBitCount =
    ElementwiseOp("bit_count", "The number of bits that are 1.", 1, kInteger);

const OpDescriptor& kBitwiseNot = RegisterOp({
    .name = "bitwise_not",
    .summary = "~x.",
    .decompose = [](const NodeView&, const Variables& x) -> Variables {
      RequireType(x[0], kInteger);
      return {-x[0] - 1};
    },
    .differentiable = false,
});

DataType UnsignedLike(DataType dtype) {
  switch (SizeOf(dtype)) {
    case 1:
      return DataType::kUInt8;
    case 2:
      return DataType::kUInt16;
    case 4:
      return DataType::kUInt32;
    default:
      return DataType::kUInt64;
  }
}

// Without a sign, a right shift brings in zeros, and a count wraps to a multiple of the width.
const OpDescriptor& kRotateLeft = RegisterOp({
    .name = "rotate_left",
    .summary = "Rotates the bits of x towards the most significant.",
    .operands = {2},
    .decompose = [](const NodeView& op, const Variables& inputs) -> Variables {
      const Variables in = Broadcasted(op, inputs, kInteger);
      const DataType dtype = UnsignedLike(in[0].dtype());
      const int64_t width = 8 * SizeOf(dtype);
      const SDVariable x = Cast(in[0], dtype);
      const SDVariable count = Mod(Cast(in[1], dtype), width);
      return {CastLike(BitwiseOr(ShiftLeft(x, count), ShiftRight(x, width - count)), in[0])};
    },
    .differentiable = false,
});

const OpDescriptor& kRotateRight = RegisterOp({
    .name = "rotate_right",
    .summary = "Rotates the bits of x towards the least significant.",
    .operands = {2},
    .decompose = [](const NodeView& op, const Variables& inputs) -> Variables {
      const Variables in = Broadcasted(op, inputs, kInteger);
      return {RotateLeft(in[0], -in[1])};
    },
    .differentiable = false,
});

const OpDescriptor& kBitHammingDistance = RegisterOp({
    .name = "bit_hamming_distance",
    .summary = "The number of bits in which two arrays differ.",
    .operands = {2},
    .decompose = [](const NodeView&, const Variables& in) -> Variables {
      return {Sum(Cast(BitCount(BitwiseXor(in[0], in[1])), DataType::kInt64))};
    },
    .differentiable = false,
});

}  // namespace

SDVariable BitwiseAnd(const Operand& a, const Operand& b) { return ApplyBinary(kBitwiseAnd, a, b); }
SDVariable BitwiseOr(const Operand& a, const Operand& b) { return ApplyBinary(kBitwiseOr, a, b); }
SDVariable BitwiseXor(const Operand& a, const Operand& b) { return ApplyBinary(kBitwiseXor, a, b); }
SDVariable BitwiseNot(const Input& x) { return Apply(kBitwiseNot, {x}); }

SDVariable ShiftLeft(const Operand& x, const Operand& count) {
  return ApplyBinary(kShiftLeft, x, count);
}

SDVariable ShiftRight(const Operand& x, const Operand& count) {
  return ApplyBinary(kShiftRight, x, count);
}

SDVariable RotateLeft(const Operand& x, const Operand& count) {
  return ApplyBinary(kRotateLeft, x, count);
}

SDVariable RotateRight(const Operand& x, const Operand& count) {
  return ApplyBinary(kRotateRight, x, count);
}

SDVariable BitCount(const Input& x) { return Apply(kBitCount, {x}); }

SDVariable BitHammingDistance(const Input& a, const Input& b) {
  return Apply(kBitHammingDistance, {a, b});
}

}  // namespace cotangent
