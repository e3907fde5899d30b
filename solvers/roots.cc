#include "cotangent/solvers/roots.h"

#include <cmath>

#include "cotangent/autodiff/derivation.h"
#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/message.h"
#include "cotangent/ops/arrays/generators.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/solvers/arguments.h"
#include "cotangent/solvers/implicit.h"
#include "cotangent/solvers/root_search.h"
#include "cotangent/solvers/traced_function.h"

namespace cotangent {
namespace {

// Scaling by 2 is not exact near the least float32.
constexpr double kUnderflowAllowance = 1e-30;

// The user's function, traced once, as a function of rows.
class RowEquation {
 public:
  RowEquation(const RowFunction& function, const SDVariable& guess, bool elementwise,
              const ArgumentChecker& checker)
      : shape_(guess.shape()),
        elementwise_(elementwise),
        traced_(guess.ir(), {guess.type()}, [&](const Variables& in) {
          return checker.WithType(function(in[0]), guess.type(), "the function's result");
        }) {}

  SDVariable operator()(const SDVariable& rows) const {
    return ToRows(traced_({FromRows(rows)}), elementwise_);
  }

  // The last step of both solvers. Returns the fields of a `RootResult`.
  Variables Finish(const RowFunction& residual, const RootSearch& search,
                   const SolverOutcome& outcome, LinearMethod method) const {
    const SDVariable x = outcome.Checked(elementwise_ ? CheckedForCoupling(search.x) : search.x);
    const SDVariable converged = outcome.Converged();
    const SDVariable root = ImplicitRoot(residual, x, converged, method, outcome.on_failure);
    return {FromRows(root), Squeeze(converged, {-1}), outcome.Checked(search.iterations)};
  }

 private:
  SDVariable FromRows(const SDVariable& rows) const {
    return elementwise_ ? Squeeze(rows, {-1}) : Reshape(rows, shape_);
  }

  // A function that is wrongly said to be elementwise would give wrong roots and derivatives. The
  // seeds are powers of 2, which scale the tangents of an elementwise function exactly.
  SDVariable CheckedForCoupling(const SDVariable& root) const {
    const SDVariable x = Identity(root);
    const SDVariable y = (*this)(x);
    const SDVariable irregular = IrregularLike(x, 0);
    const SDVariable seeds = Sign(irregular) * Select(Abs(irregular) > 1, 2, FullLike(x, 0.5));
    SDVariable slopes;
    try {
      slopes = Jvp({y}, {x}, {FullLike(x, 1)}).front();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kNotDifferentiable) throw;
      return root;  // `FixedPoint` can do without derivatives.
    }
    const SDVariable difference = Jvp({y}, {x}, {seeds}).front() / seeds - slopes;
    const SDVariable tolerance =
        std::sqrt(EpsilonOf(x.dtype())) * Abs(slopes) + kUnderflowAllowance;
    return Check(root, Not(Abs(difference) > tolerance),
                 "the function is said to be elementwise, but an element of its result depends on "
                 "other unknowns. Leave that option out.");
  }

  Dims shape_;
  bool elementwise_;
  TracedFunction traced_;
};

template <typename Options>
SearchLimits LimitsOf(const Options& options, const SDVariable& guess, double power_of_epsilon,
                      const ArgumentChecker& checker) {
  checker.RequireWideFloat(guess, "the guess");
  checker.RequireCount(options.max_iterations, "max_iterations");
  const double epsilon = EpsilonOf(guess.dtype());
  return {checker.NonNegative(options.relative_tolerance, std::pow(epsilon, power_of_epsilon),
                              "relative_tolerance"),
          checker.NonNegative(options.absolute_tolerance, epsilon, "absolute_tolerance"),
          options.max_iterations};
}

SolverOutcome FindRootOutcome(const SDVariable& status, const FindRootOptions& options) {
  return {status,
          options.on_failure,
          {{kNotFinite,
            "FindRoot: the function is NaN or infinite at the guess. Start inside its domain."},
           {kStalled,
            "FindRoot stalled: no step lowers the residual, as at a local minimum of its norm or "
            "where the slope is 0 or infinite. Check that a root exists, and start nearer to it."},
           {kRunning, Text("FindRoot did not converge in ", options.max_iterations,
                           " iterations. Start nearer to a root, scale the equations alike, or "
                           "raise max_iterations.")}}};
}

SolverOutcome FixedPointOutcome(const SDVariable& status, const FixedPointOptions& options) {
  return {status,
          options.on_failure,
          {{kNotFinite,
            "FixedPoint: an iterate is NaN or infinite, so the function is no contraction from "
            "this guess. Damp the function, or use FindRoot."},
           {kRunning, Text("FixedPoint did not converge in ", options.max_iterations,
                           " iterations. Raise max_iterations or the tolerances if the function is "
                           "a contraction, and otherwise damp it or use FindRoot.")}}};
}

}  // namespace

RootResult FindRoot(const RowFunction& function, const Input& guess,
                    const FindRootOptions& options) {
  const ArgumentChecker checker("FindRoot", guess.location());
  const SearchLimits limits = LimitsOf(options, guess, 1.0 / 2, checker);
  Ir& ir = guess.ir();
  const Ir::Transaction transaction(ir);
  const RowEquation equation(function, guess, options.elementwise, checker);
  const Ir::ScopedOrigin origin(ir, guess.location());
  const Variables results = Derive(ir, "find_root/", [&] {
    const RowFunction residual = std::cref(equation);
    const RootSearch search = SearchByDogleg(residual, ToRows(guess, options.elementwise), limits);
    return equation.Finish(residual, search, FindRootOutcome(search.status, options),
                           LinearMethod::kDense);
  });
  return {results[0], results[1], results[2]};
}

RootResult FixedPoint(const RowFunction& function, const Input& guess,
                      const FixedPointOptions& options) {
  const ArgumentChecker checker("FixedPoint", guess.location());
  const SearchLimits limits = LimitsOf(options, guess, 2.0 / 3, checker);
  Ir& ir = guess.ir();
  const Ir::Transaction transaction(ir);
  const RowEquation map(function, guess, options.elementwise, checker);
  const Ir::ScopedOrigin origin(ir, guess.location());
  const Variables results = Derive(ir, "fixed_point/", [&] {
    const RootSearch search =
        SearchByRepetition(std::cref(map), ToRows(guess, options.elementwise), limits);
    const LinearMethod method =
        options.elementwise
            ? LinearMethod::kDense
            : ChooseLinearMethod(options.linear_solver, search.x, LinearMethod::kGmres);
    return map.Finish([&](const SDVariable& x) { return map(x) - x; }, search,
                      FixedPointOutcome(search.status, options), method);
  });
  return {results[0], results[1], results[2]};
}

}  // namespace cotangent
