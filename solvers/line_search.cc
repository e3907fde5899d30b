// The search keeps an interval of step lengths. At its low end the objective has fallen enough and
// is still falling. At its high end, which starts at infinity, it is too high or is rising. Such an
// interval holds a point that meets the conditions (Nocedal and Wright, "Numerical Optimization",
// 3.5). Values that differ by rounding count as equal, and the slopes then decide, so the gradient
// can fall far below the square root of the precision.

#include "cotangent/solvers/line_search.h"

#include <limits>

#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/solvers/iteration.h"

namespace cotangent {
namespace {

constexpr double kSufficientDecrease = 1e-4;
constexpr double kCurvature = 0.9;
constexpr double kGrowth = 4;
constexpr int64_t kMaxEvaluations = 40;

// The objective along the line.
struct Sample {
  SDVariable length, value, slope;
};

Sample Choose(const SDVariable& condition, const Sample& a, const Sample& b) {
  return {Select(condition, a.length, b.length), Select(condition, a.value, b.value),
          Select(condition, a.slope, b.slope)};
}

struct LineState {
  Sample low, high;
  SDVariable low_gradient, next_length, succeeded, is_at_bottom, evaluations;

  auto Fields() {
    return std::tie(low.length, low.value, low.slope, high.length, high.value, high.slope,
                    low_gradient, next_length, succeeded, is_at_bottom, evaluations);
  }
};

// The minimum of the cubic through both ends, kept away from them. Where the values are the same to
// rounding, it is the zero of the line through the slopes.
SDVariable NextLength(const Sample& low, const Sample& high) {
  const SDVariable width = high.length - low.length;
  const SDVariable rise = high.value - low.value;
  // In units of the first slope, so that the squares do not overflow.
  const SDVariable last_slope = high.slope / -low.slope;
  const SDVariable d1 = last_slope - 1 - 3 * (rise / width) / -low.slope;
  const SDVariable d2 = Sqrt(Square(d1) + last_slope);
  const SDVariable cubic = 1 - (last_slope + d2 - d1) / (last_slope + 1 + 2 * d2);
  const SDVariable share = Select(Abs(rise) <= RoundingOf(low.value), 1 / (1 + last_slope), cubic);
  const SDVariable safe_share = Select(IsFinite(share), Clip(share, 0.05, 0.9), 0.25);
  return Select(IsFinite(width), low.length + safe_share * width, kGrowth * low.length);
}

}  // namespace

SDVariable RoundingOf(const SDVariable& value) {
  return 32 * EpsilonOf(value.dtype()) * Abs(value);
}

LineSearchResult SearchLine(const Evaluator& evaluate, const EvaluatedPoint& start,
                            const SDVariable& direction) {
  const SDVariable slope = Sum(start.gradient * direction);
  const SDVariable rounding = RoundingOf(start.value);
  // Steps up to this length move x by rounding alone.
  const SDVariable resolution =
      8 * EpsilonOf(slope.dtype()) * Max(Abs(start.x)) / Max(Abs(direction));

  const auto try_next = [&](const LineState& state) -> LineState {
    const SDVariable& length = state.next_length;
    const EvaluatedPoint point = evaluate(start.x + length * direction);
    const Sample trial = {length, point.value, Sum(point.gradient * direction)};
    const SDVariable is_finite = And(IsFinite(trial.value), IsFinite(trial.slope));
    const SDVariable bound =
        Minimum(start.value + kSufficientDecrease * length * slope, state.low.value);
    const SDVariable is_low = And(is_finite, trial.value <= bound + rounding);
    const SDVariable succeeded = And(is_low, Abs(trial.slope) <= -kCurvature * slope);
    const SDVariable advances = Or(succeeded, And(is_low, trial.slope < 0));
    const SDVariable is_near = Or(length <= resolution, Abs(trial.value - start.value) <= rounding);

    const Sample low = Choose(advances, trial, state.low);
    const Sample high = Choose(advances, state.high, trial);
    return {low,
            high,
            Select(advances, point.gradient, state.low_gradient),
            NextLength(low, high),
            succeeded,
            Or(state.is_at_bottom, And(is_near, trial.slope >= 0)),
            state.evaluations + 1};
  };
  const auto goes_on = [&](const LineState& state) {
    const SDVariable is_open = Or(Not(state.is_at_bottom), state.high.length > resolution);
    return And(And(Not(state.succeeded), is_open), state.evaluations < kMaxEvaluations);
  };

  const SDVariable infinity = FullLike(slope, std::numeric_limits<double>::infinity());
  const SDVariable no = FullAs(slope, 0, DataType::kBool);
  const LineState last = Iterate(LineState{{FullLike(slope, 0), start.value, slope},
                                           {infinity, infinity, infinity},
                                           start.gradient,
                                           FullLike(slope, 1),
                                           no,
                                           no,
                                           ZeroCount(slope)},
                                 goes_on, try_next);
  return {{start.x + ChainMul(last.low.length, direction), last.low.value, last.low_gradient},
          last.succeeded,
          last.is_at_bottom,
          And(Not(last.succeeded), IsInf(last.high.length)),
          last.evaluations};
}

}  // namespace cotangent
