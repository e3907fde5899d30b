// Runs on the GPU: replay, control flow, host ops, threads, and the settings.

#include <algorithm>
#include <thread>

#include "cotangent/tests/cuda/fixture.h"

namespace cotangent {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

using SessionTest = CudaTest;
using CallsTest = StandInTest;
using Vs = std::vector<SDVariable>;

// Runs with new values each time, and often enough for all that is static to be replayed.
void ExpectRunsLikeReference(const Session& session, const Graph& graph, const Vs& outputs,
                             const Shape& shape, Device fed_on = Device::kCpu) {
  for (uint64_t seed = 0; seed < 5; ++seed) {
    const Feeds feeds = {{"x", NDArray::RandomNormal(shape, seed).To(fed_on)}};
    const std::vector<NDArray> actual = session.Eval(feeds, outputs);
    const std::vector<NDArray> expected = Session(graph, kOnReference).Eval(feeds, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(DescribeDifference(actual[i], expected[i], {1e-4, 1e-5}), std::nullopt) << seed;
    }
  }
}

SDVariable Recurrent(const SDVariable& x) {
  const auto step = [](const Vs& h, const Vs& row) {
    return ScanResult{{Tanh(h[0] * Sum(row[0]) + row[0])}, {}};
  };
  return Scan({Sum(x, {0})}, {x}, step).state[0];
}

TEST_F(SessionTest, LoopsBranchesAndHostOpsCutAPlanIntoPartsThatReplay) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {3, 3});
  const SDVariable doubled = While(
      {Abs(x) + 0.01}, [](const Vs& s) { return Sum(s[0]) < 100; },
      [](const Vs& s) { return Vs{s[0] + Mean(Softmax(s[0]) * s[0], {0})}; })[0];
  const SDVariable chosen =
      Cond(Sum(x) > 0, [&] { return Vs{Recurrent(x)}; }, [&] { return Vs{Max(x, {1})}; })[0];
  const SDVariable loss = Sum(Cholesky(MatMul(x, Transpose(x)) + Eye(graph, 3))) +
                          Mean(doubled * chosen) + Sum(Recurrent(Sin(x)));
  ExpectRunsLikeReference(Session(graph, kOnGpu), graph, {loss, Gradient(loss, x)}, {3, 3});
}

TEST_F(SessionTest, AFaultInsideALoopEndsItAndNamesTheNode) {
  Graph graph;
  const SDVariable start = graph.Placeholder("start", DataType::kInt64, {});
  const SDVariable next = graph.Constant(Array("[1, 0, 7, 4, -1]", DataType::kInt64));
  const SDVariable end = While(
      {start}, [](const Vs& at) { return at[0] >= 0; },
      [&](const Vs& at) { return Vs{Gather(next, at[0]).Rename("hop")}; })[0];
  const Session session(graph, kOnGpu);
  // The bad index is read as 0, from where the walk would never end.
  EXPECT_REFUSED(session.Eval({{"start", NDArray::Scalar<int64_t>(2)}}, end), kOutOfRange,
                 "\"hop\": index 7");
  EXPECT_EQ(session.Eval({{"start", NDArray::Scalar<int64_t>(3)}}, end).Item(), -1);
}

TEST_F(SessionTest, ConvolutionTakesRowsOfALoopAtAnyAlignment) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {4, 1, 1, 3, 3});
  const SDVariable w = graph.Variable("w", NDArray::RandomNormal({1, 1, 3, 3}, 1));
  const auto step = [&](const Vs& s, const Vs& row) {
    return ScanResult{s, {Conv2d(row[0], w, {.pads = {1}})}};
  };
  const SDVariable y = Scan({Sum(x)}, {x}, step).outputs[0];
  ExpectRunsLikeReference(Session(graph, kOnGpu), graph, {y, Gradient(Sum(Square(y)), w)},
                          {4, 1, 1, 3, 3});
}

TEST_F(SessionTest, ThreadsShareASession) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {"batch", 4});
  const Vs outputs = {Recurrent(MatMul(x, graph.Variable("w", NDArray::RandomNormal({4, 4}, 1))))};
  const Session session(graph, kOnGpu);
  std::vector<std::jthread> threads(6);
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&, batch = 2 + static_cast<int64_t>(i % 2)] {
      ExpectRunsLikeReference(session, graph, outputs, {batch, 4});
    });
  }
}

TEST_F(SessionTest, RandomNumbersAreTheCpus) {
  Graph graph;
  const Vs draws = {RandomUniform(graph, {999}),
                    Dropout(graph.Constant(NDArray::Ones({50, 7})), 0.3),
                    RandomNormal(graph, {999})};
  const auto actual = Session(graph, {.device = Device::kCuda, .training = true}).Eval({}, draws);
  const auto expected = Session(graph, {.training = true}).Eval({}, draws);
  EXPECT_TRUE(Identical(actual[0], expected[0]));
  EXPECT_TRUE(Identical(actual[1], expected[1]));
  EXPECT_TRUE(AllClose(actual[2], expected[2], {1e-6, 1e-6}));  // Through log and cos.
}

TEST_F(SessionTest, AHostOpIsReportedOnceOrRefused) {
  Graph graph;
  const SDVariable root =
      Cholesky(graph.Placeholder("x", DataType::kFloat32, {"n", 1, 1})).Rename("root");
  const auto run = [&] {
    const Session session(graph, kOnGpu);
    for (const int64_t n : {2, 3}) session.Eval({{"x", NDArray::Ones({n, 1, 1})}}, root);
  };
  Configure({.host_ops = CudaSettings::HostOps::kAllow});
  run();
  EXPECT_THAT(logged, IsEmpty());
  Configure({});
  run();
  EXPECT_THAT(logged, testing::ElementsAre(HasSubstr("\"root\" has no GPU kernel")));
  Configure({.host_ops = CudaSettings::HostOps::kRefuse});
  EXPECT_REFUSED(run(), kUnsupported, "\"root\": the op has no GPU kernel");
}

TEST_F(SessionTest, Tf32OnlyOnRequest) {
  const NDArray x = NDArray::Full({64, 64}, 1 + 0x1p-12).To(Device::kCuda);
  const auto products = [](SDVariable a) {
    const SDVariable eye = Cast(
        Equal(ExpandDims(CumSum(OnesLike(Sum(a, {0})), 0), {1}), CumSum(OnesLike(Sum(a, {0})), 0)),
        a.dtype());
    return Vs{MatMul(a, eye), Conv2d(Reshape(a, {1, 64, 8, 8}), Reshape(eye, {64, 64, 1, 1}))};
  };
  for (const NDArray& y : Eager(products, x)) EXPECT_EQ(Min(y).Item(), 1.000244140625);
  Configure({.allow_tf32 = true});
  EXPECT_EQ(Max(Eager(products, x)[0]).Item(), 1);
}

TEST_F(SessionTest, DebugLogsEachStep) {
  Configure({.debug = true});
  Classifier model;
  Session(model.graph, kOnGpu).Eval(Classifier::Batch(3), model.loss);
  EXPECT_THAT(logged, Contains(testing::ContainsRegex(" us .*matmul")));
}

TEST_F(SessionTest, SenselessSettingsAreRefused) {
  EXPECT_REFUSED(SetCudaSettings({.max_block_size = 31}), kInvalidArgument, "max_block_size");
  EXPECT_REFUSED(SetCudaSettings({.max_grid_size = 0}), kInvalidArgument, "max_grid_size");
  EXPECT_REFUSED(SetCudaSettings({.max_allocation_bytes = -1}), kInvalidArgument,
                 "max_allocation_bytes");
  EXPECT_FALSE(CudaDeviceName().empty());
  EXPECT_REFUSED(SetCudaSettings({.device = 1}), kInvalidArgument, "already uses CUDA device 0");
}

TEST_F(CallsTest, AWholeScanIsOneGraphWhereverItsFeedsAndResultsLie) {
  Graph graph;
  const Vs outputs = {Recurrent(graph.Placeholder("x", DataType::kFloat32, {30, 4}))};
  const Session session(graph, {.device = Device::kCuda, .results_on_device = true});
  ExpectRunsLikeReference(session, graph, outputs, {30, 4}, Device::kCuda);
  const NDArray batches = NDArray::Ones({2, 30, 4}).To(Device::kCuda);
  const auto run = [&] {
    EXPECT_EQ(session.Eval({{"x", batches.At(1)}}, outputs[0]).device(), Device::kCuda);
  };
  EXPECT_EQ(Count(&Calls::graph_launches, run), 1);
  EXPECT_EQ(Count(&Calls::kernel_launches, run), 0);
  EXPECT_EQ(Count(&Calls::bytes_to_host, run), 0);
  EXPECT_GT(session.arena_bytes(), 0);
}

TEST_F(CallsTest, ANewBatchSizeCompilesNothing) {
  Classifier model;
  Trainer trainer(model.graph, model.loss, Adam{}, kOnGpu);
  trainer.Step(Classifier::Batch(32));
  for (const int64_t size : {2, 7, 8, 20, 33, 9001}) {
    EXPECT_EQ(Count(&Calls::programs_compiled, [&] { trainer.Step(Classifier::Batch(size)); }), 0)
        << size;
  }
}

TEST_F(CallsTest, DeterministicModeUsesNoAtomics) {
  const auto gradients = [] {
    Classifier model;
    const SDVariable w = model.graph.Variable("w", NDArray::Ones({2, 1, 2, 2}));
    const SDVariable loss =
        model.loss + Sum(Square(Conv2d(Reshape(model.weights, {2, 1, 4, 5}), w)));
    Session(model.graph, kOnGpu)
        .Eval(Classifier::Batch(9), Gradients(loss, model.graph.TrainableVariables()));
  };
  EXPECT_GT(Count(&Calls::atomic_adds, gradients), 0);
  EXPECT_GT(Count(&Calls::nondeterministic_convolutions, gradients), 0);
  Configure({.deterministic = true});
  EXPECT_EQ(Count(&Calls::atomic_adds, gradients), 0);
  EXPECT_EQ(Count(&Calls::nondeterministic_convolutions, gradients), 0);
}

// The stand-in ranks Winograd's method first in each pass, as cuDNN may.
TEST_F(CallsTest, WinogradsMethodTakesFiltersBeyond3x3OnlyWithTf32) {
  const auto passes_by_winograd = [&](int64_t taps, bool allow_tf32) {
    Configure({.allow_tf32 = allow_tf32, .verbose = true});
    logged.clear();
    Graph graph;
    const SDVariable x = graph.Variable("x", NDArray::Ones({2, 32, 32 + taps, 32 + taps}));
    const SDVariable w = graph.Variable("w", NDArray::Ones({32, 32, taps, taps}));
    Session(graph, kOnGpu).Eval({}, Gradients(Sum(Square(Conv2d(x, w))), {x, w}));
    EXPECT_THAT(logged, Contains(HasSubstr("cuDNN takes pass")).Times(3));
    // `WINOGRAD_NONFUSED` is 7 forward, and 5 in both backward passes.
    return std::ranges::count_if(logged,
                                 testing::Matches(testing::ContainsRegex("algorithm [57] ")));
  };
  EXPECT_EQ(passes_by_winograd(3, /*allow_tf32=*/false), 3);
  EXPECT_EQ(passes_by_winograd(5, /*allow_tf32=*/false), 0);
  EXPECT_EQ(passes_by_winograd(5, /*allow_tf32=*/true), 3);
}

TEST_F(CallsTest, RunningSynchronouslyNamesTheNodeThatFails) {
  Configure({.asynchronous = false});
  Classifier model;
  const Session session(model.graph, kOnGpu);
  const auto run = [&] { session.Eval(Classifier::Batch(3), model.loss); };
  for (int i = 0; i < 4; ++i) EXPECT_EQ(Count(&Calls::graph_launches, run), 0);
  controls->FailCall("cublasGemmEx_64");
  EXPECT_REFUSED(run(), kDevice, "matmul \"matmul\": cublasGemmEx_64 failed");
}

TEST_F(CallsTest, FreedMemoryIsKeptUnlessThatIsTurnedOffOrRoomRunsOut) {
  const auto allocate = [](int64_t bytes) {
    return [=] { NDArray::EmptyOn(Device::kCuda, {bytes}, DataType::kUInt8); };
  };
  allocate(3'000'000)();
  EXPECT_EQ(Count(&Calls::allocations, allocate(2'999'000)), 0);

  const int64_t limit = controls->memory_limit.exchange(controls->live_bytes);
  EXPECT_GT(Count(&Calls::frees, allocate(1'234'567)), 0);
  controls->memory_limit = limit;

  Configure({.cache_allocations = false});
  allocate(1)();
  EXPECT_EQ(Count(&Calls::frees, allocate(3'000'000)), 1);
}

TEST_F(CallsTest, ATrainerThatIsGoneLeavesNothingOnTheDevice) {
  Configure({.cache_allocations = false});
  const auto train = [] {
    Classifier model;
    Trainer trainer(model.graph, model.loss, Adam{}, kOnGpu);
    for (int step = 0; step < 4; ++step) trainer.Step(Classifier::Batch(6));
  };
  train();
  EXPECT_EQ(Count(&Calls::live_bytes, train), 0);
}

}  // namespace
}  // namespace cotangent
