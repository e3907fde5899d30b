#ifndef COTANGENT_BENCHMARKS_PROGRAM_LARGE_GRAPH_H_
#define COTANGENT_BENCHMARKS_PROGRAM_LARGE_GRAPH_H_

#include <cstdint>

namespace cotangent::benchmarks {

// Builds a narrow residual net of so many nodes, differentiates it, and compiles and runs that.
// Gives the seconds that all of this took.
double TimeLargeGraph(int64_t nodes);

}  // namespace cotangent::benchmarks

#endif  // COTANGENT_BENCHMARKS_PROGRAM_LARGE_GRAPH_H_
