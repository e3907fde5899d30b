// Elementwise functions of two arrays or more. One function may be a custom op and belong to three
// legacy families, which differ in where the second operand comes from.

#include <algorithm>
#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/bitwise.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/functions.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/merging.h"
#include "cotangent/ops/elementwise/trigonometry.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/samediff/converters/converter.h"
#include "cotangent/serialization/samediff/converters/formulas.h"

namespace cotangent::samediff {
namespace {

// A broadcast op names the axes of x that y has.
SDVariable SecondOperand(const OpCall& op) {
  const FileNode& node = op.node();
  const SDVariable x = op.input();
  if (node.scalar) return Literal(x.ir(), node.scalar->Reshape({}).Cast(x.dtype()));
  SDVariable y = op.input(1);
  const Dims axes = node.axes.empty() ? op.PropertyDims("dimension") : ToDims(node.axes);
  if (axes.empty() || y.rank() == x.rank()) return y;
  Dims shape = MarkAxes(axes, x.rank());
  for (int i = 0; i < x.rank(); ++i) shape[i] = shape[i] == 1 ? x.dim(i) : 1;
  return Reshape(y, shape);
}

std::pair<SDVariable, SDVariable> Numbers(const OpCall& op) {
  const Variables both = Promoted({op.input(), SecondOperand(op)});
  return {both[0], both[1]};
}

std::pair<SDVariable, SDVariable> Both(const OpCall& op, DataType dtype) {
  return {As(op.input(), dtype), As(SecondOperand(op), dtype)};
}

auto Floats(const OpCall& op) { return Both(op, op.float_type()); }
auto Bools(const OpCall& op) { return Both(op, DataType::kBool); }
auto Bits(const OpCall& op) { return Both(op, op.input().dtype()); }
// A few of libnd4j's functions drop the fractions first.
auto Truncated(const OpCall& op) { return Both(op, DataType::kInt64); }
// Integers are divided as floats if the result is one.
auto Quotients(const OpCall& op) { return IsFloat(op.dtype()) ? Floats(op) : Numbers(op); }

template <auto kOperands, SDVariable (*kFunction)(const Operand&, const Operand&)>
SDVariable Binary(const OpCall& op) {
  const auto [x, y] = kOperands(op);
  return kFunction(x, y);
}

template <auto kOperands, SDVariable (*kFunction)(const Operand&, const Operand&)>
SDVariable Reversed(const OpCall& op) {
  const auto [x, y] = kOperands(op);
  return kFunction(y, x);
}

template <auto kOperands, SDVariable (*kFormula)(const SDVariable&, const SDVariable&)>
SDVariable Formula(const OpCall& op) {
  const auto [x, y] = kOperands(op);
  return kFormula(x, y);
}

// x - floor(x / y) y, in which the quotient of two integers has already been rounded towards 0.
SDVariable Modulo(const SDVariable& x, const SDVariable& y) {
  return IsFloat(x.dtype()) ? Mod(x, y) : Fmod(x, y);
}

// The legacy logical ops may name the value that stands for false.
auto Flags(const OpCall& op) {
  if (op.node().floats.empty() || op.input().dtype() == DataType::kBool) return Bools(op);
  const auto [x, y] = Floats(op);
  return std::pair(NotEqual(x, op.Float(0)), NotEqual(y, op.Float(0)));
}

SDVariable BothHold(const SDVariable& x, const SDVariable& y) { return And(x, y); }
SDVariable EitherHolds(const SDVariable& x, const SDVariable& y) { return Or(x, y); }
SDVariable NotBoth(const SDVariable& x, const SDVariable& y) {
  return Or(Equal(x, 0), Equal(y, 0));
}

SDVariable Second(const SDVariable& x, const SDVariable& y) {
  return BroadcastTo(y, BroadcastShapes(x.shape(), y.shape()).value_or(x.shape()));
}

SDVariable SafeDivide(const SDVariable& x, const SDVariable& y) {
  return Select(Equal(y, 0), 0, x / y);
}
SDVariable Remainder(const SDVariable& x, const SDVariable& y) { return x - y * Round(x / y); }
SDVariable Larger(const SDVariable& x, const SDVariable& y) {
  return Select(Abs(x) > Abs(y), x, y);
}
SDVariable Smaller(const SDVariable& x, const SDVariable& y) {
  return Select(Abs(x) < Abs(y), x, y);
}
SDVariable PowSlope(const SDVariable& x, const SDVariable& y) { return y * Pow(x, y - 1); }
SDVariable LogToBase(const SDVariable& x, const SDVariable& y) { return Log(x) / Log(y); }
SDVariable ReplaceNans(const SDVariable& x, const SDVariable& y) { return Select(IsNan(x), y, x); }
SDVariable Smoothed(const SDVariable& x, const SDVariable& y) { return x * (1 - y) + y / 2; }
SDVariable Within(const SDVariable& x, const SDVariable& y) { return Clip(x, -y, y); }
SDVariable UpperGamma(const SDVariable& a, const SDVariable& x) {
  return 1 - IncompleteGamma(a, x);
}

SDVariable RelativeError(const SDVariable& x, const SDVariable& y) {
  return SafeDivide(Abs(x - y), Abs(x) + Abs(y));
}

// Exact for integers, whose powers `Pow` does not take.
SDVariable Power(const OpCall& op) {
  const SDVariable power = Binary<Floats, Pow>(op);
  return IsFloat(op.dtype()) || IsFloat(op.input().dtype())
             ? power
             : Select(Abs(power) < 1, 0, Round(power));
}

// The tArgs are a value, an unused one, epsilon and the condition.
SDVariable ReplaceWhere(const OpCall& op, bool tests_replacement) {
  const auto [x, y] = Numbers(op);
  return Select(Meets(tests_replacement ? y : x, op.Float(3), op.Float(0), op.Float(2)), y, x);
}

}  // namespace

Converters BinaryConverters() {
  return {
      {"add Scalar:0 Broadcast:0 Pairwise:0", Binary<Numbers, operator+ >},
      {"subtract Scalar:1 Broadcast:1 Pairwise:6", Binary<Numbers, operator- >},
      {"multiply Scalar:2 Broadcast:2 Pairwise:3", Binary<Numbers, operator*>},
      {"divide realdiv Scalar:3 Broadcast:3 Pairwise:2", Binary<Quotients, operator/ >},
      {"reversedivide Scalar:4 Broadcast:4 Pairwise:11", Reversed<Quotients, operator/ >},
      {"reversesubtract Scalar:5 Broadcast:5 Pairwise:5", Reversed<Numbers, operator- >},
      {"squaredsubtract Scalar:22 Scalar:44 Broadcast:17 Pairwise:20",
       Binary<Numbers, SquaredDifference>},
      {"assign Scalar:14 Broadcast:6 Pairwise:1 Pairwise:9", Formula<Numbers, Second>},
      {"maximum Scalar:6 Broadcast:14 Pairwise:7", Binary<Numbers, Maximum>},
      {"minimum Scalar:13 Broadcast:13 Pairwise:8", Binary<Numbers, Minimum>},
      {"Scalar:24 Broadcast:16 Pairwise:34", Formula<Numbers, Larger>},
      {"Scalar:25 Broadcast:15 Pairwise:35", Formula<Numbers, Smaller>},

      {"divide_no_nan Scalar:23 Scalar:46 Broadcast:21 Broadcast:31 Pairwise:22 Pairwise:38",
       Formula<Quotients, SafeDivide>},
      {"floordiv Scalar:20 Broadcast:19 Pairwise:18", Binary<Numbers, FloorDiv>},
      {"truncatediv Scalar:19 Broadcast:23 Pairwise:17", Binary<Truncated, operator/ >},
      {"floormod Scalar:21 Broadcast:18 Pairwise:19", Binary<Numbers, Mod>},
      {"mod Scalar:15 Broadcast:22 Pairwise:23", Formula<Numbers, Modulo>},
      {"Scalar:18 Pairwise:15", Binary<Numbers, Fmod>},
      {"Scalar:43 Pairwise:36", Binary<Truncated, Fmod>},
      {"reversemod Scalar:16 Broadcast:20 Pairwise:21", Reversed<Truncated, Fmod>},
      {"Scalar:17 Pairwise:14", Formula<Floats, Remainder>},

      {"Pow Scalar:31 Broadcast:7 Pairwise:4", Power},
      {"Scalar:45", Reversed<Floats, Pow>},
      {"Scalar:32 Broadcast:34 Pairwise:31", Formula<Floats, PowSlope>},
      {"Scalar:38", Formula<Floats, LogToBase>},
      {"tf_atan2", Binary<Floats, Atan2>},
      {"Scalar:26 Broadcast:26 Pairwise:16", Reversed<Floats, Atan2>},
      {"igamma Scalar:47 Broadcast:32 Pairwise:39", Formula<Floats, IncompleteGamma>},
      {"igammac Scalar:48 Broadcast:33 Pairwise:40", Formula<Floats, UpperGamma>},
      {"Scalar:34", Formula<Floats, Smoothed>},
      {"Scalar:37 Pairwise:37", Formula<Floats, ReplaceNans>},
      {"Scalar:42", Formula<Floats, Within>},
      {"axpy Pairwise:10",
       [](const OpCall& op) { return op.RealOrFloat(2, 0, 1) * op.real() + op.real(1); }},
      {"Scalar:33 Pairwise:12", [](const OpCall& op) { return ReplaceWhere(op, true); }},
      {"Pairwise:13", [](const OpCall& op) { return ReplaceWhere(op, false); }},
      {"Pairwise:24", Formula<Floats, RelativeError>},
      {"Pairwise:25",
       [](const OpCall& op) { return RelativeError(op.real(), op.real(1)) > op.Float(0); }},
      {"Pairwise:26",
       [](const OpCall& op) {
         const auto [x, y] = Floats(op);
         return And(RelativeError(x, y) > op.Float(0), Abs(x - y) >= op.Float(1));
       }},
      {"Pairwise:32", [](const OpCall& op) { return LogPoisson(op.real(), op.real(1), false); }},
      {"Pairwise:33", [](const OpCall& op) { return LogPoisson(op.real(), op.real(1), true); }},

      {"equals ScalarBool:0 BroadcastBool:0 PairwiseBool:0", Binary<Numbers, Equal>},
      {"greater ScalarBool:1 BroadcastBool:1 PairwiseBool:1", Binary<Numbers, (operator>)>},
      {"less ScalarBool:2 BroadcastBool:2 PairwiseBool:2", Binary<Numbers, (operator<)>},
      {"greater_equal ScalarBool:4 BroadcastBool:4 PairwiseBool:4", Binary<Numbers, (operator>=)>},
      {"less_equal ScalarBool:11 BroadcastBool:11 PairwiseBool:11", Binary<Numbers, (operator<=)>},
      {"not_equals ScalarBool:6 BroadcastBool:6 PairwiseBool:6 ScalarBool:10 BroadcastBool:10 "
       "PairwiseBool:10",
       Binary<Numbers, NotEqual>},
      {"ScalarBool:3 BroadcastBool:3 PairwiseBool:3",
       [](const OpCall& op) {
         const auto [x, y] = Floats(op);
         return Meets(x, 0, y, 1e-12);
       }},
      {"ScalarBool:5 BroadcastBool:5 PairwiseBool:5",
       [](const OpCall& op) {
         const auto [x, y] = Floats(op);
         return Meets(x, op.Float(0), y, op.Float(1));
       }},
      {"boolean_and ScalarBool:7 BroadcastBool:7 PairwiseBool:7", Formula<Flags, BothHold>},
      {"boolean_or ScalarBool:8 BroadcastBool:8 PairwiseBool:8", Formula<Flags, EitherHolds>},
      {"boolean_xor ScalarBool:9 BroadcastBool:9 PairwiseBool:9", Binary<Flags, NotEqual>},
      {"Scalar:27 Broadcast:27 Pairwise:27", Binary<Truncated, BitwiseOr>},
      {"Scalar:28 Broadcast:28 Pairwise:28", Binary<Truncated, BitwiseXor>},
      {"Scalar:29 Broadcast:29 Pairwise:29", Formula<Truncated, NotBoth>},
      {"Scalar:30 Broadcast:30 Pairwise:30", Binary<Truncated, BitwiseAnd>},

      {"bitwise_and", Binary<Bits, BitwiseAnd>},
      {"bitwise_or", Binary<Bits, BitwiseOr>},
      {"bitwise_xor", Binary<Bits, BitwiseXor>},
      {"shift_bits", Binary<Bits, ShiftLeft>},
      {"rshift_bits", Binary<Bits, ShiftRight>},
      {"cyclic_shift_bits", Binary<Bits, RotateLeft>},
      {"cyclic_rshift_bits", Binary<Bits, RotateRight>},
      {"bits_hamming_distance",
       [](const OpCall& op) { return BitHammingDistance(op.input(), op.input(1)); }},

      {"mergeadd mergesum", [](const OpCall& op) { return MergeSum(Promoted(op.inputs())); }},
      {"mergeavg", [](const OpCall& op) { return MergeMean(Promoted(op.inputs())); }},
      {"mergemax", [](const OpCall& op) { return MergeMax(Promoted(op.inputs())); }},
      {"mergemaxindex", [](const OpCall& op) { return MergeArgMax(Promoted(op.inputs())); }},
  };
}

}  // namespace cotangent::samediff
