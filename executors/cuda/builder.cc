#include "cotangent/executors/cuda/builder.h"

#include <utility>

#include "cotangent/executors/cuda/context.h"
#include "cotangent/kernels/cuda/runtime/memory.h"

namespace cotangent::cuda {

std::string MapStep::Read(const Tensor& x) {
  reads_.push_back(x.View(x.layout.BroadcastTo(shape_)));
  return program_.Read(x.dtype, reads_.back().layout);
}

void MapStep::Write(const Tensor& y, std::string_view element) {
  writes_.push_back(y);
  program_.Write(y.dtype, y.layout, element);
}

Builder::Builder(const Environment& environment, const Function& function)
    : PlanBuilder(function, {.alignment = kDeviceAlignment,
                             .concurrent = environment.settings.replay_graphs}),
      environment_(environment) {}

Kernel Builder::MakeCopy(const Tensor& from, const Tensor& to) {
  return Noted(cuda::MakeCopy(grids(), from.dtype, from.layout, to.dtype, to.layout));
}

Launch Builder::Noted(Launch launch) {
  functions_.push_back(launch.function);
  return launch;
}

Launch Builder::Prepare(KernelSource source, Grid grid, Words constants) {
  return Noted({&DeviceFunction::For(std::move(source)), grid, std::move(constants)});
}

void Builder::AddMap(MapStep step) {
  AddElementwiseStep(std::move(step.reads_), std::move(step.writes_), Scratch(0),
                     [launch = Noted(step.program_.Build(grids()))](Buffers operands) {
                       launch(operands.first(operands.size() - 1));
                     });
}

void Builder::AddCheck(MapStep step, Explain explain) {
  AddStep(step.reads_, step.writes_,
          [launch = Noted(step.program_.Build(grids())), checked = step.reads_.front(),
           explain = std::move(explain)](Buffers operands) {
            Context& context = Context::Current();
            Stream& stream = Stream::Current();
            ++context.counts.checks;
            launch(operands);
            if (!context.seeking_fault || !stream.TakeFault()) return;
            const NDArray copy = NDArray::Empty(checked.shape(), checked.dtype);
            stream.Download(copy.raw_data(), operands.front(), copy.bytes());
            stream.Wait();
            explain(copy);
            Fail(ErrorCode::kInternal, "the GPU refuses data that the host accepts.");
          });
}

Tensor Builder::DenseAs(const Tensor& tensor, DataType dtype) {
  if (tensor.dtype == dtype) return Dense(tensor);
  Tensor converted = New(dtype, tensor.shape());
  Copy(tensor, converted);
  return converted;
}

std::optional<Tensor> Builder::KeptWith(const SDVariable& output) const {
  const auto entry = kept_.find(output.id());
  return entry == kept_.end() ? std::nullopt : std::optional(entry->second);
}

Plan Builder::Finish() && {
  Plan plan = std::move(*this).PlanBuilder::Finish();
  DeviceFunction::LoadAll(functions_);  // NOLINT(bugprone-use-after-move): the base was moved.
  return plan;
}

}  // namespace cotangent::cuda
