#include "cotangent/solvers/arguments.h"

#include <cmath>

#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/ir.h"
#include "cotangent/ops/arrays/reshaping.h"

namespace cotangent {

using enum ErrorCode;

ArgumentChecker::ArgumentChecker(std::string_view solver, std::source_location location)
    : prefix_(Text(LocationPrefix(location), solver, ": ")) {}

void ArgumentChecker::RequireWideFloat(const SDVariable& x, std::string_view role) const {
  if (!x.valid()) Fail(kInvalidArgument, prefix_, role, " is an empty SDVariable.");
  if (x.dtype() != DataType::kFloat32 && x.dtype() != DataType::kFloat64) {
    Fail(kTypeMismatch, prefix_, role, " must be float32 or float64, but ", x, ". Cast it.");
  }
}

SDVariable ArgumentChecker::WithType(const SDVariable& x, const TensorType& type,
                                     std::string_view role) const {
  if (!x.valid()) Fail(kInvalidArgument, prefix_, role, " is an empty SDVariable.");
  if (x.dtype() != type.dtype || !MayBeEqual(x.shape(), type.shape)) {
    Fail(x.dtype() != type.dtype ? kTypeMismatch : kShapeMismatch, prefix_, role, " must be ", type,
         ", but is ", x.type(), ".");
  }
  return x.shape() == type.shape ? x : EnsureShape(x, type.shape);
}

void ArgumentChecker::RequireCount(int64_t value, std::string_view option) const {
  if (value < 1) Fail(kInvalidArgument, prefix_, option, " must be at least 1, not ", value, ".");
}

double ArgumentChecker::Positive(std::optional<double> value, double fallback,
                                 std::string_view option) const {
  if (value && !(*value > 0 && std::isfinite(*value))) {
    Fail(kInvalidArgument, prefix_, option, " must be positive and finite, not ", *value, ".");
  }
  return value.value_or(fallback);
}

double ArgumentChecker::NonNegative(std::optional<double> value, double fallback,
                                    std::string_view option) const {
  if (value && !(*value >= 0 && std::isfinite(*value))) {
    Fail(kInvalidArgument, prefix_, option, " must be finite and 0 or more, not ", *value, ".");
  }
  return value.value_or(fallback);
}

}  // namespace cotangent
