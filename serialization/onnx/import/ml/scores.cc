#include "cotangent/serialization/onnx/import/ml/scores.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/nn/activations.h"
#include "cotangent/serialization/onnx/import/ml/attributes.h"

namespace cotangent::onnx {
namespace {

// The normal quantile sqrt(2) erfinv(u) for u = 2 p - 1, by Winitzki's approximation, as in ONNX
// Runtime: erfinv(u)^2 = sqrt(v^2 - l / a) - v, with l = log(1 - u^2) and v = 2 / (pi a) + l / 2.
SDVariable Probit(const SDVariable& p) {
  constexpr double kA = 0.147;
  const SDVariable u = (2 * p) - 1;
  const SDVariable l = Log1p(-Square(u));
  const SDVariable v = (l / 2) + (2 / (std::numbers::pi * kA));
  const SDVariable root = Sqrt(Square(v) - (l / kA));
  // The difference cancels for a small u, and the quotient does not.
  const SDVariable squared = Select(v > 0, -l / kA / (root + v), root - v);
  return Select(Equal(u, 0), u * std::sqrt(std::numbers::pi / 2), Sign(u) * Sqrt(2 * squared));
}

}  // namespace

PostTransform PostTransformOf(const Op& op) {
  return op.Choice<PostTransform>("post_transform", {{"NONE", PostTransform::kNone},
                                                     {"LOGISTIC", PostTransform::kLogistic},
                                                     {"SOFTMAX", PostTransform::kSoftmax},
                                                     {"SOFTMAX_ZERO", PostTransform::kSoftmaxZero},
                                                     {"PROBIT", PostTransform::kProbit}});
}

SDVariable Transformed(const SDVariable& scores, PostTransform transform) {
  if (transform == PostTransform::kProbit) return Probit(scores);
  if (transform == PostTransform::kNone || scores.dim(1) == 1) return scores;
  if (transform == PostTransform::kLogistic) return Sigmoid(scores);
  if (transform == PostTransform::kSoftmax) return Softmax(scores);
  // Scores of zero stay zero, and the others share the whole probability.
  constexpr double kAsGoodAsZero = 1e-7;
  return Softmax(
      Select(Abs(scores) <= kAsGoodAsZero, -std::numeric_limits<double>::infinity(), scores));
}

SDVariable BothClasses(const SDVariable& score, PostTransform transform) {
  if (transform == PostTransform::kLogistic) return Sigmoid(Concat({-score, score}, 1));
  const SDVariable both = Concat({1 - score, score}, 1);
  return transform == PostTransform::kProbit ? Probit(both) : both;
}

NDArray ClassLabels(const Op& op) {
  return ArrayOf(op, {"classlabels_ints", "classlabels_strings"});
}

}  // namespace cotangent::onnx
