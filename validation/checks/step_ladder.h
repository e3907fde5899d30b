// Finite differences of a function of one coordinate, at steps that rise by a constant ratio, and
// measurements of that function's rounding noise. Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_STEP_LADDER_H_
#define COTANGENT_VALIDATION_CHECKS_STEP_LADDER_H_

#include <cmath>
#include <functional>
#include <map>

namespace cotangent {

// f(moved) - f(x), where the coordinate has moved from x to `moved`. NaN outside the domain.
using Change = std::function<double(double moved)>;

// The differences at one step size.
struct Rung {
  double step;
  double rise;  // f(x + step) - f(x).
  double fall;  // f(x - step) - f(x).

  double central() const { return (rise - fall) / (2 * step); }
  // The slope on the right less that on the left.
  double gap() const { return (rise + fall) / step; }
  double signal() const { return std::fmax(std::abs(rise), std::abs(fall)); }
  bool is_finite() const { return std::isfinite(gap()) && std::isfinite(central()); }
};

// What three rungs in a row give when they are extrapolated to a step of zero.
struct Estimate {
  int rung;  // The lowest.
  double slope;
  double gap;  // It vanishes unless there is a kink.
  // How far the extrapolations from the lower and the upper pair differ. NaN outside the domain.
  double spread;
};

// Each rung is evaluated when it is first needed, and once.
class StepLadder {
 public:
  // Not a power of two, so that rungs round differently and do not share a period of the function.
  static constexpr double kRatio = 3.0901699;

  StepLadder(double x, double step_of_rung_0, const Change& change)
      : x_(x), first_step_(step_of_rung_0), change_(change) {}

  // The highest rung whose step is no greater.
  int RungAt(double step) const;
  const Rung& operator[](int rung);
  Estimate Extrapolate(int rung);

  // The root mean square of the function's departure from a cubic, on the side of x where that is
  // greater. Within the steps over which an estimate has converged, that is rounding noise.
  double NoiseAt(int rung) const;
  // The size of a discontinuity between x and x + `distance`, or 0. It is sought by bisection,
  // where the function departs most from a line of that slope.
  double JumpWithin(double distance, double slope) const;

 private:
  double StepOf(int rung) const;
  double NoiseOnSide(double step) const;

  double x_;
  double first_step_;
  const Change& change_;
  std::map<int, Rung> rungs_;
};

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_STEP_LADDER_H_
