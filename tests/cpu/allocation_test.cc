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

TEST(AllocationTest, APreparedCallAllocatesNothing) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat64, {"rows", 40});
  const SDVariable n = graph.Placeholder("n", DataType::kInt64, {});
  const SDVariable w =
      graph.Variable("w", NDArray::RandomNormal({40, 40}, 1, {}, DataType::kFloat64));
  using Values = std::vector<SDVariable>;
  const auto step = [&](const Values& s) {
    const Values next = Cond(
        s[0] < 2, [&] { return Values{Tanh(MatMul(s[1], w))}; },
        [&] { return Values{Softmax(MatMul(s[1], w, {.transpose_b = true}))}; });
    return Values{s[0] + 1, next[0]};
  };
  const SDVariable y = While({ZerosLike(n), x}, [&](const Values& s) { return s[0] < n; }, step)[1];
  const NDArray in = NDArray::Ones({40, 30}, DataType::kFloat64).Permute({1, 0});
  const NDArray count = NDArray::Scalar<int64_t>(1);
  const NDArray out = NDArray::Empty({30, 40}, DataType::kFloat64, Order::kF);
  const auto allocations_of = [](PreparedCall& call) {
    const int64_t before = allocations;
    call.Run();
    return allocations - before;
  };

  PreparedCall value(graph, {{"x", in}, {"n", count}}, {{y.name(), out}});
  value.Run();
  count.Fill(5);  // This takes the other branch for the first time.
  w.SetValue(w.value() * 2);
  EXPECT_EQ(allocations_of(value), 0);

  PreparedCall slope(graph, {{"x", in}, {"n", count}}, {{Gradient(y, x).name(), out}});
  slope.Run();
  count.Fill(3);
  EXPECT_EQ(allocations_of(slope), 0);
}

TEST(AllocationTest, SmallSolvesAndTheirGradientsAllocateOnlyTheirResult) {
  for (const int64_t side : {2, 12}) {
    Graph graph;
    const SDVariable a = graph.Placeholder("a", DataType::kFloat64, {side, side});
    const SDVariable y = Sum(Solve(a, At(a, 0) + 1)) + Sum(Inverse(a)) + Determinant(a);
    const SDVariable gradient = Gradient(y, a);
    const SDVariable doubled = a + a;
    const Session session(graph);
    const Feeds feeds = {{"a", NDArray::RandomNormal({side, side}, 1, {0, 1}, DataType::kFloat64)}};
    EXPECT_EQ(AllocationsOf([&] { return session.Eval(feeds, gradient); }),
              AllocationsOf([&] { return session.Eval(feeds, doubled); }));
  }
}

}  // namespace
}  // namespace cotangent
