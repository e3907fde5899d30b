// The ops draw from standard distributions, in float64 whatever their type, so that a copy of a
// graph in another float type sees the same numbers.

#include "cotangent/ops/random/random.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <numbers>

#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/random/keys.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/op_families.h"
#include "cotangent/ops/rules/overflow_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

constexpr DataType kDouble = DataType::kFloat64;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

const auto& kDrawAttributes = *new std::vector<AttributeSpec>{{"shape", AttributeType::kDims},
                                                              {"dtype", AttributeType::kDataType}};

// The multiples of 2^-53 in [0, 1).
SDVariable Unit(const SDVariable& key, const Dims& shape) {
  const SDVariable words = Cast(RandomBits(key, Joined({2}, shape)), kDouble);
  return (At(words, 0) + Floor(At(words, 1) * 0x1p-11) * 0x1p-21) * 0x1p-32;
}

SDVariable Exponential(const SDVariable& key, const Dims& shape) {
  return -Log1p(-Unit(key, shape));
}

// Box and Muller's transform.
SDVariable Normal(const SDVariable& key, const Dims& shape) {
  const SDVariable angle = 2 * std::numbers::pi * Unit(DerivedKey(key, 0), shape);
  return Sqrt(2 * Exponential(key, shape)) * Cos(angle);
}

// Inverts erf by Newton's method, which approaches the root from the side of 0 and has converged in
// seven steps at the ends of the range.
SDVariable TruncatedNormal(const SDVariable& key, const Dims& shape) {
  const SDVariable target = (2 * Unit(key, shape) - 1) * std::erf(std::numbers::sqrt2);
  constexpr double kInverseSlope = 0.5 / std::numbers::inv_sqrtpi;
  SDVariable x = target * kInverseSlope;
  for (int step = 0; step < 7; ++step) x -= (Erf(x) - target) * Exp(Square(x)) * kInverseSlope;
  return x * std::numbers::sqrt2;
}

const OpDescriptor& Distribution(std::string name, std::string summary,
                                 SDVariable (*draw)(const SDVariable& key, const Dims& shape)) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .attributes = kDrawAttributes,
      .decompose = [draw](const NodeView& op, const Variables& key) -> Variables {
        const DataType dtype = op.Get<DataType>("dtype");
        if (!IsFloat(dtype)) Fail(ErrorCode::kTypeMismatch, "it draws floats, not ", dtype, ".");
        return {Cast(draw(key[0], op.Get<Dims>("shape")), dtype)};
      },
      .differentiable = false,
  });
}

const OpDescriptor& kUniform = Distribution("random_uniform", "Even draws from 0 to 1.", Unit);
const OpDescriptor& kNormal = Distribution("random_normal", "Standard normal draws.", Normal);
const OpDescriptor& kTruncatedNormal = Distribution(
    "random_truncated_normal", "Standard normal draws, cut off at -2 and 2.", TruncatedNormal);
const OpDescriptor& kExponential =
    Distribution("random_exponential", "Exponential draws with the mean 1.", Exponential);

SDVariable Below(const SDVariable& key, const Dims& shape, const Dim& count) {
  return Cast(Unit(key, shape) * count, DataType::kInt64);
}

const OpDescriptor& kIntegers = RegisterOp({
    .name = "random_integers",
    .summary = "Even draws from 0, 1, ..., count - 1.",
    .attributes = {{"shape", AttributeType::kDims}, {"count", AttributeType::kDim}},
    .decompose = [](const NodeView& op, const Variables& key) -> Variables {
      const Dim& count = op.Get<Dim>("count");
      if (count.is_constant() && (count.value() < 1 || count.value() > int64_t{1} << 32)) {
        Fail(count.value() < 1 ? ErrorCode::kInvalidArgument : ErrorCode::kLimitExceeded,
             "the range must hold from 1 to 2^32 numbers, not ", count, ".");
      }
      return {Below(key[0], op.Get<Dims>("shape"), count)};
    },
    .differentiable = false,
});

Variables CountSuccesses(const NodeView& op, const Variables& in) {
  const Dims& shape = op.Get<Dims>("shape");
  const Dim& trials = op.Get<Dim>("trials");
  RequireFloats({in[1]});
  RequireAtLeast({trials}, 0, "the number of trials");
  const SDVariable given = Cast(in[1], kDouble);
  const SDVariable probability = BroadcastTo(
      Check(given, And(given >= 0, given <= 1), "a probability is outside [0, 1]."), shape);
  if (trials == 1) return {Cast(Unit(in[0], shape) < probability, op.Get<DataType>("dtype"))};

  const auto trial = [&](const Variables& state, const Variables&) {
    return ScanResult{
        {DerivedKey(state[0], 0), state[1] + Cast(Unit(state[0], shape) < probability, kDouble)}};
  };
  const Variables last = Scan({in[0], ZerosLike(probability)}, {}, trial, {.length = trials}).state;
  return {Cast(last[1], op.Get<DataType>("dtype"))};
}

const OpDescriptor& kBinomial = RegisterOp({
    .name = "random_binomial",
    .summary = "The number of successes among trials that each have a probability.",
    .operands = {2},
    .attributes = Joined(kDrawAttributes, {{"trials", AttributeType::kDim}}),
    .infer = [](const NodeView& op) -> Types {
      RequireKey(op.input());
      return {{op.Get<DataType>("dtype"), op.Get<Dims>("shape")}};
    },
    .decompose = CountSuccesses,
    .differentiable = false,
});

const OpDescriptor& kCrop = RegisterOp({
    .name = "random_crop",
    .summary = "A block of x with the given shape, from a random place.",
    .operands = {2},
    .attributes = {{"shape", AttributeType::kDims}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const Dims& shape = op.Get<Dims>("shape");
      const auto fits = [](const Dim& part, const Dim& whole) {
        return IsNegative(whole - part) != 1;
      };
      if (!std::ranges::equal(shape, in[0].shape(), fits)) {
        Fail(ErrorCode::kShapeMismatch, in[0], ", which has no block of the shape ",
             Bracketed(shape), ".");
      }
      SDVariable block = Identity(in[0]);
      for (int axis = 0; axis < block.rank(); ++axis) {
        const Dim places = block.dim(axis) - shape[axis] + 1;
        if (places == 1) continue;
        const SDVariable start = Below(DerivedKey(in[1], axis), {}, places);
        block = Gather(block, start + Arange(op.ir(), shape[axis], DataType::kInt64), axis);
      }
      return {block};
    },
});

// A parameter that is a plain number.
std::optional<double> NumberIn(const Operand& parameter) {
  if (const auto* real = std::get_if<double>(&parameter.value())) return *real;
  if (const auto* natural = std::get_if<uint64_t>(&parameter.value())) return *natural;
  const auto* dim = std::get_if<Dim>(&parameter.value());
  return dim && dim->is_constant() ? std::optional<double>(dim->value()) : std::nullopt;
}

// Refuses a plain number that is not above `floor`, or is not at least that.
void RequireAbove(const OpDescriptor& op, const Operand& parameter, double floor, bool or_equal,
                  std::string_view what) {
  const std::optional<double> number = NumberIn(parameter);
  if (!number || *number > floor || (or_equal && *number == floor)) return;
  Fail(ErrorCode::kInvalidArgument, LocationPrefix(parameter.location()), op.name, ": ", what,
       " must be ", or_equal ? "at least " : "above ", floor, ", not ", *number, ".");
}

// `finish` of standard draws, which must keep their shape.
SDVariable Draw(Graph& graph, const OpDescriptor& op, const TensorType& type,
                const Operand& parameter,
                const std::function<SDVariable(const SDVariable&)>& finish) {
  const Ir::Transaction transaction(graph.ir());
  const Ir::ScopedOrigin origin(graph.ir(), parameter.location());
  const SDVariable y =
      finish(Apply(op, {NewRandomKey(graph.ir())}, {{"shape", type.shape}, {"dtype", type.dtype}}));
  return y.shape() == type.shape ? y : BroadcastTo(y, type.shape);
}

}  // namespace

void SetRandomSeed(Graph& graph, uint64_t seed) {
  RandomState(graph.ir()).SetValue(NDArray::From<uint64_t>({2}, {seed, 0}));
}

void AdvanceRandomState(Graph& graph) {
  const SDVariable state = RandomState(graph.ir());
  const NDArray next = state.value();
  next.Set({1}, next.Get<uint64_t>({1}) + 1);
  state.SetValue(next);
}

SDVariable RandomUniform(Graph& graph, const Dims& shape, const Operand& low, const Operand& high,
                         DataType dtype) {
  RequireAbove(kUniform, high, NumberIn(low).value_or(-kInfinity), false, "the upper bound");
  return Draw(graph, kUniform, {dtype, shape}, low, [&](const SDVariable& u) {
    const SDVariable y = low * (1 - u) + high * u;
    return Select(y < high, Maximum(y, low), low);  // Rounding must not reach the open end.
  });
}

SDVariable RandomIntegers(Graph& graph, const Dims& shape, const Dim& low, const Dim& high,
                          DataType dtype) {
  const Ir::Transaction transaction(graph.ir());
  const Ir::ScopedOrigin origin(graph.ir(), {});
  for (const Dim& end : {low, high - 1}) {
    if (end.is_constant() &&
        NDArray::Scalar(end.value()).Cast(dtype).Item<int64_t>() != end.value()) {
      Fail(ErrorCode::kTypeMismatch, kIntegers.name, ": ", dtype, " cannot hold ", end,
           ".\nWiden the type.");
    }
  }
  const SDVariable draws =
      Apply(kIntegers, {NewRandomKey(graph.ir())}, {{"shape", shape}, {"count", high - low}});
  return WithinType(Cast(draws + low, dtype), low, high - 1);
}

SDVariable RandomNormal(Graph& graph, const Dims& shape, const Operand& mean, const Operand& stddev,
                        DataType dtype) {
  RequireAbove(kNormal, stddev, 0, true, "the standard deviation");
  return Draw(graph, kNormal, {dtype, shape}, mean,
              [&](const SDVariable& z) { return mean + stddev * z; });
}

SDVariable RandomTruncatedNormal(Graph& graph, const Dims& shape, const Operand& mean,
                                 const Operand& stddev, DataType dtype) {
  RequireAbove(kTruncatedNormal, stddev, 0, true, "the standard deviation");
  return Draw(graph, kTruncatedNormal, {dtype, shape}, mean,
              [&](const SDVariable& z) { return mean + stddev * z; });
}

SDVariable RandomLogNormal(Graph& graph, const Dims& shape, const Operand& mean,
                           const Operand& stddev, DataType dtype) {
  return Exp({RandomNormal(graph, shape, mean, stddev, dtype), mean.location()});
}

SDVariable RandomExponential(Graph& graph, const Dims& shape, const Operand& rate, DataType dtype) {
  RequireAbove(kExponential, rate, 0, false, "the rate");
  return Draw(graph, kExponential, {dtype, shape}, rate,
              [&](const SDVariable& x) { return x / rate; });
}

SDVariable RandomBernoulli(Graph& graph, const Dims& shape, const Operand& probability,
                           DataType dtype) {
  return RandomBinomial(graph, shape, 1, probability, dtype);
}

SDVariable RandomBinomial(Graph& graph, const Dims& shape, const Dim& trials,
                          const Operand& probability, DataType dtype) {
  Ir& ir = graph.ir();
  const Ir::Transaction transaction(ir);
  const Ir::ScopedOrigin origin(ir, probability.location());
  const auto* variable = std::get_if<SDVariable>(&probability.value());
  const SDVariable p = variable ? *variable : Full(ir, {kDouble, {}}, 1) * probability;
  const SDVariable successes = Apply(kBinomial, {NewRandomKey(ir), p},
                                     {{"shape", shape}, {"dtype", dtype}, {"trials", trials}});
  return WithinType(successes, 0, trials);
}

SDVariable RandomCrop(const Input& x, const Dims& shape) {
  const Ir::Transaction transaction(x.ir());
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  return Apply(kCrop, {x, NewRandomKey(x.ir())}, {{"shape", shape}});
}

}  // namespace cotangent
