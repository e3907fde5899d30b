// A primitive that has no GPU kernel runs its reference kernel on the host.

#include "cotangent/executors/cuda/context.h"
#include "cotangent/executors/cuda/lowering.h"
#include "cotangent/executors/reference/primitives.h"

namespace cotangent::cuda {
namespace {

void Report(const Environment& environment, const NodeView& op) {
  using enum CudaSettings::HostOps;
  const std::string label = op.ir().Label(op.node());
  if (environment.settings.host_ops == kRefuse) {
    Fail(ErrorCode::kUnsupported, label,
         ": the op has no GPU kernel, and the setting host_ops refuses to run it on the host.");
  }
  std::unique_lock lock(environment.mutex);
  const bool is_new = environment.reported_host_ops.insert(op.descriptor().name).second;
  lock.unlock();
  if (is_new && environment.settings.host_ops == kReport) {
    LogCuda(Text(label, " has no GPU kernel. It runs on the host, and the GPU waits for it."));
  }
}

}  // namespace

void LowerToHost(Builder& plan, const NodeView& op) {
  Report(plan.environment(), op);
  Tensors inputs(op.input_count());
  Tensors outputs(op.output_count());
  for (int i = 0; i < op.input_count(); ++i) inputs[i] = DenseInput(plan, op, i);
  for (int i = 0; i < op.output_count(); ++i) outputs[i] = plan.Define(op.output(i));
  plan.AddStep(inputs, outputs, [op, inputs](Buffers operands) {
    std::vector<NDArray> arrays(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      arrays[i] = NDArray::Empty(inputs[i].shape(), inputs[i].dtype);
    }
    Stream& stream = Stream::Current();
    auto operand = operands.begin();
    for (const NDArray& x : arrays) stream.Download(x.raw_data(), *operand++, x.bytes());
    Context::Current().Await();
    for (const NDArray& y : EvaluatePrimitive(op, arrays)) {
      stream.Upload(*operand++, y.Contiguous().raw_data(), y.bytes());
    }
  });
}

}  // namespace cotangent::cuda
