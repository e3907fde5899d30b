// Measuring the slope of a function along one coordinate, and judging a claimed one. Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_FINITE_DIFFERENCES_H_
#define COTANGENT_VALIDATION_CHECKS_FINITE_DIFFERENCES_H_

#include <cmath>
#include <cstdint>
#include <functional>

#include "cotangent/validation/op_validation.h"

namespace cotangent {

struct Slopes {
  double left;
  double right;
  double noise;  // How much of either may be rounding error.

  double central() const { return (left + right) / 2; }
  double gap() const { return std::abs(right - left); }
};

struct Judgement {
  enum class Verdict : uint8_t { kAgrees, kDisagrees, kKink, kNotFinite, kTooNoisy };

  Verdict verdict;
  Slopes slopes;
};

// f(moved) - f(x), where the coordinate has moved from x to `moved`.
using Change = std::function<double(double moved)>;

struct Scales {
  double function;  // The magnitude of f, which sets its rounding error.
  double gradient;  // That of the whole gradient which the claim is part of.
  double epsilon;   // Of the type that f is computed in.
};

// Whether f has the slope `claimed` at x. One step size settles most cases. Where it does not,
// smaller ones tell a wrong claim from curvature and from kinks nearby, whose effects fade.
Judgement JudgeSlope(double claimed, double x, const Change& change, Scales scales,
                     const FiniteDifferenceOptions& options);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_FINITE_DIFFERENCES_H_
