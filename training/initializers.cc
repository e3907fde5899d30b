#include "cotangent/training/initializers.h"

#include <algorithm>
#include <cmath>

#include "cotangent/core/message.h"
#include "cotangent/executors/eager/eager.h"
#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/linalg/factorizations.h"
#include "cotangent/training/step/fields.h"

namespace cotangent {
namespace {

void RequireFloat(DataType dtype) {
  if (!IsFloat(dtype))
    Fail(ErrorCode::kTypeMismatch, "random weights are floats, not ", dtype, ".");
}

void RequireMatrixOrMore(const Shape& shape, std::string_view remedy) {
  if (shape.size() < 2) {
    Fail(ErrorCode::kShapeMismatch, "weights of the shape ", Bracketed(shape),
         " have no inputs and outputs. ", remedy);
  }
}

}  // namespace

Fans FansOf(const Shape& shape) {
  RequireMatrixOrMore(shape, "Give the fans of their layer.");
  if (shape.size() == 2) return {shape[0], shape[1]};
  const int64_t window = ElementCount({shape.begin() + 2, shape.end()});
  return {ElementCount({shape[1], window}), ElementCount({shape[0], window})};
}

NDArray RandomWeights(const Shape& shape, const VarianceScaling& scheme, uint64_t seed,
                      const RandomWeightsOptions& options) {
  using enum VarianceScaling::Fan;
  RequireFloat(options.dtype);
  if (ElementCount(shape) == 0) return NDArray::Empty(shape, options.dtype);
  const auto [in, out] = options.fans ? *options.fans : FansOf(shape);
  const double fan = scheme.fan == kIn ? in : scheme.fan == kOut ? out : (in + out) / 2.0;
  CheckSetting("fans", fan, kPositive);
  CheckSetting("scale", scheme.scale, kPositive);
  const double deviation = std::sqrt(scheme.scale / fan);
  const double limit = std::sqrt(3 * scheme.scale / fan);
  return scheme.uniform ? NDArray::RandomUniform(shape, seed, {-limit, limit}, options.dtype)
                        : NDArray::RandomNormal(shape, seed, {0, deviation}, options.dtype);
}

NDArray OrthogonalWeights(const Shape& shape, uint64_t seed, DataType dtype) {
  RequireFloat(dtype);
  RequireMatrixOrMore(shape, "Give them two axes or more.");
  const int64_t rows = shape[0];
  const int64_t columns = ElementCount({shape.begin() + 1, shape.end()});
  const NDArray tall = NDArray::RandomNormal({std::max(rows, columns), std::min(rows, columns)},
                                             seed, {0, 1}, DataType::kFloat64);
  // With the signs of R's diagonal, every orthogonal matrix is equally likely.
  const auto basis = [](const SDVariable& x) {
    const auto [q, r] = Qr(x);
    return Select(DiagPart(r) < 0, -q, q);
  };
  const NDArray q = Eager(basis, tall);
  return (rows < columns ? q.Transpose() : q).Cast(dtype).Dup().Reshape(shape);
}

NDArray IdentityWeights(const Shape& shape, DataType dtype) {
  if (shape.size() != 2) {
    Fail(ErrorCode::kShapeMismatch, "an identity is a matrix, not of the shape ", Bracketed(shape),
         ".");
  }
  NDArray weights = NDArray::Zeros(shape, dtype);
  for (int64_t i = 0; i < std::ranges::min(shape); ++i) weights.Set({i, i}, 1);
  return weights;
}

}  // namespace cotangent
