#include "cotangent/executors/cuda/cuda_executable.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/cuda/context.h"
#include "cotangent/executors/runtime/run_meter.h"
#include "cotangent/executors/runtime/step_loop.h"
#include "cotangent/kernels/cuda/runtime/memory.h"

namespace cotangent::cuda {
namespace {

// For fewer steps, the copies that steady the addresses would cost more than a graph saves.
bool IsWorthReplaying(const Function& function, const Plan& plan) {
  constexpr size_t kLeastSteps = 4;
  return plan.steps.size() >= kLeastSteps || std::ranges::any_of(plan.steps, [&](const Step& step) {
           return !step.nodes.empty() && !function.ir->node(step.nodes.back()).regions.empty();
         });
}

}  // namespace

CudaExecutable::CudaExecutable(const CudaSettings& settings, Plan plan)
    : Executable(plan.function),
      settings_(settings),
      plan_(std::move(plan)),
      plan_bytes_(OwnBytesOf(plan_)) {
  UploadConstants();
  if (settings_.replay_graphs && settings_.asynchronous && !settings_.debug &&
      IsWorthReplaying(function(), plan_)) {
    replayer_ = std::make_unique<Replayer>(plan_);
  }
}

void CudaExecutable::UploadConstants() {
  if (plan_.constants.empty()) return;
  std::vector<int64_t> bytes(plan_.constants.size());
  std::ranges::transform(plan_.constants, bytes.begin(), &NDArray::bytes);
  constants_ = AllocateOnDevice(PackedBytes(bytes));
  constant_addresses_ = PackedAddresses(constants_.get(), bytes);
  const Stream::Lease stream;
  for (size_t i = 0; i < bytes.size(); ++i) {
    stream->Upload(constant_addresses_[i], plan_.constants[i].raw_data(), bytes[i]);
  }
  stream->Wait();
  plan_.constants.clear();
}

void CudaExecutable::RunAndWait(const Step& step, Buffers operands) const {
  const Ir& ir = *function().ir;
  const std::string label =
      step.nodes.empty() ? "placing a result" : ir.Label(ir.node(step.nodes.back()));
  Stream::Current().Wait();
  const auto start = std::chrono::steady_clock::now();
  try {
    step.kernel(operands);
    Stream::Current().Wait();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kDevice) throw;
    throw error.In(label);
  }
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  if (settings_.debug) LogCuda(absl::StrFormat("%9.1f us  %s", time.count(), label));
}

void CudaExecutable::Run(Buffers inputs, Buffers outputs) const {
  Context& context = Context::Current();
  std::optional<RunMeter::Memory> metered;
  std::optional<Context::Block> arena;
  try {
    metered.emplace(plan_.arena_bytes);
    arena.emplace(plan_.arena_bytes);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kDevice) throw;
    BlameLargestNode(error);
  }
  // A stage does not wait for its plan, which another size may meanwhile evict from the cache.
  if (constants_) context.Retain(constants_);
  StepLoop loop(plan_, arena->data(), inputs, outputs, constant_addresses_);
  const bool is_observed = StepObserver::Current() != nullptr;
  const bool waits = !settings_.asynchronous || settings_.debug || is_observed;
  const auto run_step = [&](const Step& step) {
    const Buffers operands = loop.Enter(step);
    ++context.counts.steps;
    // After a fault, the weights must stay as they are.
    Stream::Current().set_guarded(step.writes_input);
    if (waits) {
      RunAndWait(step, operands);
    } else {
      step.kernel(operands);
    }
    Stream::Current().set_guarded(false);
  };
  // A replayed graph could neither be stopped nor count its loops.
  if (!replayer_ || is_observed || RunMeter::IsOn() || context.capturing || context.seeking_fault) {
    return loop.RunAll(run_step);
  }
  std::vector<int64_t> addresses = {std::bit_cast<int64_t>(arena->data())};
  for (const Buffers space : {inputs, outputs}) {
    for (void* address : space) addresses.push_back(std::bit_cast<int64_t>(address));
  }
  replayer_->Run(addresses, run_step);
}

std::vector<NDArray> CudaExecutable::RunInto(Device device, Buffers inputs) const {
  const RunMeter::Memory metered(total_output_bytes());
  std::vector<NDArray> results;
  std::vector<void*> addresses;
  std::vector<int64_t> bytes;
  for (const ValueId id : function().outputs) {
    const TensorType& type = function().ir->value(id).type;
    const NDArray& result =
        results.emplace_back(NDArray::EmptyOn(device, ToShape(type.shape), type.dtype));
    addresses.push_back(result.raw_data());
    bytes.push_back(result.bytes());
  }
  Stream& stream = Stream::Current();
  const absl::Cleanup before_results_are_freed = [&stream] { stream.Abandon(); };
  const Workspace::Pause for_temporaries;
  if (device == Device::kCuda && !replays()) {
    Run(inputs, addresses);
  } else {
    const Staging staged(bytes);
    Run(inputs, staged.addresses());
    for (size_t i = 0; i < results.size(); ++i) {
      device == Device::kCuda ? stream.Copy(addresses[i], staged.addresses()[i], bytes[i])
                              : stream.Download(addresses[i], staged.addresses()[i], bytes[i]);
    }
  }
  Context::Current().Await();
  return results;
}

}  // namespace cotangent::cuda
