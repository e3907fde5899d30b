// Derivatives as scientific programs and controllers ask for them, all in float64. jax_problems.py
// and casadi_problems.py have the same problems for the peers.

#ifndef COTANGENT_BENCHMARKS_SOLVERS_PROBLEM_H_
#define COTANGENT_BENCHMARKS_SOLVERS_PROBLEM_H_

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {

using Values = std::vector<SDVariable>;

struct Problem {
  // A placeholder of fixed sizes, with the value that it is fed.
  SDVariable Input(const std::string& name, const NDArray& value) {
    feeds[name] = value;
    return graph.Placeholder(name, value.dtype(), Dims(value.shape().begin(), value.shape().end()));
  }
  // A constant that the peers need too.
  SDVariable Constant(const std::string& name, const NDArray& value) {
    constants[name] = value;
    return graph.Constant(value);
  }

  Graph graph;
  Feeds feeds;
  NamedArrays constants;
};

// Each builds its graph, and returns what is to be timed. The default float type is float64.
using Problems = std::vector<std::pair<std::string, std::function<Values(Problem&)>>>;

// From the definitions of the GradBench suite.
Problems GradBenchProblems();
// Trajectory optimisation, kinematics and a small network.
Problems ControlProblems();

inline NDArray Normal(const Shape& shape, uint64_t seed, double deviation = 1, double mean = 0) {
  return NDArray::RandomNormal(shape, seed, {mean, deviation}, DataType::kFloat64);
}

}  // namespace cotangent::benchmarks

#endif  // COTANGENT_BENCHMARKS_SOLVERS_PROBLEM_H_
