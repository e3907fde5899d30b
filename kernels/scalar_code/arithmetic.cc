#include "cotangent/kernels/scalar_code/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>

#include "cotangent/core/storage/convert.h"

namespace cotangent {
namespace {

using enum ScalarOp;

static_assert(std::endian::native == std::endian::little,
              "A narrow value is read from the first bytes of its `ScalarBits`.");

ScalarBits Wrapped(ScalarBits bits, DataType dtype) {
  const int64_t unused = 64 - 8 * SizeOf(dtype);
  const bool is_signed = IsInteger(dtype) && !IsUnsigned(dtype);
  return is_signed ? static_cast<int64_t>(bits << unused) >> unused : bits << unused >> unused;
}

double Sigmoid(double x) {
  const double small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

bool RoundedUp(double remainder, double b) { return remainder != 0 && (remainder < 0) != (b < 0); }

double FloorQuotient(double a, double b) {
  if (b == 0 || !std::isfinite(a)) return std::floor(a / b);
  const double remainder = std::fmod(a, b);
  return std::round((a - remainder) / b) - RoundedUp(remainder, b);
}

double Modulo(double a, double b) {
  const double remainder = std::fmod(a, b);
  return remainder + (RoundedUp(remainder, b) ? b : 0);
}

template <typename T>
std::optional<bool> Compare(ScalarOp op, T a, T b) {
  switch (op) {
    case kEqual:
      return a == b;
    case kNotEqual:
      return a != b;
    case kLess:
      return a < b;
    case kLessEqual:
      return a <= b;
    default:
      return std::nullopt;
  }
}

// Rounding these results to float32 gives what float32 arithmetic gives.
double OfFloats(ScalarOp op, double a, double b) {
  switch (op) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kChainMul:
      return a == 0 ? 0 : a * b;
    case kCotangentMul:
      return a == 0 || b == 0 ? 0 : a * b;
    case kDiv:
      return a / b;
    case kMaximum:
      return a > b || std::isnan(a) ? a : b;
    case kMinimum:
      return a < b || std::isnan(a) ? a : b;
    case kNeg:
      return -a;
    case kAbs:
      return std::abs(a);
    case kSqrt:
      return std::sqrt(a);
    case kFloor:
      return std::floor(a);
    case kCeil:
      return std::ceil(a);
    case kRound:
      return std::nearbyint(a);
    default:
      return LibraryFunctionOf(op)(a, b);
  }
}

// Division by zero gives 0, and the one quotient that overflows wraps.
ScalarBits DivideIntegers(ScalarOp op, ScalarBits a, ScalarBits b, bool is_signed) {
  if (b == 0) return 0;
  if (!is_signed) return op == kMod ? a % b : a / b;
  const auto divisor = static_cast<int64_t>(b);
  const ScalarBits quotient = divisor == -1 ? 0 - a : static_cast<int64_t>(a) / divisor;
  const ScalarBits remainder = a - quotient * b;
  const bool rounded_up = remainder != 0 && (static_cast<int64_t>(remainder) < 0) != (divisor < 0);
  if (op == kMod) return rounded_up ? remainder + b : remainder;
  return op == kFloorDiv && rounded_up ? quotient - 1 : quotient;
}

ScalarBits OfIntegers(ScalarOp op, DataType dtype, ScalarBits a, ScalarBits b) {
  const bool is_signed = IsInteger(dtype) && !IsUnsigned(dtype);
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  if (const auto holds = is_signed ? Compare(op, signed_a, signed_b) : Compare(op, a, b))
    return *holds;
  const bool is_less = is_signed ? signed_a < signed_b : a < b;
  switch (op) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
    case kChainMul:
    case kCotangentMul:
      return a * b;
    case kMaximum:
      return is_less ? b : a;
    case kMinimum:
      return is_less ? a : b;
    case kNeg:
      return 0 - a;
    case kAbs:
      return is_signed && signed_a < 0 ? 0 - a : a;
    case kAnd:
      return a != 0 && b != 0;
    case kOr:
      return a != 0 || b != 0;
    case kNot:
      return a == 0;
    case kBitwiseAnd:
      return a & b;
    case kBitwiseOr:
      return a | b;
    case kBitwiseXor:
      return a ^ b;
    case kShiftLeft:
      return b < 64 ? a << b : 0;
    case kShiftRight:
      if (is_signed) return signed_a >> std::min<ScalarBits>(b, 63);
      return b < 64 ? a >> b : 0;
    case kBitCount:
      return std::popcount(a << (64 - 8 * SizeOf(dtype)));
    default:
      return DivideIntegers(op, a, b, is_signed);
  }
}

}  // namespace

ScalarBits LoadScalar(const void* from, DataType dtype) {
  ScalarBits bits = 0;
  std::memcpy(&bits, from, SizeOf(dtype));
  return Wrapped(bits, dtype);
}

void StoreScalar(void* to, DataType dtype, ScalarBits value) {
  std::memcpy(to, &value, SizeOf(dtype));
}

ScalarBits BitsOf(double number, DataType dtype) {
  if (dtype == DataType::kFloat64) return std::bit_cast<ScalarBits>(number);
  if (dtype == DataType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(number));
  return Evaluate(kCast, DataType::kFloat64, dtype, std::bit_cast<ScalarBits>(number), 0);
}

double FloatOf(ScalarBits bits, DataType dtype) {
  if (dtype == DataType::kFloat64) return std::bit_cast<double>(bits);
  return std::bit_cast<float>(static_cast<uint32_t>(bits));
}

ScalarBits Evaluate(ScalarOp op, DataType from, DataType to, ScalarBits a, ScalarBits b) noexcept {
  if (op == kCast) {
    ScalarBits result = 0;
    Convert(&a, from, &result, to, 1);
    return Wrapped(result, to);
  }
  if (from != DataType::kFloat64 && from != DataType::kFloat32)
    return Wrapped(OfIntegers(op, from, a, b), from);
  const double x = FloatOf(a, from);
  const double y = FloatOf(b, from);
  if (const std::optional<bool> holds = Compare(op, x, y)) return *holds;
  return BitsOf(OfFloats(op, x, y), from);
}

LibraryFunction LibraryFunctionOf(ScalarOp op) {
  switch (op) {
    case kFloorDiv:
      return FloorQuotient;
    case kMod:
      return Modulo;
    case kPow:
      return [](double a, double b) { return std::pow(a, b); };
    case kAtan2:
      return [](double a, double b) { return std::atan2(a, b); };
    case kExp:
      return [](double x, double) { return std::exp(x); };
    case kExpm1:
      return [](double x, double) { return std::expm1(x); };
    case kLog:
      return [](double x, double) { return std::log(x); };
    case kLog1p:
      return [](double x, double) { return std::log1p(x); };
    case kSigmoid:
      return [](double x, double) { return Sigmoid(x); };
    case kErf:
      return [](double x, double) { return std::erf(x); };
    case kErfc:
      return [](double x, double) { return std::erfc(x); };
    case kSin:
      return [](double x, double) { return std::sin(x); };
    case kCos:
      return [](double x, double) { return std::cos(x); };
    case kAsin:
      return [](double x, double) { return std::asin(x); };
    case kAcos:
      return [](double x, double) { return std::acos(x); };
    case kSinh:
      return [](double x, double) { return std::sinh(x); };
    case kCosh:
      return [](double x, double) { return std::cosh(x); };
    case kTanh:
      return [](double x, double) { return std::tanh(x); };
    case kAsinh:
      return [](double x, double) { return std::asinh(x); };
    case kAcosh:
      return [](double x, double) { return std::acosh(x); };
    default:
      return nullptr;
  }
}

}  // namespace cotangent
