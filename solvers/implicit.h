// Gives a solution the derivatives that its equation implies, in the place of those of its search.
// Nothing of them is built until one is asked for. Internal.

#ifndef COTANGENT_SOLVERS_IMPLICIT_H_
#define COTANGENT_SOLVERS_IMPLICIT_H_

#include <cstdint>
#include <optional>

#include "cotangent/graph/op_descriptor.h"
#include "cotangent/solvers/iteration.h"

namespace cotangent {

namespace ops {
inline constexpr OpHandle kImplicitRoot{"implicit_root"};
inline constexpr OpHandle kStationaryValue{"stationary_value"};
}  // namespace ops

// The function behind a node of one of those two ops is the body of a scan. Its parameters are the
// unknowns, which a root gives itself, and then the node's other inputs from this one on.
inline constexpr int kFirstImplicitArgument = 3;
// That scan. Nothing if the graph has been changed so that there is none.
std::optional<NodeView> StoredScanOf(const NodeView& op);

// For the linear systems of the derivatives.
enum class LinearMethod : uint8_t { kDense, kGmres, kConjugateGradients };

// What `solver` means for those rows, given the `iterative` method that suits the problem.
LinearMethod ChooseLinearMethod(LinearSolver solver, const SDVariable& x, LinearMethod iterative);

// The rows `x`, as the root of `residual`: dx = -(d residual / dx)^-1 d residual, for a change in
// the variables that `residual` captures. Where a row has not `converged`, or its linear system
// cannot be solved, a derivative throws, or with `kFlag` is NaN unless its seed is 0.
SDVariable ImplicitRoot(const RowFunction& residual, const SDVariable& x,
                        const SDVariable& converged, LinearMethod method, OnFailure on_failure);

// `value`, which is [..., 1], as `objective` at a stationary point `x` that has implicit
// derivatives. By the envelope theorem its first derivative holds x fixed, and so needs no linear
// system and no regular Hessian.
SDVariable StationaryValue(const RowFunction& objective, const SDVariable& value,
                           const SDVariable& x, const SDVariable& converged);

}  // namespace cotangent

#endif  // COTANGENT_SOLVERS_IMPLICIT_H_
