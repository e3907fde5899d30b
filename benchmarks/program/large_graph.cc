#include "cotangent/benchmarks/program/large_graph.h"

#include <chrono>

#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {

double TimeLargeGraph(int64_t nodes) {
  constexpr int64_t kWidth = 4;
  constexpr int64_t kNodesOfLayer = 4;
  const auto start = std::chrono::steady_clock::now();
  Graph graph;
  uint64_t count = 0;
  const auto weight = [&](const Shape& shape) {
    ++count;
    return graph.Variable("p" + std::to_string(count),
                          NDArray::RandomUniform(shape, count, {-0.5, 0.5}));
  };
  SDVariable h = graph.Placeholder("x", DataType::kFloat32, {"batch", kWidth});
  for (int64_t layer = 0; layer < nodes / kNodesOfLayer; ++layer) {
    h += Tanh(MatMul(h, weight({kWidth, kWidth})) + weight({kWidth}));
  }
  const Session session(graph);
  session.Eval({{"x", NDArray::Ones({2, kWidth})}}, Gradients(Sum(h), graph.TrainableVariables()));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace cotangent::benchmarks
