#include "cotangent/executors/runtime/backend.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/runtime/run_meter.h"
#include "cotangent/executors/runtime/stages/frame.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {

std::string LabelOfValue(const Ir& ir, ValueId id) {
  const Value& value = ir.value(id);
  return value.producer == kNoNode ? Text(Quoted(value.name)) : ir.Label(ir.node(value.producer));
}

Executable::Executable(Function function) : function_(std::move(function)) {
  // One array is far below this, so the sum cannot overflow.
  constexpr int64_t kBeyondAnyMemory = int64_t{1} << 62;
  for (const ValueId id : function_.outputs) {
    output_bytes_.push_back(BytesOf(function_.ir->value(id).type));
    total_output_bytes_ = std::min(total_output_bytes_ + output_bytes_.back(), kBeyondAnyMemory);
  }
}

int64_t Executable::own_bytes() const {
  // With their names, shapes and attributes.
  constexpr int64_t kBytesOfValue = sizeof(Value) + 192;
  constexpr int64_t kBytesOfNode = sizeof(Node) + 320;
  return function_.ir->value_count() * kBytesOfValue + function_.ir->node_count() * kBytesOfNode;
}

int64_t OwnBytesOf(const Plan& plan) {
  // With its operands, and the layouts that its kernel holds.
  constexpr int64_t kBytesOfStep = sizeof(Step) + 1024;
  // A larger literal is a constant of the graph, which every plan shares.
  constexpr int64_t kLargestFolded = 32 << 10;
  const Ir& ir = *plan.function.ir;
  absl::flat_hash_set<const void*> shared;
  for (NodeId id = 0; id < ir.node_count(); ++id) {
    const NodeView op(ir, ir.node(id));
    if (op.Is(ops::kLiteral) && op.Get<NDArray>("value").bytes() > kLargestFolded)
      shared.insert(Residency::AddressOf(op.Get<NDArray>("value")));
  }
  int64_t bytes = plan.held_bytes + std::ssize(plan.steps) * kBytesOfStep;
  for (const NDArray& constant : plan.constants)
    bytes += shared.contains(Residency::AddressOf(constant)) ? 0 : constant.bytes();
  for (const Step& step : plan.steps) {
    for (const auto& nested : step.nested) bytes += OwnBytesOf(*nested);
  }
  return bytes;
}

void Executable::BlameLargestNode(const Error& error) const {
  const Ir& ir = *function_.ir;
  std::optional<ValueId> largest;
  const auto consider = [&](ValueId id) {
    const TensorType& type = ir.value(id).type;
    if (AllConstant(type.shape) && (!largest || BytesOf(type) > BytesOf(ir.value(*largest).type)))
      largest = id;
  };
  for (const NodeId id : function_.Nodes()) {
    // A broadcast takes no memory, unless it is an output.
    if (ir.node(id).op->name != ops::kBroadcastTo)
      std::ranges::for_each(ir.node(id).outputs, consider);
  }
  std::ranges::for_each(function_.outputs, consider);
  if (!largest) throw Error(error);
  Fail(error.code(), error.what(), " The largest array is the ", ir.value(*largest).type, " of ",
       LabelOfValue(ir, *largest), ".");
}

std::vector<NDArray> Executable::Run(Buffers inputs) const {
  std::optional<RunMeter::Memory> metered;
  std::vector<NDArray> results;
  results.reserve(function_.outputs.size());
  absl::InlinedVector<void*, 16> outputs;
  try {
    metered.emplace(total_output_bytes_);
    for (const ValueId id : function_.outputs) {
      const TensorType& type = function_.ir->value(id).type;
      outputs.push_back(
          results.emplace_back(NDArray::Empty(ToShape(type.shape), type.dtype)).raw_data());
    }
  } catch (const Error& error) {
    BlameLargestNode(error);
  }
  const Workspace::Pause for_temporaries;  // Which a long loop would pile up.
  Run(inputs, outputs);
  return results;
}

Backend::Backend(SessionOptions options) : options_(std::move(options)) {}

Backend::~Backend() = default;

int64_t Backend::arena_bytes() const {
  const std::scoped_lock lock(frames_mutex_);
  int64_t bytes = 0;
  for (const auto& frame : idle_frames_) bytes += frame->bytes();
  return bytes;
}

std::shared_ptr<const Executable> Backend::Compile(const Function& function,
                                                   const Binding& binding) const {
  const Workspace::Pause on_the_heap;
  return Counted(
      Build(function, binding,
            {.training = options_.training.value_or(false), .log = options_.compiler_log}));
}

std::shared_ptr<const Executable> Backend::Compile(const OpenLoop& loop) const {
  const Workspace::Pause on_the_heap;
  std::unique_ptr<Executable> executable = BuildLoop(loop);
  return executable ? Counted(std::move(executable)) : nullptr;
}

std::shared_ptr<const Executable> Backend::Counted(std::unique_ptr<Executable> executable) const {
  ++plans_compiled_;
  const int64_t bytes = executable->own_bytes();
  plan_bytes_ += bytes;
  return {executable.release(), [this, bytes](const Executable* unused) {
            plan_bytes_ -= bytes;
            std::default_delete<const Executable>()(unused);
          }};
}

std::vector<NDArray> Backend::Run(const Invocation& call) const {
  std::vector<NDArray> copies;
  for (size_t i = 0; i < call.feeds.size(); ++i) {
    const NDArray* feed = call.feeds[i];
    if (feed->device() != Device::kCpu || !feed->IsContiguous()) {
      feed = &copies.emplace_back(feed->To(Device::kCpu).Contiguous());
    }
    call.inputs[call.fed_inputs[i]] = feed->raw_data();
  }
  const std::shared_ptr<const Executable> plan = call.plan();
  return plan ? plan->Run(call.inputs) : call.run_in_stages();
}

void Backend::Copy(void* to, const void* from, int64_t bytes) const {
  std::memcpy(to, from, bytes);
}

std::shared_ptr<std::byte> Backend::Allocate(int64_t bytes) const {
  return cotangent::Allocate(bytes);
}

NDArray Backend::CopyOut(const void* from, Shape shape, DataType dtype) const {
  NDArray result = NDArray::Empty(std::move(shape), dtype);
  CopyIfApart(result.raw_data(), from, result.bytes());
  return result;
}

std::unique_ptr<Frame> Backend::TakeFrame() const {
  const std::scoped_lock lock(frames_mutex_);
  if (idle_frames_.empty()) {
    idle_frames_.reserve(++frame_count_);
    return std::make_unique<Frame>(*this);
  }
  std::unique_ptr<Frame> frame = std::move(idle_frames_.back());
  idle_frames_.pop_back();
  return frame;
}

void Backend::ReturnFrame(std::unique_ptr<Frame> frame) const noexcept {
  frame->EndRun();
  const std::scoped_lock lock(frames_mutex_);
  idle_frames_.push_back(std::move(frame));
}

}  // namespace cotangent
