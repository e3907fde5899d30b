#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "cotangent/benchmarks/workloads.h"
#include "cotangent/cotangent.h"

namespace {

std::atomic<int64_t> allocations = 0;

}  // namespace

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace cotangent {
namespace {

template <typename Body>
int64_t AllocationsOf(const Body& body) {
  body();
  const int64_t before = allocations;
  body();
  return allocations - before;
}

TEST(AllocationTest, AWarmStepAllocatesOnlyTheLossThatItReturns) {
  const int64_t for_the_loss = AllocationsOf([] { return std::vector(1, NDArray::Empty({})); });
  for (const auto& [name, batch_size] : {std::pair("tiny_mlp", 32),
                                         {"mlp", 128},
                                         {"lenet", 8},
                                         {"resnet20", 2},
                                         {"lstm", 2},
                                         {"transformer", 1},
                                         {"pinn", 64}}) {
    benchmarks::Workload workload = benchmarks::MakeWorkload(name, batch_size);
    Trainer trainer(workload.graph, workload.loss, Adam{});
    EXPECT_LE(AllocationsOf([&] { trainer.Step(workload.batch); }), for_the_loss) << name;
  }
}

TEST(AllocationTest, TheStepsOfAScanAllocateNothing) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"steps", 8});
  const auto step = [](const auto& state, const auto& row) {
    return ScanResult{{Tanh(state[0] + row[0])}};
  };
  const SDVariable gradient = Gradient(Scan({Full(graph, {8}, 0)}, {x}, step).state[0], x);
  const Session session(graph);
  const auto count = [&](int64_t steps) {
    const Feeds feeds = {{"x", NDArray::Ones({steps, 8})}};
    return AllocationsOf([&] { return session.Eval(feeds, gradient); });
  };
  EXPECT_EQ(count(500), count(2));
}

}  // namespace
}  // namespace cotangent
