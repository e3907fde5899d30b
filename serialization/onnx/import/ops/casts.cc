// Casts, and the rounding to ONNX's storage types, which is built from ordinary ops.

#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/quantization/codes.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/serialization/onnx/import/quantized.h"

namespace cotangent::onnx {
namespace {

using enum StorageType::Kind;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

bool Saturates(const Op& op, const StorageType& type) {
  return type.kind == kFinite || op.Get<int64_t>("saturate", 1) != 0;
}

// 2^floor(log2 |x|), with the exponent held from `least` to `most`. It may be off by a factor of 2
// where |x| is within a rounding error of a power of two. A table keeps the powers exact.
SDVariable LeadingPower(const SDVariable& x, int least, int most) {
  std::vector<double> powers;
  for (int exponent = least; exponent <= most; ++exponent)
    powers.push_back(std::ldexp(1.0, exponent));
  const SDVariable table =
      Literal(x.ir(), NDArray::From({std::ssize(powers)}, powers).Cast(x.dtype()));
  const SDVariable position = (Log(Abs(x)) * std::numbers::log2e) - least;
  return Gather(table, Cast(Clip(position, 0, most - least), DataType::kInt64));
}

// Ties go to even. Next to a power of two, the spacing of either side rounds to that power.
SDVariable NearestFloat(const Op& op, const SDVariable& x, const StorageType& type) {
  const double largest = type.Largest();
  const SDVariable spacing = LeadingPower(x, 1 - type.exponent_bias, std::ilogb(largest)) *
                             std::ldexp(1.0, -type.mantissa_bits);
  const SDVariable y = Round(x / spacing) * spacing;
  if (type.kind == kFinite) return Select(Equal(y, y), Clip(y, -largest, largest), 0);
  if (Saturates(op, type)) return Clip(y, -largest, largest);
  const double beyond = type.kind == kIeee ? std::numeric_limits<double>::infinity() : kNan;
  return Select(Abs(y) > largest, y * beyond, y);
}

// In float64, since the least of these powers is subnormal in float32.
SDVariable NearbyPowerOfTwo(const Op& op, const SDVariable& given, const StorageType& type) {
  const SDVariable size = Abs(As(given, DataType::kFloat64));
  const SDVariable x = Clip(size, type.ValueOf(0), type.Largest());
  // The nearest power is the same on both sides of a power, where the logarithm is in doubt.
  const SDVariable near =
      LeadingPower(x * std::numbers::sqrt2, -type.exponent_bias, type.exponent_bias);
  const SDVariable below = Select(x < near, near / 2, near);
  enum class Mode : uint8_t { kUp, kDown, kNearest };
  const auto mode = op.Choice<Mode>(
      "round_mode", {{"up", Mode::kUp}, {"down", Mode::kDown}, {"nearest", Mode::kNearest}});
  SDVariable y = below;
  if (mode != Mode::kDown)
    y = Select(mode == Mode::kUp ? x > below : x >= below * 1.5, below * 2, below);
  return Select(Equal(x, Saturates(op, type) ? x : size), y, kNan);
}

// An integer keeps its lowest bits, as in any cast between integers.
SDVariable LowestBits(const SDVariable& x, const StorageType& type) {
  const auto [least, most] = CodeRange(type.held_as, type.bits);
  const int64_t count = most - least + 1;
  return Cast(Mod(Mod(As(x, DataType::kInt64), count) - least, count) + least, type.held_as);
}

}  // namespace

SDVariable RoundedTo(const Op& op, const SDVariable& x, const StorageType& type) {
  if (type.kind == kInteger) return LowestBits(x, type);
  const SDVariable real = x.dtype() == DataType::kFloat64 ? x : As(x, type.held_as);
  const auto round = type.kind == kPowerOfTwo ? NearbyPowerOfTwo : NearestFloat;
  const SDVariable smooth =
      Saturates(op, type) ? Clip(real, -type.Largest(), type.Largest()) : real;
  return StraightThrough(As(round(op, StopGradient(real), type), type.held_as),
                         As(smooth, type.held_as));
}

SDVariable Converted(const Op& op) {
  const DataType to = HeldTypeFrom(op.Int("to"));
  const SDVariable x = IsFloat(to) ? DifferentiableCodes(op[0]) : op[0];
  if (const StorageType* type = FindStorageType(op.Int("to"))) return RoundedTo(op, x, *type);
  // The floats of a product's sums are float32, which rounds the larger ones.
  const bool is_rounded = to == DataType::kFloat64 && !x.Is(op[0]);
  return is_rounded ? StraightThrough(Cast(op[0], to), As(x, to)) : As(x, to);
}

}  // namespace cotangent::onnx
