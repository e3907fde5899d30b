#include "cotangent/autodiff/value_facts.h"

#include <algorithm>
#include <cmath>

#include "cotangent/graph/dim_expression.h"

namespace cotangent {
namespace {

constexpr int kDeepest = 12;
constexpr SignFacts kPositive = {true, true};

// The elements of a literal or a constant that is small enough to read.
std::optional<std::vector<double>> ElementsOf(const SDVariable& x) {
  constexpr int64_t kMostElements = 4096;
  std::optional<NDArray> array;
  if (x.kind() == VariableKind::kConstant) array = x.ir().value(x.id()).array;
  if (x.op() == "literal") array = ProducerOf(x)->Get<NDArray>("value");
  if (!array || array->size() == 0 || array->size() > kMostElements) return std::nullopt;
  return array->ToVector<double>();
}

// Vectorisation and forward mode build on the identity of zeros, and put other values there later.
bool IsStandIn(const NodeView& op) {
  return op.descriptor().name == "identity" &&
         IsOneOf(op.input().op(), {"literal", "broadcast_to"});
}

bool IsSquare(const NodeView& op) {
  const std::string& name = op.descriptor().name;
  if (name == "mul" || name == "dot") return op.input(0).Is(op.input(1));
  if (name == "pow") {
    const double exponent = ConstantOf(op.input(1)).value_or(0);
    return exponent > 0 && std::fmod(exponent, 2) == 0;
  }
  return IsOneOf(name, {"square", "squared_norm", "squared_difference", "variance", "l2_loss",
                        "mean_squared_error"});
}

// Whether the node is Select(Equal(x, 0), other, x).
bool ReplacesZeros(const NodeView& select) {
  const std::optional<NodeView> test = ProducerOf(select.input(0));
  return test && test->descriptor().name == "equal" && test->input(0).Is(select.input(2)) &&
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

  if (IsOneOf(name, {"exp", "sigmoid", "softmax", "softplus", "cosh", "rsqrt"})) return kPositive;
  if (IsOneOf(name, {"abs", "sqrt", "square"})) return {true, input(0).non_zero};
  if (IsSquare(*op) || IsOneOf(name, {"relu", "norm", "standard_deviation", "euclidean_distance"}))
    return {.non_negative = true};
  if (name == "dim_values")
    return {.non_negative = std::ranges::none_of(op->Get<Dims>("dims"), MayBeNegative)};
  if (name == "cos") return {.non_zero = true};  // No float is an odd multiple of pi / 2.
  if (name == "neg") return {.non_zero = input(0).non_zero};
  if (OnlyMovesElements(name) || name == "stop_gradient" || name == "pow") return input(0);
  if (name == "pad") return {.non_negative = op->Get<double>("fill") >= 0 && input(0).non_negative};
  if (IsOneOf(name, {"sum", "mean", "average_pool", "global_average_pool"})) {
    const SignFacts terms = input(0);
    return terms.non_negative ? terms : SignFacts();
  }
  if (name == "select") {
    const SignFacts a = input(1);
    const SignFacts b = input(2);
    return {a.non_negative && b.non_negative, a.non_zero && (b.non_zero || ReplacesZeros(*op))};
  }
  if (!IsOneOf(name, {"add", "mul", "chain_mul", "div", "maximum", "clip"})) return {};
  const SignFacts a = input(0);
  const SignFacts b = input(1);
  const bool both = a.non_negative && b.non_negative;
  if (name == "add") return {both, both && (a.non_zero || b.non_zero)};
  if (name == "div") return {both, a.non_zero};
  if (name == "mul" || name == "chain_mul") return {both, a.non_zero && b.non_zero};
  return {a.non_negative || b.non_negative,
          (a.non_negative && a.non_zero) || (b.non_negative && b.non_zero)};
}

bool IsAffine(const SDVariable& x, const Varies& varies, int depth) {
  const std::optional<NodeView> op = ProducerOf(x);
  if (!varies(x)) return true;
  if (!op) return x.kind() != VariableKind::kComputed;
  const std::string& name = op->descriptor().name;
  const bool is_linear =
      OnlyMovesElements(name) ||
      IsOneOf(name, {"add", "sub", "neg", "sum", "mean", "concat", "stack", "pad", "unfold"}) ||
      (name == "div" && !varies(op->input(1))) ||
      (IsOneOf(name, {"mul", "matmul", "linear"}) &&
       !(varies(op->input(0)) && varies(op->input(1))));
  return is_linear && depth < kDeepest &&
         std::ranges::all_of(
             op->inputs(),
             [&](const SDVariable& input) { return IsAffine(input, varies, depth + 1); });
}

}  // namespace

bool IsOneOf(std::string_view op, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, op) != names.end();
}

std::optional<NodeView> ProducerOf(const SDVariable& x) {
  const NodeId producer = x.ir().value(x.id()).producer;
  if (producer == kNoNode) return std::nullopt;
  return NodeView(x.ir(), x.ir().node(producer));
}

bool OnlyMovesElements(std::string_view op) {
  return IsOneOf(op,
                 {"identity", "cast", "check", "reshape", "ensure_shape", "flatten", "expand_dims",
                  "squeeze", "transpose", "broadcast_to", "slice", "split", "gather"});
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
