// Choices that several numerical solvers offer.

#ifndef COTANGENT_SOLVERS_OPTIONS_H_
#define COTANGENT_SOLVERS_OPTIONS_H_

#include <cstdint>

namespace cotangent {

// What a run does when a solver does not converge.
enum class OnFailure : uint8_t {
  kThrow,  // Throws `kOutOfRange`, with the cause and a remedy.
  kFlag,   // Goes on, with false in the result's `converged`.
};

// How the linear system of an implicit derivative is solved.
enum class LinearSolver : uint8_t {
  kAuto,       // Dense if there are known to be at most 256 unknowns, and otherwise iterative.
  kDense,      // Forms the n-by-n Jacobian or Hessian, and factors it.
  kIterative,  // A Krylov method, which needs only products with that matrix.
};

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_OPTIONS_H_
