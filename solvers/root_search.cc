#include "cotangent/solvers/root_search.h"

#include <algorithm>
#include <limits>

#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/solvers/dense_system.h"

namespace cotangent {
namespace {

struct SearchState {
  SDVariable x, status, iterations;
  // For the dogleg, the radius of the trust region; for repetition, the size of the last step.
  SDVariable length;

  auto Fields() { return std::tie(x, status, iterations, length); }
};

using SearchStep = SearchState (*)(const RowFunction&, const SearchState&, const SearchLimits&);

RootSearch Search(SearchStep step, const RowFunction& function, const SDVariable& guess,
                  double length, const SearchLimits& limits) {
  const SearchState initial = {guess, PerRow(guess, kRunning, DataType::kInt32), ZeroCount(guess),
                               PerRow(guess, length, guess.dtype())};
  const auto goes_on = [&](const SearchState& state) {
    return And(Any(HasStatus(state.status, kRunning)), state.iterations < limits.max_iterations);
  };
  const SearchState last = Iterate(
      initial, goes_on, [&](const SearchState& state) { return step(function, state, limits); });
  return {last.x, last.status, last.iterations};
}

// The path runs down the gradient of |f + J s| to the least value along that line (the Cauchy
// point), and from there to the Newton step. This is where it leaves the trust region, or ends.
SDVariable DoglegStep(const SDVariable& f, const SDVariable& jacobian, const SDVariable& newton,
                      const SDVariable& has_newton, const SDVariable& radius) {
  const SDVariable newton_fits = And(has_newton, RowNorm(newton) <= radius);
  if (f.dim(-1) == 1)
    return Select(newton_fits, newton, Select(has_newton, Sign(newton) * radius, 0));

  const SDVariable gradient = RowProduct(jacobian, f / RowNorm(f), /*transpose=*/true);
  const SDVariable descent = -gradient / RowNorm(gradient);
  const SDVariable rate = RowNorm(RowProduct(jacobian, descent));
  const SDVariable distance = (RowNorm(f) / rate) * (RowNorm(gradient) / rate);
  const SDVariable cauchy = Minimum(distance, radius) * descent;

  // In units of the radius, the second leg has the length t with |cauchy + t leg| = 1.
  const SDVariable leg = (newton - cauchy) / RowNorm(newton - cauchy);
  const SDVariable along = RowDot(cauchy / radius, leg);
  const SDVariable room = 1 - Square(distance / radius);
  const SDVariable t = room / (along + Sqrt(Square(along) + room));
  const SDVariable bent = Select(And(has_newton, room > 0), cauchy + (t * radius) * leg, cauchy);
  return Select(newton_fits, newton, bent);
}

// Whether the Newton step shows x to be a root. Near a root, of any multiplicity, the step at least
// halves the residual unless that is rounding noise. A short step alone may come from a steep
// slope.
SDVariable IsRoot(const SDVariable& x, const SDVariable& newton, const SDVariable& norm,
                  const SDVariable& trial_norm, const SearchLimits& limits) {
  const SDVariable has_halved = trial_norm <= 0.5 * norm;
  const SDVariable is_short =
      RowAll(Abs(newton) <= limits.absolute_tolerance + limits.relative_tolerance * Abs(x));
  // Noise also moves the elements that are 0, on the scale of the others.
  const double noise = std::max(limits.relative_tolerance, 4 * EpsilonOf(x.dtype()));
  const SDVariable unit = Select(norm <= noise, 1, Minimum(RowMaxAbs(x), 1));
  const SDVariable is_noise = RowAll(Abs(newton) <= noise * (Abs(x) + unit));
  return Select(has_halved, is_short, is_noise);
}

SearchState DoglegIteration(const RowFunction& residual, const SearchState& state,
                            const SearchLimits& limits) {
  const SDVariable x = Identity(state.x);
  const SDVariable f = residual(x);
  const SDVariable jacobian = RowJacobian(f, x);
  const auto [newton, regular] = SolveRows(jacobian, -f);
  const SDVariable has_newton = And(regular, RowAll(IsFinite(newton)));
  const SDVariable proposed = DoglegStep(f, jacobian, newton, has_newton, state.length);
  const SDVariable is_running = HasStatus(state.status, kRunning);
  const SDVariable step = Select(And(is_running, RowAll(IsFinite(proposed))), proposed, 0);

  // A trial that is NaN fails every comparison, and so shrinks the region.
  const SDVariable trial = x + step;
  const SDVariable norm = RowNorm(f);
  const SDVariable trial_norm = RowNorm(residual(trial));
  const SDVariable actual = 1 - Square(trial_norm / norm);
  const SDVariable predicted = 1 - Square(RowNorm(f + RowProduct(jacobian, step)) / norm);
  const SDVariable is_accepted = And(trial_norm <= norm, RowAll(IsFinite(trial)));
  const SDVariable step_norm = RowNorm(step);
  const SDVariable radius =
      Select(And(actual > 0, actual >= 0.1 * predicted),
             Select(actual >= 0.5 * predicted, Maximum(state.length, 2 * step_norm), step_norm),
             0.25 * step_norm);

  SDVariable status = Conclude(state.status, Equal(norm, 0), kConverged);
  status = Conclude(status, Not(And(IsFinite(norm), RowAll(IsFinite(x)))), kNotFinite);
  status =
      Conclude(status, And(has_newton, IsRoot(x, newton, norm, trial_norm, limits)), kConverged);
  status = Conclude(status, RowAll(Equal(trial, x)), kStalled);
  return {Select(is_accepted, trial, x), status, state.iterations + 1, radius};
}

// If steps shrink by the rate q, the distance to the limit is about step / (1 - q). Steps that are
// at the level of rounding stop shrinking.
SearchState Repetition(const RowFunction& map, const SearchState& state,
                       const SearchLimits& limits) {
  const SDVariable next = map(state.x);
  const SDVariable step = RowMaxAbs(next - state.x);
  const SDVariable size = RowMaxAbs(next);
  const SDVariable rate = step / state.length;
  const SDVariable tolerance = limits.absolute_tolerance + limits.relative_tolerance * size;
  const SDVariable noise = limits.absolute_tolerance + 8 * EpsilonOf(next.dtype()) * size;
  const SDVariable is_close = Select(rate < 1, step <= (1 - rate) * tolerance, step <= noise);

  const SDVariable status = Conclude(state.status, Not(IsFinite(step)), kNotFinite);
  return {Select(HasStatus(status, kRunning), next, state.x),
          Conclude(status, is_close, kConverged), state.iterations + 1, step};
}

}  // namespace

RootSearch SearchByDogleg(const RowFunction& residual, const SDVariable& guess,
                          const SearchLimits& limits) {
  return Search(DoglegIteration, residual, guess, std::numeric_limits<double>::infinity(), limits);
}

RootSearch SearchByRepetition(const RowFunction& map, const SDVariable& guess,
                              const SearchLimits& limits) {
  return Search(Repetition, map, guess, 0, limits);
}

}  // namespace cotangent
