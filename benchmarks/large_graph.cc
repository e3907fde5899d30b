#include "cotangent/benchmarks/large_graph.h"

#include "cotangent/benchmarks/layers.h"
#include "cotangent/cotangent.h"

namespace cotangent::benchmarks {

void CompileLargeGraph(int64_t nodes) {
  constexpr int64_t kWidth = 4;
  constexpr int64_t kNodesOfLayer = 4;
  Graph graph;
  Layers net(graph);
  SDVariable h = graph.Placeholder("x", DataType::kFloat32, {"batch", kWidth});
  for (int64_t layer = 0; layer < nodes / kNodesOfLayer; ++layer) {
    h += Tanh(MatMul(h, net.Weight({kWidth, kWidth}, kWidth)) + net.Weight({kWidth}, kWidth));
  }
  Session(graph).Eval({{"x", NDArray::Ones({2, kWidth})}},
                      Gradients(Sum(h), graph.TrainableVariables()));
}

}  // namespace cotangent::benchmarks
