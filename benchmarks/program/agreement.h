// How far a workload's loss and gradients are from PyTorch's. agreement.py has the bounds.

#ifndef COTANGENT_BENCHMARKS_PROGRAM_AGREEMENT_H_
#define COTANGENT_BENCHMARKS_PROGRAM_AGREEMENT_H_

#include "cotangent/executors/session.h"

namespace cotangent::benchmarks {

// Relative, in the Euclidean norm. That of the gradients is the worst weight's.
struct Errors {
  double loss;
  double gradient;
};

// In float64 the graph is held to PyTorch. In float32, rounding puts a few units of a deep net on
// the other side of a kink, and each moves whole gradients. So those gradients are held to the
// float64 graph's with every unit on the side that it took in float32.
struct Agreement {
  Errors float64;
  Errors float32;
};

// `reference` is what `peers.py --dump` saved. The graph gets its weights.
Agreement CompareWithPyTorch(const Graph& graph, const NamedArrays& reference,
                             const SessionOptions& options);

}  // namespace cotangent::benchmarks

#endif  // COTANGENT_BENCHMARKS_PROGRAM_AGREEMENT_H_
