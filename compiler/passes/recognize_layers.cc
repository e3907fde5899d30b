// Norms, GELU and SiLU, and the cross-entropy, where a graph spells them out in small ops.
//
// A norm is found in steps. Its statistics become a norm whose scale is ones and whose bias is
// zeros, and the product and the sum that follow then take those places.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "cotangent/compiler/passes/recognize.h"
#include "cotangent/compiler/passes/spellings.h"
#include "cotangent/core/lists.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/nn/losses.h"
#include "cotangent/ops/nn/normalization.h"
#include "cotangent/ops/nn/recognized.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

using namespace patterns;

SDVariable Filled(const SDVariable& like, const Dims& shape, double value) {
  return Full(like.ir(), {like.dtype(), shape}, value);
}

// The axes of a reduction that keeps them, in ascending order. Empty if they are not known.
Shape KeptAxes(const NodeView& reduction) {
  if (!reduction.Get<bool>("keep_dims") || !AllConstant(reduction.Get<Dims>("axes"))) return {};
  Shape axes = reduction.Ints("axes");
  for (int64_t& axis : axes) axis = NormalizeAxis(axis, reduction.input().rank());
  std::ranges::sort(axes);
  return axes;
}

// If `centred` is x - mean(x) along those axes, then x.
SDVariable BeforeCentring(const SDVariable& centred, const Shape& axes) {
  if (centred.op() != ops::kSub) return {};
  const Variables sides = ProducerOf(centred)->inputs();
  if (sides[1].op() != ops::kMean) return {};
  const NodeView mean = *ProducerOf(sides[1]);
  return KeptAxes(mean) == axes && AreSame(mean.input(), sides[0]) ? sides[0] : SDVariable();
}

// What stands for `numerator / sqrt(spread + epsilon)`. The spread is the mean of `squared`'s
// squares, or without `squared` it is a variance.
SDVariable NormOf(const SDVariable& numerator, const NodeView& spread, const SDVariable& squared,
                  double epsilon) {
  Shape axes = KeptAxes(spread);
  // A batch whose size is open would give the scale that size, and hide which values have rows.
  if (axes.empty() || (axes[0] == 0 && !numerator.dim(0).is_constant())) return {};
  const SDVariable x = BeforeCentring(numerator, axes);
  const bool fits = squared.valid() ? AreSame(squared, numerator)
                                    : x.valid() && AreSame(spread.input(), x) &&
                                          spread.Get<int64_t>("correction") == 0;
  if (!fits) return {};
  Dims features;
  for (const int64_t axis : axes) features.push_back(numerator.dim(axis));
  if (axes[0] + std::ssize(axes) == numerator.rank()) axes.clear();  // The last axes.
  const SDVariable ones = Filled(numerator, features, 1);
  return x.valid() ? LayerNorm(x, ones, Filled(x, features, 0), {epsilon, axes})
                   : RmsNorm(numerator, ones, {epsilon, axes});
}

RewriteRule StatisticsRule() {
  const Pattern x = Any();
  const Pattern square = Op(ops::kSquare, {x}) | Op(ops::kPow, {x, Uniform(2)}) | x * x;
  const Pattern spread = Op(ops::kMean, {square}) | Op(ops::kVariance);
  const Pattern epsilon = Any();
  const Pattern radicand = (spread + epsilon) | spread;
  const Pattern root = Op(ops::kSqrt, {radicand}) | Op(ops::kPow, {radicand, Uniform(0.5)});
  const Pattern inverse_root = Op(ops::kRsqrt, {radicand}) |
                               Op(ops::kPow, {radicand, Uniform(-0.5)}) |
                               Op(ops::kReciprocal, {root}) | Uniform(1) / root;
  const Pattern numerator = Any();
  return {numerator * inverse_root | numerator / root, [=](const Match& match) {
            const std::optional<double> added =
                match[epsilon].valid() ? UniformValueOf(match[epsilon]) : 0;
            const bool fits = added && *added >= 0 && std::isfinite(*added) &&
                              match.root().shape() == match[numerator].shape() &&
                              (!match[x].valid() || match[x].shape() == match[square].shape());
            return fits ? NormOf(match[numerator], match.NodeOf(spread), match[x], *added)
                        : SDVariable();
          }};
}

// PyTorch exports a group norm as the instance norm of [batch, groups, the rest].
RewriteRule GroupNormRule() {
  const Pattern x = Any();
  const Pattern grouped = Op(ops::kReshape, {x});
  const Pattern norm = Op(ops::kInstanceNorm, {grouped, Uniform(1), Uniform(0)});
  return {Op(ops::kReshape, {norm}), [=](const Match& match) -> SDVariable {
            const SDVariable image = match[x];
            const Dim groups = match[grouped].dim(1);
            if (image.rank() < 2 || match.root().shape() != image.shape() ||
                match[grouped].dim(0) != image.dim(0) || !groups.is_constant() || groups == 0 ||
                image.dim(1) / groups * groups != image.dim(1)) {
              return {};
            }
            return GroupNorm(image, Filled(image, {image.dim(1)}, 1),
                             Filled(image, {image.dim(1)}, 0), groups.value(),
                             {match.NodeOf(norm).Get<double>("epsilon")});
          }};
}

// The norm with `parameter` as its input `position`, if broadcasting lines the two up.
SDVariable WithParameter(const NodeView& norm, int position, const SDVariable& parameter) {
  Variables inputs = norm.inputs();
  const int rank = inputs[0].rank();
  const Dims own = inputs[position].shape();
  Dims wanted(rank, 1);
  const bool by_channel = norm.IsOneOf({ops::kGroupNorm, ops::kInstanceNorm});
  std::ranges::copy(own, by_channel ? wanted.begin() + 1 : wanted.end() - std::ssize(own));
  if (parameter.rank() > rank ||
      Joined(Dims(rank - parameter.rank(), 1), parameter.shape()) != wanted) {
    return {};
  }
  inputs[position] = parameter.shape() == own ? parameter : Reshape(parameter, own);
  return ApplyAll(norm.descriptor(), AsInputs(inputs), norm.attributes()).front();
}

RewriteRules ParameterRules() {
  const auto with_bias = [](const Pattern& scale) {
    const std::vector inputs = {Any(), scale, Uniform(0)};
    return Op(ops::kLayerNorm, inputs) | Op(ops::kGroupNorm, inputs) |
           Op(ops::kInstanceNorm, inputs);
  };
  const Pattern unscaled = with_bias(Uniform(1)) | Op(ops::kRmsNorm, {Any(), Uniform(1)});
  const Pattern unshifted = with_bias(Any());
  const Pattern parameter = Any();
  const auto folding = [=](const Pattern& norm, int position) {
    return [=](const Match& match) {
      return WithParameter(match.NodeOf(norm), position, match[parameter]);
    };
  };
  return {{unscaled * parameter, folding(unscaled, 1)},
          {unshifted + parameter, folding(unshifted, 2)}};
}

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> Times(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

// `value` as a polynomial in `x`, however it is bracketed. All constants have to be positive, so
// that no terms cancel and the bracketing changes only the rounding.
std::optional<Cubic> AsCubic(const SDVariable& value, const SDVariable& x, int depth = 6) {
  if (AreSame(value, x)) return Cubic{0, 1};
  if (const std::optional<double> number = UniformValueOf(value))
    return *number > 0 ? std::optional(Cubic{*number}) : std::nullopt;
  const std::optional<NodeView> op = ProducerOf(value);
  if (depth == 0 || !op ||
      !op->IsOneOf({ops::kAdd, ops::kMul, ops::kDiv, ops::kPow, ops::kSquare})) {
    return std::nullopt;
  }
  std::optional<Cubic> a = AsCubic(op->input(0), x, depth - 1);
  const std::optional<Cubic> b = op->Is(ops::kSquare) ? a : AsCubic(op->input(1), x, depth - 1);
  if (!a || !b) return std::nullopt;
  if (op->IsOneOf({ops::kMul, ops::kSquare})) return Times(*a, *b);
  if (op->Is(ops::kAdd)) {
    std::ranges::transform(*a, *b, a->begin(), std::plus());
    return a;
  }
  const double number = b->front();
  if (*b != Cubic{number}) return std::nullopt;
  if (op->Is(ops::kDiv)) return Times(*a, {1 / number});
  const std::optional<Cubic> square = Times(*a, *a);
  if (number == 2) return square;
  return number == 3 && square ? Times(*square, *a) : std::nullopt;
}

// x times a gate that is a function of x. (1 + tanh(u)) / 2 is sigmoid(2 u).
RewriteRule SelfGateRule() {
  const Pattern x = Any();
  const Pattern u = Any();
  const Pattern erf = Op(ops::kErf, {u});
  const Pattern tanh = Op(ops::kTanh, {u});
  const Pattern twice_gate = (erf | tanh) + Uniform(1);
  const auto half = [](const Pattern& whole) { return whole * Uniform(0.5) | whole / Uniform(2); };
  const Pattern gated = half(x * twice_gate) | half(x) * twice_gate | x * half(twice_gate) |
                        x * Op(ops::kSigmoid, {u});
  return {gated, [=](const Match& match) -> SDVariable {
            const std::optional<Cubic> terms = AsCubic(match[u], match[x]);
            if (!terms || match.root().shape() != match[x].shape()) return {};
            const auto [constant, linear, square, cubic] = *terms;
            // Beyond this, a coefficient might not be a normal number of the graph's type.
            constexpr double kModerate = 1e4;
            const auto is_moderate = [](double c) { return c > 1 / kModerate && c < kModerate; };
            if (constant != 0 || square != 0 || !is_moderate(linear) ||
                (cubic != 0 && !is_moderate(cubic))) {
              return {};
            }
            const double factor = match[tanh].valid() ? 2 : 1;
            return SelfGated(match[x], {match[erf].valid() ? Gate::kErf : Gate::kSigmoid,
                                        factor * linear, factor * cubic});
          }};
}

// One log-probability of each example, as a negative log-likelihood loss takes it.
RewriteRule CrossEntropyRule() {
  const Pattern logits = Any();
  const Pattern scores = Op(ops::kLogSoftmax, {logits});
  const Pattern indices = Any();
  const Pattern taken = Op(ops::kTakeAlongAxis, {scores, indices});
  return {taken, [=](const Match& match) -> SDVariable {
            const SDVariable x = match[logits];
            const auto axis_of = [&](const Pattern& part) {
              return NormalizeAxis(match.NodeOf(part).Get<int64_t>("axis"), x.rank());
            };
            const int axis = axis_of(scores);
            const Dim& classes = x.dim(axis);
            if (axis_of(taken) != axis || !classes.is_constant() || classes == 0 ||
                match[indices].shape() != ReplaceAxes(x.shape(), axis, 1, {1})) {
              return {};
            }
            const SDVariable labels = Squeeze(AbsolutePositions(match[indices], classes), {axis});
            const SDVariable losses =
                SoftmaxCrossEntropy(x, labels, {.reduction = Reduction::kNone, .axis = axis});
            return ExpandDims(0 - losses, {axis});
          }};
}

}  // namespace

RewriteRules LayerRecognition() {
  return Joined({StatisticsRule(), GroupNormRule(), SelfGateRule(), CrossEntropyRule()},
                ParameterRules());
}

}  // namespace cotangent
