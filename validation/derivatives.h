// The derivatives that a validation looks at. Internal.

#ifndef COTANGENT_VALIDATION_DERIVATIVES_H_
#define COTANGENT_VALIDATION_DERIVATIVES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"
#include "cotangent/graph/ir.h"

namespace cotangent {

inline const SessionOptions kOnReference = {.device = Device::kReference};

// It goes by names, and so applies to any copy of a graph.
struct DerivativeRequest {
  Feeds feeds;
  std::vector<std::string> losses;
  std::vector<std::string> inputs;
  int order;
  uint64_t seed;
};

// The gradients of the sum over i of outputs[i] * weights[i], one for each input of the request.
struct Derivative {
  Variables outputs;
  std::vector<NDArray> weights;
  Variables gradients;
};

// One for each order: the first's outputs are the losses, and each next one's are the gradients
// before it. The weights are random, since equal ones hide errors that cancel or are misplaced.
std::vector<Derivative> AddDerivatives(Graph& graph, const DerivativeRequest& request);

Variables Lookup(const Graph& graph, const std::vector<std::string>& names);

// The largest magnitude among the finite elements, or 0.
double Magnitude(const NDArray& array);

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_DERIVATIVES_H_
