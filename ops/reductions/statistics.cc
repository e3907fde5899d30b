#include "cotangent/ops/reductions/statistics.h"

#include <limits>
#include <variant>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/functions.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

const OpDescriptor& kStandardDeviation = RegisterOp({
    .name = "standard_deviation",
    .summary = "The standard deviation along axes.",
    .attributes = ReduceAttributes({{"correction", AttributeType::kInt}}),
    .decompose = OverFloats([](const NodeView& op, const Variables& x) {
      const Dims& axes = ReducedAxes(op);
      const Dim divisor = MaxDim(ReducedCount(x[0], axes) - op.Get<int64_t>("correction"), 0);
      return AsResult(op, Norm(Centred(x[0], axes), axes)) /
             Sqrt(ScalarOf(op.ir(), divisor, x[0].dtype()));
    }),
});

const OpDescriptor& kStandardize = RegisterOp({
    .name = "standardize",
    .summary = "x less its mean, divided by its standard deviation, along axes.",
    .attributes = {{"axes", AttributeType::kDims}},
    .decompose = OverFloats([](const NodeView& op, const Variables& x) {
      const Dims& axes = ReducedAxes(op);
      return Normalize(Centred(x[0], axes), axes) *
             Sqrt(ScalarOf(op.ir(), ReducedCount(x[0], axes), x[0].dtype()));
    }),
});

const OpDescriptor& kMoments = RegisterOp({
    .name = "moments",
    .summary = "The mean and the population variance along axes.",
    .attributes = ReduceAttributes(),
    .decompose = [](const NodeView& op, const Variables& x) -> Variables {
      RequireFloats(x);
      const ReduceOptions options = ReduceOptionsOf(op);
      return {Mean(x[0], ReducedAxes(op), options),
              Variance(x[0], ReducedAxes(op), {.keep_dims = options.keep_dims, .correction = 0})};
    },
});

const OpDescriptor& kMomentsFromSums = RegisterOp({
    .name = "moments_from_sums",
    .summary = "The mean and the population variance, from a count, a sum and a sum of squares.",
    .operands = {3},
    .attributes = {{"shift", AttributeType::kFloat}},
    .decompose =
        [](const NodeView& op, const Variables& inputs) {
          return InWideFloat(Broadcasted(op, inputs, TypeClass::kFloat), [&](const Variables& in) {
            const SDVariable mean = in[1] / in[0];
            return Variables{mean + op.Get<double>("shift"), in[2] / in[0] - Square(mean)};
          });
        },
});

const OpDescriptor& kEntropy = RegisterOp({
    .name = "entropy",
    .summary = "-sum(x log(x)) along axes.",
    .attributes = ReduceAttributes({{"base", AttributeType::kFloat}}),
    .decompose = OverFloats([](const NodeView& op, const Variables& in) {
      const SDVariable& x = in[0];
      const SDVariable logarithm = Log(Select(Equal(x, 0), 1, x), op.Get<double>("base"));
      return Sum(-x * logarithm, ReducedAxes(op), ReduceOptionsOf(op));
    }),
});

// The least and the greatest finite element of a vector.
Variables FiniteRange(const SDVariable& x) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const SDVariable some = WithoutEmptyAxes(x, {0}, 0);
  return {Min(Select(IsFinite(some), some, kInfinity)),
          Max(Select(IsFinite(some), some, -kInfinity))};
}

Variables GivenRange(const Variables& in) {
  if (in.size() != 3) Fail(ErrorCode::kInvalidArgument, "it takes both bounds or neither.");
  for (const SDVariable& bound : {in[1], in[2]}) {
    RequireType(bound, TypeClass::kNumeric);
    RequireShape(bound, {}, "a bound");
  }
  const SDVariable low = Cast(in[1], DataType::kFloat64);
  const SDVariable high = Cast(in[2], DataType::kFloat64);
  return {Check(low, And(low < high, IsFinite(high - low)),
                "the bounds of a histogram must be finite, with the lower one first."),
          high};
}

const OpDescriptor& kHistogram = RegisterOp({
    .name = "histogram",
    .summary = "Counts the elements in equal bins, between given bounds or the array's own.",
    .operands = {1, 3},
    .attributes = {{"bins", AttributeType::kDim}},
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      const Dim& bins = op.Get<Dim>("bins");
      RequireType(in[0], TypeClass::kNumeric);
      RequireAtLeast({bins}, 1, "the number of bins");
      const SDVariable x = Reshape(Cast(in[0], DataType::kFloat64), {Product(in[0].shape())});
      const Variables range = in.size() == 1 ? FiniteRange(x) : GivenRange(in);
      // Multiplying first is exact for whole numbers, which so often lie on an edge.
      const SDVariable place = (x - range[0]) * bins / (range[1] - range[0]);
      const SDVariable bin = Cast(Clip(place, 0, bins - 1), DataType::kInt64);
      return {ScatterAdd(Cast(Not(IsNan(x)), DataType::kInt64), bin, bins)};
    },
    .differentiable = false,
});

// A number becomes float64, whatever the type of the elements.
SDVariable AsBound(Ir& ir, const Operand& bound) {
  const auto* variable = std::get_if<SDVariable>(&bound.value());
  return variable ? *variable : Full(ir, {DataType::kFloat64, {}}, 0) + bound;
}

MomentsResult AsMoments(const Variables& outputs) { return {outputs[0], outputs[1]}; }

}  // namespace

SDVariable StandardDeviation(const Input& x, const Axes& axes, VarianceOptions options) {
  return ApplyReduction(kStandardDeviation, {x}, axes, {options.keep_dims},
                        {{"correction", options.correction}})
      .front();
}

SDVariable Standardize(const Input& x, const Axes& axes) {
  return Apply(kStandardize, {x}, {{"axes", axes.For(x.rank())}});
}

MomentsResult Moments(const Input& x, const Axes& axes, ReduceOptions options) {
  return AsMoments(ApplyReduction(kMoments, {x}, axes, options));
}

MomentsResult MomentsFromSums(const Input& count, const Input& sum, const Input& sum_of_squares,
                              double shift) {
  const std::vector<Input> inputs = {count, sum, sum_of_squares};
  return AsMoments(ApplyAll(kMomentsFromSums, inputs, {{"shift", shift}}));
}

SDVariable Entropy(const Input& x, const Axes& axes, EntropyOptions options) {
  return ApplyReduction(kEntropy, {x}, axes, {options.keep_dims}, {{"base", options.base}}).front();
}

SDVariable Histogram(const Input& x, const Dim& bins, const Operand& low, const Operand& high) {
  const Ir::Transaction transaction(x.ir());
  const Ir::ScopedOrigin origin(x.ir(), x.location());
  return Apply(kHistogram, {x, AsBound(x.ir(), low), AsBound(x.ir(), high)}, {{"bins", bins}});
}

SDVariable Histogram(const Input& x, const Dim& bins) {
  return Apply(kHistogram, {x}, {{"bins", bins}});
}

}  // namespace cotangent
