#include "cotangent/solvers/minimize.h"

#include "cotangent/autodiff/derivation.h"
#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/solvers/arguments.h"
#include "cotangent/solvers/implicit.h"
#include "cotangent/solvers/lbfgs.h"
#include "cotangent/solvers/traced_function.h"

namespace cotangent {
namespace {

// All the elements, as one vector.
SDVariable Packed(Variables parts) {
  for (SDVariable& part : parts) part = ToRows(part);
  return parts.size() == 1 ? parts[0] : Concat(parts, 0);
}

Variables Unpacked(const SDVariable& vector, const Variables& like) {
  Dims sizes;
  for (const SDVariable& x : like) sizes.push_back(Product(x.shape()));
  Variables parts = like.size() == 1 ? Variables{vector} : SplitSizes(vector, sizes, 0);
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = Reshape(parts[i], like[i].shape());
  return parts;
}

LbfgsLimits LimitsOf(const MinimizeOptions& options, const Variables& guess,
                     const ArgumentChecker& checker) {
  if (guess.empty()) {
    Fail(ErrorCode::kInvalidArgument, checker.prefix(), "there must be at least one unknown.");
  }
  for (const SDVariable& x : guess) {
    checker.RequireWideFloat(x, "the guess");
    checker.WithType(x, {guess[0].dtype(), x.shape()}, "each guess, like the first,");
  }
  checker.RequireCount(options.max_iterations, "max_iterations");
  checker.RequireCount(options.history, "history");
  const double tolerance = guess[0].dtype() == DataType::kFloat64 ? 1e-8 : 1e-5;
  return {checker.NonNegative(options.gradient_tolerance, tolerance, "gradient_tolerance"),
          options.max_iterations, options.history};
}

SolverOutcome MinimizeOutcome(const SDVariable& status, const MinimizeOptions& options) {
  return {
      status,
      options.on_failure,
      {{kNotFinite,
        "Minimize: the objective or its gradient is NaN or infinite at the guess. Start inside "
        "its domain."},
       {kStalled,
        "Minimize stalled: the line search found no lower point, though the gradient is not "
        "small. Check that the objective is smooth and has a minimum inside its domain, or "
        "raise gradient_tolerance above the gradient's noise."},
       {kUnbounded,
        "Minimize: the objective seems to fall without bound. Check its sign, or add a penalty."},
       {kRunning, Text("Minimize did not converge in ", options.max_iterations,
                       " iterations. Scale the unknowns alike, or raise max_iterations or "
                       "gradient_tolerance.")}}};
}

}  // namespace

MinimizeResult<Variables> Minimize(const std::function<SDVariable(const Variables&)>& objective,
                                   const Variables& guess, const MinimizeOptions& options,
                                   std::source_location location) {
  const ArgumentChecker checker("Minimize", location);
  const LbfgsLimits limits = LimitsOf(options, guess, checker);
  Ir& ir = guess[0].ir();
  const Ir::Transaction transaction(ir);
  const TracedFunction traced(ir, TypesOf(guess), [&](const Variables& in) {
    return checker.WithType(objective(in), {guess[0].dtype(), {}}, "the objective");
  });
  const auto value_at = [&](const SDVariable& x) { return traced(Unpacked(x, guess)); };
  const auto evaluate = [&](const SDVariable& at) {
    const SDVariable x = Identity(at);
    const SDVariable value = value_at(x);
    return EvaluatedPoint{x, value, EnsureShape(Gradient(value, x), x.shape())};
  };

  const Ir::ScopedOrigin origin(ir, location);
  const Variables results = Derive(ir, "minimize/", [&] {
    const LbfgsResult search = SearchByLbfgs(evaluate, Packed(guess), limits);
    const SolverOutcome outcome = MinimizeOutcome(search.status, options);
    const SDVariable converged = outcome.Converged();
    const SDVariable x = ImplicitRoot(
        [&](const SDVariable& at) { return evaluate(at).gradient; }, outcome.Checked(search.x),
        ToRows(converged),
        ChooseLinearMethod(options.linear_solver, search.x, LinearMethod::kConjugateGradients),
        options.on_failure);
    const SDVariable value =
        StationaryValue([&](const SDVariable& at) { return ToRows(value_at(at)); },
                        ToRows(outcome.Checked(search.value)), x, ToRows(converged));
    return Joined({Reshape(value, {}), converged, outcome.Checked(search.iterations),
                   outcome.Checked(search.evaluations)},
                  Unpacked(x, guess));
  });
  return {Part(results, 4), results[0], results[1], results[2], results[3]};
}

MinimizeResult<SDVariable> Minimize(const std::function<SDVariable(const SDVariable&)>& objective,
                                    const Input& guess, const MinimizeOptions& options) {
  const auto [x, value, converged, iterations, evaluations] =
      Minimize([&](const Variables& in) { return objective(in[0]); }, Variables{guess}, options,
               guess.location());
  return {x[0], value, converged, iterations, evaluations};
}

}  // namespace cotangent
