// The derivatives that a validation looks at. Internal.

#ifndef COTANGENT_VALIDATION_CHECKS_DERIVATIVES_H_
#define COTANGENT_VALIDATION_CHECKS_DERIVATIVES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"
#include "cotangent/validation/checks/test_plan.h"

namespace cotangent {

// The gradients of the sum over i of outputs[i] * weights[i], one for each input of the request.
struct Derivative {
  Variables outputs;
  std::vector<NDArray> weights;
  Variables gradients;
};

// One for each order: the first's outputs are the losses, and each next one's are the gradients
// before it. The weights are random, since equal ones hide errors that cancel or are misplaced.
std::vector<Derivative> AddDerivatives(Graph& graph, const TestRequest& request);

// A new variable that holds `value`, and has the symbolic shape of `like`, as it would in training.
SDVariable HeldLike(Graph& graph, const SDVariable& like, const NDArray& value);

// Adds the ops that `values` are computed with, those in loops and branches too. With `wrt`, only
// those on a differentiable path from one of these.
void CollectOps(const Variables& values, const std::optional<Variables>& wrt,
                std::set<std::string>& ops);

Variables FloatsAmong(Variables variables);

// The largest magnitude among the finite elements, or 0.
double Magnitude(const NDArray& array);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_CHECKS_DERIVATIVES_H_
