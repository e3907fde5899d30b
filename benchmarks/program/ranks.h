// Data-parallel steps.

#ifndef COTANGENT_BENCHMARKS_PROGRAM_RANKS_H_
#define COTANGENT_BENCHMARKS_PROGRAM_RANKS_H_

#include <cstdint>

#include "cotangent/benchmarks/workloads.h"
#include "cotangent/training/parallel/communicator.h"

namespace cotangent::benchmarks {

// The median seconds of a step, in which each rank trains on the workload's whole batch. One rank
// takes plain steps, and exchanges nothing.
double TimeOnRanks(Workload workload, const std::shared_ptr<Communicator>& ranks,
                   const SessionOptions& options, double seconds);

}  // namespace cotangent::benchmarks

#endif  // COTANGENT_BENCHMARKS_PROGRAM_RANKS_H_
