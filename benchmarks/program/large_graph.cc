#include "cotangent/benchmarks/program/large_graph.h"

#include <chrono>

#include "cotangent/benchmarks/layers.h"
#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {

double TimeLargeGraph(int64_t nodes) {
  constexpr int64_t kWidth = 4;
  constexpr int64_t kNodesOfLayer = 4;
  const auto start = std::chrono::steady_clock::now();
  Graph graph;
  Layers net(graph);
  SDVariable h = graph.Placeholder("x", DataType::kFloat32, {"batch", kWidth});
  for (int64_t layer = 0; layer < nodes / kNodesOfLayer; ++layer) {
    h += Tanh(MatMul(h, net.Weight({kWidth, kWidth}, kWidth)) + net.Weight({kWidth}, kWidth));
  }
  const Session session(graph);
  session.Eval({{"x", NDArray::Ones({2, kWidth})}}, Gradients(Sum(h), graph.TrainableVariables()));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace cotangent::benchmarks
