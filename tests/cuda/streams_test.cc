// Work that meets other streams: those of the pool, and those of other libraries.

#include <dlpack/dlpack.h>

#include <list>

#include "cotangent/core/dlpack.h"
#include "cotangent/kernels/cuda/runtime/stream.h"
#include "cotangent/tests/cuda/fixture.h"

namespace cotangent {
namespace {

using StreamTest = CudaTest;

// Holds streams as other threads would, so that the next run gets one further down the pool.
class HeldStreams {
 public:
  HeldStreams() = default;
  HeldStreams(const HeldStreams&) = delete;
  HeldStreams& operator=(const HeldStreams&) = delete;
  ~HeldStreams() {
    while (!leases_.empty()) leases_.pop_back();
  }

  void Add(int count) {
    for (int i = 0; i < count; ++i) leases_.emplace_back();
  }

 private:
  std::list<cuda::Stream::Lease> leases_;
};

TEST_F(StreamTest, AStepOnAnotherStreamRefusesBadDataAndKeepsGoodUpdates) {
  Configure({.deterministic = true});
  Classifier model;
  Classifier undisturbed;
  Trainer trainer(model.graph, model.loss, Adam{}, kOnGpu);
  Trainer twin(undisturbed.graph, undisturbed.loss, Adam{}, kOnGpu);
  Feeds bad = Classifier::Batch(6);
  bad["labels"].Set({4}, 5);
  constexpr int kSteps = 12;
  {
    HeldStreams held;
    for (int step = 0; step < kSteps; ++step) {
      trainer.Step(Classifier::Batch(6, step));
      if (step % 4 != 3) continue;  // Four steps on a stream are enough to replay a graph.
      held.Add(1);
      EXPECT_REFUSED(trainer.Step(bad), kOutOfRange, "See element 4, which is 5");
    }
  }
  for (int step = 0; step < kSteps; ++step) twin.Step(Classifier::Batch(6, step));
  EXPECT_EQ(Serialize(model.graph), Serialize(undisturbed.graph));
}

TEST_F(StreamTest, ANewStreamMakesItsLibrariesHandlesOutsideACapture) {
  Graph graph;
  const SDVariable x = graph.Placeholder("x", DataType::kFloat32, {1, 1, 4, 4});
  const SDVariable w = graph.Variable("w", NDArray::RandomNormal({1, 1, 3, 3}, 1));
  const SDVariable image = Reshape(Conv2d(Tanh(Conv2d(x, w, {.pads = {1}})), w), {2, 2});
  const SDVariable y = Sum(MatMul(Tanh(MatMul(image, image)), image));
  const Feeds feeds = {{"x", NDArray::RandomNormal({1, 1, 4, 4}, 2)}};
  const double expected = Session(graph, kOnReference).Eval(feeds, y).Item();
  const Session session(graph, kOnGpu);
  HeldStreams held;
  for (int run = 0; run < 6; ++run) {
    if (run == 2) held.Add(16);  // More than any test has put in the pool.
    EXPECT_NEAR(session.Eval(feeds, y).Item(), expected, 1e-4) << run;
  }
}

// Stands for another library's kernel, which is queued and not waited for.
void QueueFill(const DLManagedTensorVersioned& tensor, uint8_t value, CUstream stream) {
  const cuda::Gpu::Scope scope;
  cuda::Driver().cuMemsetD8Async(cuda::AsDevicePointer(tensor.dl_tensor.data), value,
                                 tensor.dl_tensor.shape[0], stream);
}

TEST_F(StreamTest, ADlpackTensorIsReadOnlyAfterItsProducerHasWrittenIt) {
  DLManagedTensorVersioned* tensor =
      ToDlpack(NDArray::Zeros({8}, DataType::kUInt8).To(Device::kCuda));
  QueueFill(*tensor, 7, CU_STREAM_LEGACY);
  const NDArray array = FromDlpack(tensor);
  EXPECT_THAT(array.To(Device::kCpu).ToVector<uint8_t>(), testing::Each(7));
}

TEST_F(StreamTest, ExportedMemoryIsReusedOnlyAfterItsConsumerHasFinished) {
  const NDArray ones = NDArray::Ones({4096}, DataType::kUInt8);
  CUstream theirs = nullptr;
  const cuda::Gpu::Scope scope;
  cuda::Driver().cuStreamCreate(&theirs, CU_STREAM_NON_BLOCKING);
  DLManagedTensorVersioned* tensor = ToDlpack(ones.To(Device::kCuda));
  const void* address = tensor->dl_tensor.data;
  QueueFill(*tensor, 7, theirs);
  tensor->deleter(tensor);

  const NDArray next = ones.To(Device::kCuda);
  ASSERT_EQ(next.raw_data(), address);
  cuda::Driver().cuStreamSynchronize(theirs);
  EXPECT_TRUE(Identical(next.To(Device::kCpu), ones));
}

}  // namespace
}  // namespace cotangent
