#include "cotangent/ops/reductions/distances.h"

#include <string>
#include <utility>

#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

using V = const SDVariable&;

// `measure` gets floats of one shape, and reduces `axes`.
const OpDescriptor& DistanceOp(std::string name, std::string summary,
                               SDVariable (*measure)(V a, V b, const Dims& axes)) {
  return RegisterOp({
      .name = std::move(name),
      .summary = std::move(summary),
      .operands = {2},
      .attributes = ReduceAttributes(),
      .decompose = OverFloats([measure](const NodeView& op, const Variables& in) {
        const Variables pair = Broadcasted(op, in, TypeClass::kFloat);
        return AsResult(op, measure(pair[0], pair[1], ReducedAxes(op)));
      }),
  });
}

const OpDescriptor& kEuclideanDistance =
    DistanceOp("euclidean_distance", "sqrt(sum((a - b)^2)) along axes.",
               [](V a, V b, const Dims& axes) { return Norm(a - b, axes); });

const OpDescriptor& kManhattanDistance =
    DistanceOp("manhattan_distance", "sum |a - b| along axes.",
               [](V a, V b, const Dims& axes) { return Norm(a - b, axes, {.p = 1}); });

// max - min is |a - b|, which does not cancel as 1 less a quotient would.
const OpDescriptor& kJaccardDistance =
    DistanceOp("jaccard_distance", "1 - sum(min(a, b)) / sum(max(a, b)) along axes.",
               [](V a, V b, const Dims& axes) {
                 const SDVariable apart = Sum(Abs(a - b), axes);
                 return Select(Equal(apart, 0), 0, apart / Sum(Maximum(a, b), axes));
               });

// For unit vectors, u . v = 1 - |u - v|^2 / 2 = |u + v|^2 / 2 - 1. Near 1 and -1 these forms are
// exact for parallel vectors, and cannot round to a number outside the domain of `Acos`.
SDVariable CosineOfAngle(V a, V b, const Dims& axes) {
  const SDVariable u = Normalize(a, axes);
  const SDVariable v = Normalize(b, axes);
  const SDVariable dot = Sum(u * v, axes, kKeepDims);
  const SDVariable side = Select(dot < 0, -1, OnesLike(dot));
  const SDVariable near = side * (1 - SquaredNorm(u - side * v, axes, kKeepDims) / 2);
  return Select(side * dot > 0.5, near, dot);
}

const OpDescriptor& kCosineSimilarity =
    DistanceOp("cosine_similarity", "sum(a b) / (|a| |b|) along axes.", CosineOfAngle);

const OpDescriptor& kCosineDistance =
    DistanceOp("cosine_distance", "1 - sum(a b) / (|a| |b|) along axes.",
               [](V a, V b, const Dims& axes) { return 1 - CosineSimilarity(a, b, axes); });

const OpDescriptor& kHammingDistance = RegisterOp({
    .name = "hamming_distance",
    .summary = "The number of elements that differ, along axes.",
    .operands = {2},
    .attributes = ReduceAttributes(),
    .decompose = [](const NodeView& op, const Variables& in) -> Variables {
      return {CountNonZero(NotEqual(in[0], in[1]), ReducedAxes(op), ReduceOptionsOf(op))};
    },
    .differentiable = false,
});

}  // namespace

SDVariable EuclideanDistance(const Input& a, const Input& b, const Axes& axes,
                             ReduceOptions options) {
  return ApplyReduction(kEuclideanDistance, {a, b}, axes, options).front();
}

SDVariable ManhattanDistance(const Input& a, const Input& b, const Axes& axes,
                             ReduceOptions options) {
  return ApplyReduction(kManhattanDistance, {a, b}, axes, options).front();
}

SDVariable HammingDistance(const Input& a, const Input& b, const Axes& axes,
                           ReduceOptions options) {
  return ApplyReduction(kHammingDistance, {a, b}, axes, options).front();
}

SDVariable JaccardDistance(const Input& a, const Input& b, const Axes& axes,
                           ReduceOptions options) {
  return ApplyReduction(kJaccardDistance, {a, b}, axes, options).front();
}

SDVariable CosineSimilarity(const Input& a, const Input& b, const Axes& axes,
                            ReduceOptions options) {
  return ApplyReduction(kCosineSimilarity, {a, b}, axes, options).front();
}

SDVariable CosineDistance(const Input& a, const Input& b, const Axes& axes, ReduceOptions options) {
  return ApplyReduction(kCosineDistance, {a, b}, axes, options).front();
}

}  // namespace cotangent
