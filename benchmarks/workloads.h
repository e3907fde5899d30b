// The benchmark's models, built through the public API. torch_models.py is their definition.

#ifndef COTANGENT_BENCHMARKS_WORKLOADS_H_
#define COTANGENT_BENCHMARKS_WORKLOADS_H_

#include <string>
#include <string_view>
#include <vector>

#include "cotangent/executors/session.h"
#include "cotangent/graph/graph.h"

namespace cotangent::benchmarks {

// The trainable variables are in the order of PyTorch's parameters, with dense weights transposed
// to [inputs, outputs]. The placeholders are "x" and "y", and the batch size is symbolic.
struct Workload {
  Graph graph;
  SDVariable loss;
  Feeds batch;
};

std::vector<std::string> WorkloadNames();
// Those, and then the ones of other_models.h.
std::vector<std::string> AllWorkloadNames();
// `batch_size` 0 means the benchmark's own.
Workload MakeWorkload(std::string_view name, int64_t batch_size = 0);

}  // namespace cotangent::benchmarks

#endif  // COTANGENT_BENCHMARKS_WORKLOADS_H_
