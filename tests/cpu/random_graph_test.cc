// Random graphs on the CPU, against the reference executor.

#include "cotangent/tests/cpu/random_graph.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "cotangent/cotangent.h"
#include "cotangent/executors/cpu/cpu_backend.h"
#include "cotangent/executors/runtime/graph_runner.h"

namespace cotangent {
namespace {

struct Memory {
  bool unshared;
  bool poisoned;
};

class RandomGraphTest : public ::testing::TestWithParam<Memory> {
 protected:
  // The tolerance is a share of the largest element, or of 1.
  static void ExpectTheReferencesValues(Graph& graph, const std::vector<SDVariable>& outputs,
                                        double tolerance) {
    const std::unique_ptr<Backend> backend =
        MakeCpuBackend({}, {.unshared = GetParam().unshared, .poisoned = GetParam().poisoned});
    const std::vector<NDArray> actual =
        GraphRunner(*backend, graph.ir().shared_from_this(), IdsOf(outputs)).Run({});
    const std::vector<NDArray> expected =
        Session(graph, {.device = Device::kReference}).Eval({}, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      double largest = 1;
      if (expected[i].dtype() == DataType::kFloat32) {
        for (const double x : expected[i].ToVector<double>())
          largest = std::max(largest, std::abs(x));
      }
      ASSERT_EQ(DescribeDifference(actual[i], expected[i], {tolerance, tolerance * largest}),
                std::nullopt)
          << outputs[i].name() << '\n'
          << graph.Summary();
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Buffers, RandomGraphTest,
                         ::testing::Values(Memory{false, false}, Memory{false, true},
                                           Memory{true, true}),
                         [](const auto& memory) {
                           return std::string(memory.param.unshared ? "Unshared" : "Shared") +
                                  (memory.param.poisoned ? "AndPoisoned" : "");
                         });

// Here any difference is a fault and not rounding.
TEST_P(RandomGraphTest, Float64MatchesTheReference) {
  for (uint32_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Graph graph;
    ExpectTheReferencesValues(graph, RandomGraph(graph, seed, DataType::kFloat64).Outputs(), 1e-9);
  }
}

// Most kernels serve this type alone.
TEST_P(RandomGraphTest, Float32MatchesTheReference) {
  for (uint32_t seed = 1000; seed < 1150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Graph graph;
    ExpectTheReferencesValues(graph, RandomGraph(graph, seed, DataType::kFloat32).Outputs(), 1e-3);
  }
}

}  // namespace
}  // namespace cotangent
