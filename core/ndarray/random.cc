#include <cmath>
#include <numbers>

#include "cotangent/core/integer_overflow.h"
#include "cotangent/core/message.h"
#include "cotangent/core/ndarray.h"
#include "cotangent/core/parallel.h"
#include "cotangent/core/philox.h"
#include "cotangent/core/storage/convert.h"

namespace cotangent {
namespace {

// An array whose element i is `draw(UniformPair(seed, i))`.
template <typename Draw>
NDArray Sample(Shape shape, DataType dtype, uint64_t seed, const Draw& draw) {
  constexpr int64_t kCostOfDraw = 32;
  const NDArray samples = NDArray::Empty(std::move(shape), DataType::kFloat64);
  auto* out = samples.data<double>();
  ParallelFor(samples.size(), kCostOfDraw, [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) out[i] = draw(UniformPair(seed, i));
  });
  return samples.Cast(dtype);
}

double RoundedTo(DataType dtype, double value) {
  uint64_t storage = 0;
  Convert(&value, DataType::kFloat64, &storage, dtype, 1);
  Convert(&storage, dtype, &value, DataType::kFloat64, 1);
  return value;
}

}  // namespace

NDArray NDArray::RandomNormal(Shape shape, uint64_t seed, Normal distribution, DataType dtype) {
  if (!IsFloat(dtype)) {
    Fail(ErrorCode::kTypeMismatch, "RandomNormal needs a float type, not ", dtype, ".");
  }
  if (!(distribution.stddev >= 0)) {
    Fail(ErrorCode::kInvalidArgument, "RandomNormal needs a standard deviation of 0 or more, not ",
         distribution.stddev, ".");
  }
  return Sample(std::move(shape), dtype, seed, [&](std::array<double, 2> u) {
    const double radius = std::sqrt(-2 * std::log1p(-u[0]));  // Box and Muller's transform.
    return distribution.mean + distribution.stddev * radius * std::cos(2 * std::numbers::pi * u[1]);
  });
}

NDArray NDArray::RandomUniform(Shape shape, uint64_t seed, Uniform range, DataType dtype) {
  const bool whole = !IsFloat(dtype);
  const double low = whole ? std::ceil(range.low) : range.low;
  const double high = whole ? std::ceil(range.high) : range.high;
  if (!(low < high) || !std::isfinite(high - low)) {
    Fail(ErrorCode::kInvalidArgument,
         "RandomUniform needs a finite range that holds a value, not [", range.low, ", ",
         range.high, ").");
  }
  for (const double end : {low, high - 1}) RequireFits(end, dtype, "an end of the range");
  return Sample(std::move(shape), dtype, seed, [&](std::array<double, 2> u) {
    const double value = low + (high - low) * u[0];
    if (whole) return std::floor(value);
    return RoundedTo(dtype, value) < high ? value : low;  // Rounding must not reach the open end.
  });
}

}  // namespace cotangent
