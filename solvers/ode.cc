// One loop takes all the steps, and writes each into the row of the next output time. An iteration
// tries a step under `StopGradient`, which gives the new state's value and the next step size. The
// derivatives come from a second copy of the step, whose length is 0 if the first was rejected, so
// no overflow ever reaches them. A run that wants no derivative does not compute that copy.

#include "cotangent/solvers/ode.h"

#include <limits>

#include "cotangent/autodiff/derivation.h"
#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/predicates.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/index_rules.h"
#include "cotangent/ops/indexing/scattering.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/ops/quantization/quantization.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/solvers/arguments.h"
#include "cotangent/solvers/dormand_prince.h"
#include "cotangent/solvers/iteration.h"
#include "cotangent/solvers/traced_function.h"

namespace cotangent {
namespace {

// The step size changes by kSafety error^(-1/5), within these factors.
constexpr double kSafety = 0.9;
constexpr double kLeastFactor = 0.2;
constexpr double kGreatestFactor = 10;

// The probe is kept within this multiple of the state, since a chaotic system would make it
// overflow. By then the captured variables add nothing to its slope, which thus scales with it.
constexpr double kLargestProbe = 1e12;

struct OdeState {
  SDVariable t, y, outputs;
  SDVariable next_output;  // The row of the first time that has not been reached.
  SDVariable step_size;    // The next to try. It is positive in either direction.
  SDVariable slope;        // At t.
  // The derivative of y along a fixed direction of the initial state and the captured variables,
  // and its slope. Without a probe they are unused.
  SDVariable probe, probe_slope;
  SDVariable was_rejected, steps, rejected_steps, status;

  auto Fields() {
    return std::tie(t, y, outputs, next_output, step_size, slope, probe, probe_slope, was_rejected,
                    steps, rejected_steps, status);
  }
};

SDVariable RootMeanSquare(const SDVariable& x) { return Sqrt(Mean(Square(x))); }

SDVariable FiniteOrZero(const SDVariable& x) { return Select(IsFinite(x), x, 0); }

class Integrator {
 public:
  // All of `options` that have defaults by type are set.
  Integrator(const TracedFunction& slope, const SDVariable& initial, const SDVariable& times,
             const OdeOptions& options)
      : slope_(slope),
        initial_(initial),
        times_(times),
        options_(options),
        span_(StopGradient(At(times, -1) - At(times, 0))),
        direction_(Select(span_ < 0, -1, FullLike(span_, 1))) {
    if (options.control_derivatives) ChooseProbeDirection();
  }

  OdeState Run() const {
    const auto goes_on = [&](const OdeState& state) {
      return And(HasStatus(state.status, kRunning),
                 state.steps + state.rejected_steps < options_.max_steps);
    };
    return Iterate(Start(), goes_on, [&](const OdeState& state) { return Advance(state); });
  }

 private:
  // A function that has no derivative needs no probe either.
  void ChooseProbeDirection() {
    int seed = 0;
    for (const SDVariable& x : slope_.captures()) {
      const bool varies = IsFloat(x.dtype()) && x.kind() != VariableKind::kConstant;
      capture_tangents_.push_back(
          varies ? StopGradient(CastLike(IrregularLike(As(x, initial_.dtype()), ++seed), x) *
                                (1 + Abs(FiniteOrZero(x))))
                 : SDVariable());
    }
    has_probe_ = true;
    try {
      const Ir::Transaction transaction(initial_.ir());
      Slopes(span_, {initial_, initial_});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kNotDifferentiable) throw;
      has_probe_ = false;
    }
  }

  // Of y, and of the probe if there is one. An infinite derivative is no reason to stop.
  Variables Slopes(const SDVariable& t, const Variables& state) const {
    if (!has_probe_) return {slope_({t, state[0]})};
    Variables captures = slope_.captures();
    Variables wrt = {Identity(state[0])};
    Variables tangents = {state[1]};
    for (size_t i = 0; i < captures.size(); ++i) {
      if (!capture_tangents_[i].valid()) continue;
      wrt.push_back(captures[i] = Identity(captures[i]));
      tangents.push_back(capture_tangents_[i]);
    }
    const SDVariable slope = slope_({t, wrt[0]}, captures);
    return {slope, FiniteOrZero(Jvp({slope}, wrt, tangents).front())};
  }

  // The arrays that steps are controlled for.
  Variables Controlled(const SDVariable& y, const SDVariable& probe) const {
    return has_probe_ ? Variables{y, probe} : Variables{y};
  }

  // The size of `x` in units of the tolerance for a state of the size `magnitude`.
  SDVariable ErrorNorm(const SDVariable& x, const SDVariable& magnitude) const {
    return RootMeanSquare(
        x / (*options_.absolute_tolerance + *options_.relative_tolerance * magnitude));
  }

  // From estimates of the first two derivatives, as in Hairer, Norsett and Wanner, "Solving
  // Ordinary Differential Equations I", II.4.
  SDVariable FirstStepSize(const SDVariable& t, const Variables& state,
                           const Variables& slopes) const {
    if (options_.first_step) return FullLike(t, *options_.first_step);
    const auto norm = [&](const Variables& x) {
      const SDVariable of_y = ErrorNorm(x[0], Abs(state[0]));
      return has_probe_ ? Maximum(of_y, FiniteOrZero(ErrorNorm(x[1], Abs(state[1])))) : of_y;
    };
    const SDVariable size = norm(state);
    const SDVariable speed = norm(slopes);
    const SDVariable euler_step =
        Minimum(Select(Minimum(size, speed) < 1e-5, 1e-6, 0.01 * size / speed), Abs(span_));
    Variables moved = state;
    for (size_t i = 0; i < moved.size(); ++i) moved[i] += direction_ * euler_step * slopes[i];
    Variables change = Slopes(t + direction_ * euler_step, moved);
    for (size_t i = 0; i < change.size(); ++i) change[i] -= slopes[i];

    const SDVariable rate = Maximum(speed, norm(change) / euler_step);
    const SDVariable estimate =
        Select(rate <= 1e-15, Maximum(1e-3 * euler_step, 1e-6), Pow(0.01 / rate, 1.0 / 5));
    const SDVariable first = Minimum(100 * euler_step, estimate);
    return Select(first > 0, first, Select(euler_step > 0, euler_step, 1e-6));
  }

  OdeState Start() const {
    const SDVariable t = At(times_, 0);
    const SDVariable one = FullLike(t, 1);
    const double unit = 1 + *options_.absolute_tolerance / *options_.relative_tolerance;
    const Variables state =
        Controlled(initial_, IrregularLike(initial_, 0) * (unit + Abs(initial_)));
    const Variables slopes = Slopes(t, state);
    SDVariable status = FullAs(t, kRunning, DataType::kInt32);
    status = Conclude(status, Not(All(And(IsFinite(initial_), IsFinite(slopes[0])))), kNotFinite);
    status = Conclude(status, Equal(ZeroCount(t) + times_.dim(0), 1), kConverged);
    const SDVariable blank = Full(t.ir(), {t.dtype(), Joined(times_.shape(), initial_.shape())}, 0);
    return {.t = t,
            .y = initial_,
            .outputs = Scatter(blank, ZeroCount(t), initial_),
            .next_output = ZeroCount(t) + 1,
            .step_size = StopGradient(FirstStepSize(t, state, slopes)),
            .slope = StopGradient(slopes[0]),
            .probe = has_probe_ ? StopGradient(state[1]) : one,
            .probe_slope = has_probe_ ? StopGradient(slopes[1]) : one,
            .was_rejected = FullAs(t, 0, DataType::kBool),
            .steps = ZeroCount(t),
            .rejected_steps = ZeroCount(t),
            .status = status};
  }

  // Below 1 for a step that can be accepted, and NaN or infinite for one that overflowed. The probe
  // has no say about the shortest step, since its slope jumps at a kink of the function.
  SDVariable ErrorOf(const RungeKuttaStep& step, const Variables& before,
                     const SDVariable& is_shortest) const {
    const auto norm = [&](int i) {
      return ErrorNorm(step.error[i], Maximum(Abs(before[i]), Abs(step.state[i])));
    };
    SDVariable error = norm(0);
    if (has_probe_) error = Maximum(error, Select(is_shortest, 0, FiniteOrZero(norm(1))));
    return Select(All(IsFinite(step.state[0])), error, std::numeric_limits<double>::infinity());
  }

  // The state after a step from `state` to the time `end`, for its derivatives alone.
  SDVariable DifferentiableStep(const OdeState& state, const SDVariable& end) const {
    const SlopeFunction slope = [&](const SDVariable& t, const Variables& y) {
      return Variables{slope_({t, y[0]})};
    };
    return DormandPrinceStep(slope, state.t, end - state.t, {state.y}, slope(state.t, {state.y}))
        .state.front();
  }

  void AdvanceProbe(const RungeKuttaStep& step, const SDVariable& accepted, OdeState& next) const {
    const SDVariable probe = Select(accepted, FiniteOrZero(step.state[1]), next.probe);
    const SDVariable factor = Minimum(kLargestProbe * (1 + Max(Abs(next.y))) / Max(Abs(probe)), 1);
    next.probe = StopGradient(factor * probe);
    next.probe_slope = StopGradient(factor * Select(accepted, step.slope[1], next.probe_slope));
  }

  OdeState Advance(const OdeState& state) const {
    const SDVariable t = StopGradient(state.t);
    const SDVariable least_step =
        Maximum(8 * EpsilonOf(t.dtype()) * Abs(t), std::numeric_limits<float>::min());
    const SDVariable wanted =
        Maximum(options_.max_step ? Minimum(state.step_size, *options_.max_step) : state.step_size,
                least_step);
    // The ends of steps are constants, apart from the output times themselves.
    const SDVariable target = Gather(times_, state.next_output);
    const SDVariable free_end = t + direction_ * wanted;
    const SDVariable lands = direction_ * (free_end - target) >= 0;
    const SDVariable end = Select(lands, target, StopGradient(free_end));
    const SDVariable h = StopGradient(end) - t;

    const Variables before = Controlled(StopGradient(state.y), state.probe);
    const RungeKuttaStep step =
        DormandPrinceStep([&](const SDVariable& at, const Variables& y) { return Slopes(at, y); },
                          t, h, before, Controlled(state.slope, state.probe_slope));
    const SDVariable is_shortest = wanted <= least_step;
    const SDVariable error = ErrorOf(step, before, is_shortest);
    const SDVariable accepted = error < 1;

    OdeState next = state;
    next.t = Select(accepted, end, state.t);
    next.y = StraightThrough(StopGradient(Select(accepted, step.state[0], before[0])),
                             DifferentiableStep(state, next.t));
    next.outputs = Scatter(state.outputs, state.next_output, next.y);
    next.next_output += Cast(And(accepted, lands), DataType::kInt64);
    next.slope = StopGradient(Select(accepted, step.slope[0], state.slope));
    if (has_probe_) AdvanceProbe(step, accepted, next);

    // A step does not grow right after a rejection, nor shrink for having been cut short.
    const SDVariable ideal = Select(IsNan(error), 0, kSafety * Pow(error, -1.0 / 5));
    const SDVariable factor =
        Clip(ideal, kLeastFactor, Select(state.was_rejected, 1, FullLike(t, kGreatestFactor)));
    const SDVariable size = factor * Abs(h);
    next.step_size = StopGradient(Select(And(lands, factor >= 1), Maximum(size, wanted), size));
    next.was_rejected = Not(accepted);
    next.steps += Cast(accepted, DataType::kInt64);
    next.rejected_steps += Cast(next.was_rejected, DataType::kInt64);

    const SDVariable is_stuck = And(next.was_rejected, is_shortest);
    next.status = Conclude(state.status, Equal(next.next_output, times_.dim(0)), kConverged);
    next.status = Conclude(next.status, And(is_stuck, Not(IsFinite(error))), kNotFinite);
    next.status = Conclude(next.status, is_stuck, kStalled);
    return next;
  }

  const TracedFunction& slope_;
  SDVariable initial_;
  SDVariable times_;
  const OdeOptions& options_;
  SDVariable span_;
  SDVariable direction_;  // 1 or -1.
  bool has_probe_ = false;
  Variables capture_tangents_;  // Invalid for the captures that stay fixed.
};

OdeOptions WithDefaults(OdeOptions options, DataType dtype, const ArgumentChecker& checker) {
  const bool is_double = dtype == DataType::kFloat64;
  options.relative_tolerance =
      checker.Positive(options.relative_tolerance, is_double ? 1e-8 : 1e-5, "relative_tolerance");
  options.absolute_tolerance =
      checker.Positive(options.absolute_tolerance, is_double ? 1e-10 : 1e-7, "absolute_tolerance");
  if (*options.relative_tolerance < EpsilonOf(dtype)) {
    Fail(ErrorCode::kInvalidArgument, checker.prefix(), "relative_tolerance is ",
         *options.relative_tolerance, ", but ", dtype, " resolves no less than ", EpsilonOf(dtype),
         ".");
  }
  checker.Positive(options.first_step, 0, "first_step");
  checker.Positive(options.max_step, 0, "max_step");
  checker.RequireCount(options.max_steps, "max_steps");
  return options;
}

void RequireTimes(const SDVariable& times, DataType dtype, const ArgumentChecker& checker) {
  checker.RequireWideFloat(times, "the times");
  if (times.rank() != 1 || times.dim(0) == 0) {
    Fail(ErrorCode::kShapeMismatch, checker.prefix(),
         "the times must be a vector that starts with the initial time, but ", times, ".");
  }
  checker.WithType(times, {dtype, times.shape()}, "the times, like the state,");
}

SDVariable CheckedTimes(const SDVariable& times) {
  const SDVariable gaps = Slice(times, 0, {.start = 1}) - Slice(times, 0, {.stop = -1});
  return Check(times, And(All(IsFinite(times)), Or(All(gaps >= 0), All(gaps <= 0))),
               "SolveOde: the times must be finite, and either rise or fall. Sort them.");
}

SolverOutcome OdeOutcome(const SDVariable& status, const OdeOptions& options) {
  return {status,
          options.on_failure,
          {{kNotFinite,
            "SolveOde: the state or its slope is NaN or infinite, however short the step. Check "
            "the initial state, and that the solution stays inside the function's domain."},
           {kStalled,
            "SolveOde: the step size fell to the spacing of floats, as it does where the solution "
            "blows up. End earlier, loosen the tolerances, or use float64."},
           {kRunning, Text("SolveOde did not reach the last time in ", options.max_steps,
                           " steps, which may mean that the problem is stiff. Raise max_steps, or "
                           "loosen the tolerances.")}}};
}

}  // namespace

OdeResult SolveOde(const std::function<SDVariable(const SDVariable&, const SDVariable&)>& slope,
                   const Input& initial, const SDVariable& times, const OdeOptions& options) {
  const ArgumentChecker checker("SolveOde", initial.location());
  checker.RequireWideFloat(initial, "the initial state");
  RequireTimes(times, initial.dtype(), checker);
  const OdeOptions settings = WithDefaults(options, initial.dtype(), checker);
  Ir& ir = initial.ir();
  const Ir::Transaction transaction(ir);
  const TracedFunction traced(
      ir, {{initial.dtype(), {}}, initial.type()}, [&](const Variables& in) {
        return checker.WithType(slope(in[0], in[1]), initial.type(), "the slope");
      });
  const Ir::ScopedOrigin origin(ir, initial.location());
  const Variables results = Derive(ir, "solve_ode/", [&]() -> Variables {
    const OdeState last = Integrator(traced, initial, CheckedTimes(times), settings).Run();
    const SolverOutcome outcome = OdeOutcome(last.status, settings);
    SDVariable y = outcome.Checked(last.outputs);
    if (settings.on_failure == OnFailure::kFlag) {
      const SDVariable rows = Arange(ir, times.dim(0), DataType::kInt64);
      y = Select(LaidAlong(rows < last.next_output, 0, y.rank()), y,
                 std::numeric_limits<double>::quiet_NaN());
    }
    return {y, outcome.Converged(), outcome.Checked(last.steps),
            outcome.Checked(last.rejected_steps)};
  });
  return {results[0], results[1], results[2], results[3]};
}

}  // namespace cotangent
