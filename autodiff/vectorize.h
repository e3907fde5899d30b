// Many evaluations or derivatives at once. The batch becomes an axis of each op, so there is a loop
// only around an op that cannot take one, such as a `While` whose trip count varies by example. The
// results are ordinary variables, and can be part of a further loss.

#ifndef COTANGENT_AUTODIFF_VECTORIZE_H_
#define COTANGENT_AUTODIFF_VECTORIZE_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

// What `function` gives for each position along the first axis of `examples`, stacked. It is called
// once, with one example, and may use any variable from around it. Random ops inside it draw the
// same numbers for every example. Only what it returns remains in the graph. To a derivative taken
// inside it, the example is an input of its own, whatever `examples` were computed from.
std::vector<SDVariable> Vectorize(
    const std::vector<SDVariable>& examples,
    const std::function<std::vector<SDVariable>(const std::vector<SDVariable>& example)>& function);

struct JacobianOptions {
  enum class Mode : uint8_t {
    kAuto,     // Forward if x is known to have fewer elements than y.
    kForward,  // The work grows with the size of x.
    kReverse,  // The work grows with the size of y.
  };
  Mode mode = Mode::kAuto;
};

// dy[i...] / dx[j...] at [i..., j...].
SDVariable Jacobian(const SDVariable& y, const SDVariable& x, JacobianOptions options = {});

// The second derivatives of the sum of `loss`, by x[i...] and x[j...], at [i..., j...].
SDVariable Hessian(const SDVariable& loss, const SDVariable& x);

// For each example, the gradients that `loss` would have if the batch held that example alone,
// stacked along a new first axis. `batch` is the named size that all the placeholders with examples
// have for it. Each example sees the random numbers that it has in the batch.
std::vector<SDVariable> PerExampleGradients(const SDVariable& loss,
                                            const std::vector<SDVariable>& wrt, const Dim& batch);

}  // namespace cotangent

#endif  // COTANGENT_AUTODIFF_VECTORIZE_H_
