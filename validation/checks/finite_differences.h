// Measuring the slope of a function along one coordinate, and judging a claimed one. Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_FINITE_DIFFERENCES_H_
#define COTANGENT_VALIDATION_CHECKS_FINITE_DIFFERENCES_H_

#include <cstdint>

#include "cotangent/validation/checks/step_ladder.h"
#include "cotangent/validation/op_validation.h"

namespace cotangent {

struct Slopes {
  double left;
  double right;
  double uncertainty;

  double central() const { return (left + right) / 2; }
};

struct Judgement {
  enum class Verdict : uint8_t {
    kAgrees,
    kDisagrees,
    kKink,       // Or a jump.
    kNotFinite,  // The least step leaves the domain.
    // Both are consistent with the claim, but no evidence for it. In the first, the slope is too
    // small to show; in the second, rounding would hide even a large one.
    kUnresolved,
    kTooNoisy,
  };

  Verdict verdict;
  Slopes slopes;
};

struct Scales {
  double function;  // The magnitude of f, which sets the least rounding error that it can have.
  double gradient;  // That of the whole gradient which the claim is part of.
  // A smaller slope is held to the tolerance of one of this size, since it may be what is left of
  // far larger terms.
  double least_slope;
  double unit;  // The size of x, or 1 if that is more.
  double
      farthest;    // The greatest step that may be tried, if that is more than a share of the unit.
  double epsilon;  // Of the type that f is computed in.
};

// Whether f has the slope `claimed` at x. A slope is a limit, so the verdict comes from the least
// steps at which differences stand out from the noise. Two evaluations settle most cases.
Judgement JudgeSlope(double claimed, double x, const Change& change, const Scales& scales,
                     const FiniteDifferenceOptions& options);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_FINITE_DIFFERENCES_H_
