// Weights that stay on the GPU, and steps that fail.

#include "cotangent/tests/cuda/fixture.h"

namespace cotangent {
namespace {

using TrainingTest = CudaTest;
using ResidencyTest = StandInTest;

// The weights after steps on these devices, each by a trainer of its own.
NDArray AfterSteps(const std::vector<Device>& devices, bool through_files = false) {
  Graph graph = Classifier().graph;
  for (size_t i = 0; i < devices.size(); ++i) {
    Trainer(graph, graph.Get("loss"), Adam{.learning_rate = 0.1}, {.device = devices[i]})
        .Step(Classifier::Batch(6, i));
    if (through_files) graph = Deserialize(Serialize(graph));
  }
  return graph.Clone().Get("weights").value();
}

TEST_F(TrainingTest, WeightsAndUpdaterStateFollowTheTrainerFromDeviceToDevice) {
  using enum Device;
  const NDArray expected = AfterSteps({kCpu, kCpu, kCpu, kCpu, kCpu});
  EXPECT_TRUE(AllClose(AfterSteps({kCuda, kCpu, kCuda, kCuda, kCpu}), expected, {1e-4, 1e-5}));
  EXPECT_TRUE(
      AllClose(AfterSteps({kCuda, kCuda, kCuda, kCuda, kCuda}, true), expected, {1e-4, 1e-5}));
}

TEST_F(TrainingTest, EveryReaderAndWriterSeesTheLatestWeights) {
  Classifier model;
  const Feeds batch = Classifier::Batch(6);
  Trainer trainer(model.graph, model.loss, Sgd{.learning_rate = 0.5}, kOnGpu);
  const Session on_cpu(model.graph);
  const Session on_gpu(model.graph, kOnGpu);
  for (int step = 0; step < 4; ++step) {
    const double expected = on_cpu.Eval(batch, model.loss).Item();
    EXPECT_NEAR(on_gpu.Eval(batch, model.loss).Item(), expected, 1e-5);
    EXPECT_NEAR(trainer.Step(batch), expected, 1e-5);
  }
  EXPECT_EQ(trainer.steps_taken(), 4);

  model.weights.SetValue(NDArray::Zeros({8, 5}));
  EXPECT_NEAR(trainer.Step(batch), std::log(5), 1e-6);
  const double trained = on_gpu.Eval(batch, model.loss).Item();
  trainer.Step(batch);
  const double before_freezing = on_gpu.Eval(batch, model.loss).Item();
  EXPECT_LT(before_freezing, trained);
  model.weights.Freeze();
  EXPECT_NEAR(trainer.Step(batch), before_freezing, 1e-6);
}

TEST_F(TrainingTest, BadDataInAnyStepChangesNothing) {
  Configure({.deterministic = true});
  Classifier model;
  Classifier undisturbed;
  Trainer trainer(model.graph, model.loss, Adam{}, kOnGpu);
  Trainer twin(undisturbed.graph, undisturbed.loss, Adam{}, kOnGpu);
  for (int step = 0; step < 5; ++step) {
    Feeds bad = Classifier::Batch(6);
    bad["labels"].Set({4}, 5);
    EXPECT_REFUSED(trainer.Step(bad), kOutOfRange, "See element 4, which is 5");
    bad["ids"].Set({1}, -21);
    EXPECT_REFUSED(trainer.Step(bad), kOutOfRange, "index -21 is out of range");
    EXPECT_EQ(trainer.Step(Classifier::Batch(6, step)), twin.Step(Classifier::Batch(6, step)));
  }
  EXPECT_EQ(Serialize(model.graph), Serialize(undisturbed.graph));
}

TEST_F(TrainingTest, TooLargeABatchChangesNothing) {
  Classifier model;
  Trainer trainer(model.graph, model.loss, Adam{}, kOnGpu);
  trainer.Step(Classifier::Batch(6));
  const std::string saved = Serialize(model.graph);
  Configure({.max_allocation_bytes = 2 << 20});
  EXPECT_REFUSED(trainer.Step(Classifier::Batch(100'000)), kOutOfMemory, "max_allocation_bytes");
  EXPECT_EQ(Serialize(model.graph), saved);
  EXPECT_GT(trainer.Step(Classifier::Batch(6)), 0);
}

TEST_F(ResidencyTest, AWarmStepIsOneGraphAndMovesOnlyTheBatchAndTheLoss) {
  Classifier model;
  Trainer trainer(model.graph, model.loss, Adam{}, kOnGpu);
  const auto step = [&] { trainer.Step(Classifier::Batch(6)); };
  for (int warm_up = 0; warm_up < 3; ++warm_up) step();
  EXPECT_EQ(Count(&Calls::bytes_to_device, step), 2 * 6 * 8);
  EXPECT_EQ(Count(&Calls::bytes_to_host, step), 4 + 8);  // The loss and the fault word.
  EXPECT_EQ(Count(&Calls::graph_launches, step), 1);
  EXPECT_EQ(Count(&Calls::synchronizations, step), 1);
  EXPECT_EQ(Count(&Calls::kernel_launches, step), 0);
  EXPECT_EQ(Count(&Calls::allocations, step), 0);
  EXPECT_EQ(Count(&Calls::bytes_to_host, [&] { model.weights.value(); }), 8 * 5 * 4);
}

TEST_F(ResidencyTest, NoRoomOnTheDeviceChangesNothing) {
  Classifier model;
  Trainer trainer(model.graph, model.loss, Adam{}, kOnGpu);
  trainer.Step(Classifier::Batch(6));
  const std::string saved = Serialize(model.graph);
  Configure({.cache_allocations = false});
  NDArray::EmptyOn(Device::kCuda, {});  // Empties the cache.
  const int64_t limit = controls->memory_limit.exchange(controls->live_bytes + (1 << 20));
  EXPECT_REFUSED(trainer.Step(Classifier::Batch(50'000)), kOutOfMemory, "the GPU has no room");
  controls->memory_limit = limit;
  EXPECT_EQ(Serialize(model.graph), saved);
  EXPECT_GT(trainer.Step(Classifier::Batch(50'000)), 0);
}

TEST_F(ResidencyTest, AFailedCallIsNamedAndTheNextStepWorks) {
  for (const char* call :
       {"cuMemcpyHtoDAsync", "cuLaunchKernel", "cublasGemmEx_64", "cuStreamBeginCapture",
        "cuStreamEndCapture", "cuGraphInstantiate", "cuGraphLaunch"}) {
    SCOPED_TRACE(call);
    Classifier model;
    Trainer trainer(model.graph, model.loss, Sgd{}, kOnGpu);
    for (int warm_up = 0; warm_up < 2; ++warm_up) trainer.Step(Classifier::Batch(6));
    const std::string saved = Serialize(model.graph);
    controls->FailCall(call);
    EXPECT_REFUSED(trainer.Step(Classifier::Batch(6)), kDevice, call);
    EXPECT_EQ(Serialize(model.graph), saved);
    EXPECT_GT(trainer.Step(Classifier::Batch(6)), 0);
  }
}

}  // namespace
}  // namespace cotangent
