#include "cotangent/autodiff/value_facts.h"

#include <algorithm>
#include <cmath>

#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

constexpr int kDeepest = 12;
constexpr SignFacts kPositive = {true, true};

// The elements of a literal or a constant that is small enough to read.
std::optional<std::vector<double>> ElementsOf(const SDVariable& x) {
  constexpr int64_t kMostElements = 4096;
  std::optional<NDArray> array;
  if (x.kind() == VariableKind::kConstant) array = x.ir().value(x.id()).array;
  if (x.op() == ops::kLiteral) array = ProducerOf(x)->Get<NDArray>("value");
  if (!array || array->size() == 0 || array->size() > kMostElements) return std::nullopt;
  return array->ToVector<double>();
}

// Vectorisation and forward mode build on the identity of zeros, and put other values there later.
bool IsStandIn(const NodeView& op) {
  return op.Is(ops::kIdentity) && IsOneOf(op.input().op(), {ops::kLiteral, ops::kBroadcastTo});
}

bool IsSquare(const NodeView& op) {
  if (op.Is(ops::kMul) || op.Is(ops::kDot)) return op.input(0).Is(op.input(1));
  if (op.Is(ops::kPow)) {
    const double exponent = ConstantOf(op.input(1)).value_or(0);
    return exponent > 0 && std::fmod(exponent, 2) == 0;
  }
  return op.IsOneOf({ops::kSquare, ops::kSquaredNorm, ops::kSquaredDifference, ops::kVariance,
                     ops::kL2Loss, ops::kMeanSquaredError});
}

// Whether the node is Select(Equal(x, 0), other, x).
bool ReplacesZeros(const NodeView& select) {
  const std::optional<NodeView> test = ProducerOf(select.input(0));
  return test && test->Is(ops::kEqual) && test->input(0).Is(select.input(2)) &&
         ConstantOf(test->input(1)) == 0;
}

SignFacts SignFactsOf(const SDVariable& x, int depth) {
  if (const auto elements = ElementsOf(x)) {
    return {std::ranges::all_of(*elements, [](double element) { return element >= 0; }),
            std::ranges::count(*elements, 0.0) == 0};
  }
  if (x.dtype() == DataType::kBool) return {.non_negative = true};
  const std::optional<NodeView> op = ProducerOf(x);
  if (!op || depth == kDeepest || !IsFloat(x.dtype()) || IsStandIn(*op)) return {};
  const std::string& name = op->descriptor().name;
  const auto input = [&](int i) { return SignFactsOf(op->input(i), depth + 1); };

  if (op->IsOneOf(
          {ops::kExp, ops::kSigmoid, ops::kSoftmax, ops::kSoftplus, ops::kCosh, ops::kRsqrt}))
    return kPositive;
  if (op->IsOneOf({ops::kAbs, ops::kSqrt, ops::kSquare})) return {true, input(0).non_zero};
  if (IsSquare(*op) ||
      op->IsOneOf({ops::kRelu, ops::kNorm, ops::kStandardDeviation, ops::kEuclideanDistance}))
    return {.non_negative = true};
  if (op->Is(ops::kDimValues))
    return {.non_negative = std::ranges::none_of(op->Get<Dims>("dims"), MayBeNegative)};
  if (op->Is(ops::kCos)) return {.non_zero = true};  // No float is an odd multiple of pi / 2.
  if (op->Is(ops::kNeg)) return {.non_zero = input(0).non_zero};
  if (OnlyMovesElements(name) || op->Is(ops::kStopGradient) || op->Is(ops::kPow)) return input(0);
  if (op->Is(ops::kPad))
    return {.non_negative = op->Get<double>("fill") >= 0 && input(0).non_negative};
  if (op->IsOneOf({ops::kSum, ops::kMean, ops::kAveragePool, ops::kGlobalAveragePool})) {
    const SignFacts terms = input(0);
    return terms.non_negative ? terms : SignFacts();
  }
  if (op->Is(ops::kSelect)) {
    const SignFacts a = input(1);
    const SignFacts b = input(2);
    return {a.non_negative && b.non_negative, a.non_zero && (b.non_zero || ReplacesZeros(*op))};
  }
  if (!op->IsOneOf({ops::kAdd, ops::kMul, ops::kChainMul, ops::kDiv, ops::kMaximum, ops::kClip}))
    return {};
  const SignFacts a = input(0);
  const SignFacts b = input(1);
  const bool both = a.non_negative && b.non_negative;
  if (op->Is(ops::kAdd)) return {both, both && (a.non_zero || b.non_zero)};
  if (op->Is(ops::kDiv)) return {both, a.non_zero};
  if (op->Is(ops::kMul) || op->Is(ops::kChainMul)) return {both, a.non_zero && b.non_zero};
  return {a.non_negative || b.non_negative,
          (a.non_negative && a.non_zero) || (b.non_negative && b.non_zero)};
}

bool IsAffine(const SDVariable& x, const Varies& varies, int depth) {
  const std::optional<NodeView> op = ProducerOf(x);
  if (!varies(x)) return true;
  if (!op) return x.kind() != VariableKind::kComputed;
  const std::string& name = op->descriptor().name;
  const bool is_linear = OnlyMovesElements(name) ||
                         op->IsOneOf({ops::kAdd, ops::kSub, ops::kNeg, ops::kSum, ops::kMean,
                                      ops::kConcat, ops::kStack, ops::kPad, ops::kUnfold}) ||
                         (op->Is(ops::kDiv) && !varies(op->input(1))) ||
                         (op->IsOneOf({ops::kMul, ops::kMatmul, ops::kLinear}) &&
                          !(varies(op->input(0)) && varies(op->input(1))));
  return is_linear && depth < kDeepest &&
         std::ranges::all_of(
             op->inputs(),
             [&](const SDVariable& input) { return IsAffine(input, varies, depth + 1); });
}

}  // namespace

bool OnlyMovesElements(std::string_view op) {
  return IsOneOf(op, {ops::kIdentity, ops::kCast, ops::kCheck, ops::kReshape, ops::kEnsureShape,
                      ops::kFlatten, ops::kExpandDims, ops::kSqueeze, ops::kTranspose,
                      ops::kBroadcastTo, ops::kSlice, ops::kSplit, ops::kGather});
}

std::optional<double> ConstantOf(const SDVariable& x) {
  SDVariable source = x;
  for (int depth = 0; depth < kDeepest; ++depth) {
    if (const auto elements = ElementsOf(source)) {
      if (std::ranges::count(*elements, elements->front()) != std::ssize(*elements)) break;
      return NDArray::Scalar(elements->front()).Cast(x.dtype()).Item<double>();
    }
    const std::optional<NodeView> op = ProducerOf(source);
    if (!op || !IsFloat(source.dtype()) || !OnlyMovesElements(source.op()) || IsStandIn(*op)) break;
    source = op->input();
  }
  return std::nullopt;
}

SignFacts SignFactsOf(const SDVariable& x) { return SignFactsOf(x, 0); }

bool IsAffine(const SDVariable& x, const Varies& varies) { return IsAffine(x, varies, 0); }

}  // namespace cotangent
