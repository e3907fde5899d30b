#include "cotangent/solvers/lbfgs.h"

#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/solvers/iteration.h"

namespace cotangent {
namespace {

// After this many iterations that improve neither the value nor the gradient, both are noise. A
// problem that has needed many iterations improves slowly, and gets more.
SDVariable Patience(const SDVariable& iterations) { return 20 + iterations / 4; }

// A ring buffer of the latest steps s and of the changes y of the gradient over them. The estimate
// of the inverse Hessian is `scale` times the identity, with a BFGS update for each pair.
struct History {
  SDVariable steps, changes;  // [history, n].
  SDVariable weights;         // 1 / (s y), or 0 for a slot that holds no pair.
  SDVariable next_slot;
  SDVariable scale;  // (s y) / (y y) of the latest pair, or 0 if there is none.
};

struct LbfgsState {
  EvaluatedPoint point;
  History history;
  // The value and the size of the gradient at their last clear improvement, and the iterations
  // since either.
  SDVariable best_value, best_gradient, idle_iterations;
  SDVariable status, iterations, evaluations;

  auto Fields() {
    return std::tie(point.x, point.value, point.gradient, history.steps, history.changes,
                    history.weights, history.next_slot, history.scale, best_value, best_gradient,
                    idle_iterations, status, iterations, evaluations);
  }
};

// The two-loop recursion. Without a history, it gives steepest descent at the length 1.
SDVariable Direction(const History& history, const SDVariable& gradient) {
  const Dim& length = history.weights.dim(0);
  const SDVariable oldest_first =
      Mod(history.next_slot + Arange(gradient.ir(), length, DataType::kInt64), length);
  const auto remove = [&](const Variables& q, const Variables& slot) {
    const SDVariable alpha =
        ChainMul(Gather(history.weights, slot[0]), Sum(Gather(history.steps, slot[0]) * q[0]));
    return ScanResult{{q[0] - alpha * Gather(history.changes, slot[0])}, {alpha}};
  };
  const auto restore = [&](const Variables& r, const Variables& elements) {
    const SDVariable& slot = elements[0];
    const SDVariable beta =
        ChainMul(Gather(history.weights, slot), Sum(Gather(history.changes, slot) * r[0]));
    return ScanResult{{r[0] + (elements[1] - beta) * Gather(history.steps, slot)}, {}};
  };
  const ScanResult first = Scan({-gradient}, {oldest_first}, remove, {.reverse = true});
  const SDVariable scale = Select(history.scale > 0, history.scale, 1 / Norm(gradient));
  return Scan({scale * first.state[0]}, {oldest_first, first.outputs[0]}, restore).state[0];
}

// A failed search empties the history, so the next one goes down the gradient.
History Updated(const History& history, const EvaluatedPoint& from, const LineSearchResult& line) {
  const SDVariable step = line.point.x - from.x;
  const SDVariable change = line.point.gradient - from.gradient;
  const SDVariable curvature = Sum(step * change);
  const SDVariable change_norm = Norm(change);
  const SDVariable scale = curvature / change_norm / change_norm;
  const SDVariable is_kept = And(And(line.succeeded, scale > 0), IsFinite(scale + 1 / curvature));
  const SDVariable& slot = history.next_slot;
  return {Scatter(history.steps, slot, Select(is_kept, step, 0)),
          Scatter(history.changes, slot, Select(is_kept, change, 0)),
          Select(is_kept, Scatter(history.weights, slot, 1 / curvature), 0),
          Mod(slot + 1, history.weights.dim(0)), Select(is_kept, scale, 0)};
}

LbfgsState Iteration(const Evaluator& evaluate, const LbfgsState& state,
                     const LbfgsLimits& limits) {
  const LineSearchResult line =
      SearchLine(evaluate, state.point, Direction(state.history, state.point.gradient));
  const SDVariable& value = line.point.value;
  const SDVariable gradient = Max(Abs(line.point.gradient));
  const SDVariable value_fell = value < state.best_value - RoundingOf(state.best_value);
  const SDVariable has_improved = Or(value_fell, gradient < state.best_gradient);
  const SDVariable idle_iterations = Select(has_improved, 0, state.idle_iterations + 1);

  // Where even steepest descent gains nothing, this is a minimum only if the slope turns upwards.
  const SDVariable descent_failed = And(Equal(state.history.scale, 0), Not(line.succeeded));
  const SDVariable is_over =
      Or(And(descent_failed, Not(value_fell)), idle_iterations >= Patience(state.iterations));
  SDVariable status = Conclude(state.status, gradient <= limits.gradient_tolerance, kConverged);
  status = Conclude(status, And(descent_failed, line.is_unbounded), kUnbounded);
  status = Conclude(status, And(is_over, Or(line.succeeded, line.is_at_bottom)), kConverged);
  return {.point = line.point,
          .history = Updated(state.history, state.point, line),
          .best_value = Select(value_fell, value, state.best_value),
          .best_gradient = Select(has_improved, gradient, state.best_gradient),
          .idle_iterations = idle_iterations,
          .status = Conclude(status, is_over, kStalled),
          .iterations = state.iterations + 1,
          .evaluations = state.evaluations + line.evaluations};
}

LbfgsState Start(const EvaluatedPoint& point, const LbfgsLimits& limits) {
  Ir& ir = point.x.ir();
  const SDVariable gradient = Max(Abs(point.gradient));
  SDVariable status = FullAs(gradient, kRunning, DataType::kInt32);
  status = Conclude(status, Not(And(IsFinite(point.value), IsFinite(gradient))), kNotFinite);
  const SDVariable vectors = Full(ir, {gradient.dtype(), {limits.history, point.x.dim(0)}}, 0);
  const SDVariable zero = ZeroCount(gradient);
  return {.point = point,
          .history = {vectors, vectors, Full(ir, {gradient.dtype(), {limits.history}}, 0), zero,
                      FullLike(gradient, 0)},
          .best_value = point.value,
          .best_gradient = gradient,
          .idle_iterations = zero,
          .status = Conclude(status, gradient <= limits.gradient_tolerance, kConverged),
          .iterations = zero,
          .evaluations = zero + 1};
}

}  // namespace

LbfgsResult SearchByLbfgs(const Evaluator& evaluate, const SDVariable& guess,
                          const LbfgsLimits& limits) {
  const auto goes_on = [&](const LbfgsState& state) {
    return And(HasStatus(state.status, kRunning), state.iterations < limits.max_iterations);
  };
  const LbfgsState last =
      Iterate(Start(evaluate(guess), limits), goes_on,
              [&](const LbfgsState& state) { return Iteration(evaluate, state, limits); });
  return {last.point.x, last.point.value, last.status, last.iterations, last.evaluations};
}

}  // namespace cotangent
