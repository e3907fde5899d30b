#include "cotangent/core/integer_overflow.h"

#include <cmath>
#include <iomanip>
#include <utility>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

constinit thread_local bool wraps = false;

}  // namespace

ScopedIntegerWrapping::ScopedIntegerWrapping() : previous_(std::exchange(wraps, true)) {}

ScopedIntegerWrapping::~ScopedIntegerWrapping() { wraps = previous_; }

bool RefusesOverflow(DataType dtype) { return IsInteger(dtype) && !wraps; }

std::string OverflowMessage(std::string_view what, DataType dtype) {
  return Text(what, " does not fit ", dtype, ".\nWiden the type to ",
              SizeOf(dtype) < 8 ? DataType::kInt64 : DataType::kFloat64, ".");
}

void RequireFits(double number, DataType dtype, std::string_view what) {
  if (!RefusesOverflow(dtype) || !std::isfinite(number)) return;
  const double end = std::ldexp(1, static_cast<int>(8 * SizeOf(dtype)) - !IsUnsigned(dtype));
  const double whole = std::trunc(number);
  // In double, the greatest number of a 64-bit type rounds up, so `end - 1` is `end` there.
  if (whole >= (IsUnsigned(dtype) ? 0 : -end) && whole <= end - 1) return;
  Fail(ErrorCode::kOutOfRange,
       OverflowMessage(Text(what, ", ", std::setprecision(17), number, ","), dtype));
}

}  // namespace cotangent
