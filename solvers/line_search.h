// A search along a line for the strong Wolfe conditions. Internal.

#ifndef COTANGENT_SOLVERS_LINE_SEARCH_H_
#define COTANGENT_SOLVERS_LINE_SEARCH_H_

#include <functional>

#include "cotangent/graph/variable.h"

namespace cotangent {

// A vector of unknowns, with the scalar objective and its gradient there.
struct EvaluatedPoint {
  SDVariable x, value, gradient;
};

using Evaluator = std::function<EvaluatedPoint(const SDVariable& x)>;

struct LineSearchResult {
  // A point that meets the conditions. Failing that, the furthest at which the objective was still
  // falling, which may be the start.
  EvaluatedPoint point;
  SDVariable succeeded;
  // Whether the slope turned upwards so soon that rounding hides the way there.
  SDVariable is_at_bottom;
  // Whether the objective was still falling steeply at the longest step that is ever tried.
  SDVariable is_unbounded;
  SDVariable evaluations;
};

// `direction` leads downhill, and is tried at its full length first. A point that is NaN or
// infinite counts as too far.
LineSearchResult SearchLine(const Evaluator& evaluate, const EvaluatedPoint& start,
                            const SDVariable& direction);

// How far apart two values of an objective near `value` may be from rounding alone.
SDVariable RoundingOf(const SDVariable& value);

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_LINE_SEARCH_H_
