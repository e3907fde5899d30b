#include "cotangent/compiler/plan/plan_builder.h"

#include <algorithm>

#include "cotangent/compiler/plan/memory_planner.h"
#include "cotangent/compiler/plan/step_order.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/core/storage/strided_copy.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/weights/weight_store.h"

namespace cotangent {
namespace {

using Space = Address::Space;

int64_t DistinctBytes(const Tensor& tensor) {
  int64_t bytes = SizeOf(tensor.dtype);
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.layout.strides[axis] != 0) bytes *= tensor.shape()[axis];
  }
  return bytes;
}

}  // namespace

Tensor Tensor::View(Layout view) const {
  const int64_t shift = std::exchange(view.offset, 0);
  return {buffer, dtype, std::move(view), offset + shift};
}

PlanBuilder::PlanBuilder(Function function, PlanOptions options)
    : plan_{std::move(function)},
      options_(options),
      tensors_(ir().value_count()),
      roles_(tensors_.size()) {
  for (const ValueId id : plan_.function.outputs) {
    roles_[id] = Role::kOutput;
    output_orders_.push_back(AxesInOrder(ir().Handle(id).rank()));
  }
  for (const StateUpdate& update : plan_.function.updates) roles_[update.value] = Role::kUpdate;
  for (int i = 0; i < std::ssize(plan_.function.inputs); ++i) {
    const TensorType& type = ir().value(plan_.function.inputs[i]).type;
    tensors_[plan_.function.inputs[i]] =
        AddBuffer(Space::kInput, i, type.dtype, Layout::Dense(ToShape(type.shape)));
  }
  for (const Overwrite& pair : plan_.function.overwrites)
    buffers_[pair.input].is_overwritten = true;
}

void PlanBuilder::NestIn(const PlanBuilder& outer, std::vector<OuterInput> inputs) {
  outer_ = &outer;
  outer_inputs_ = std::move(inputs);
  for (size_t i = 0; i < outer_inputs_.size(); ++i)
    tensors_[plan_.function.inputs[i]]->layout = outer_inputs_[i].view.layout;
}

void PlanBuilder::BeginSteps(std::vector<NodeId> nodes, std::string name) {
  if (name.empty()) name = nodes.size() == 1 ? ir().node(nodes[0]).op->name : "fused";
  step_nodes_ = std::move(nodes);
  step_name_ = std::move(name);
}

Tensor PlanBuilder::AddBuffer(Space space, int index, DataType dtype, Layout layout) {
  buffers_.push_back({{space, index, 0}, layout.size() * SizeOf(dtype)});
  return {static_cast<int>(buffers_.size()) - 1, dtype, std::move(layout)};
}

Tensor PlanBuilder::New(DataType dtype, Shape shape, std::optional<AxisOrder> order) {
  return AddBuffer(
      Space::kArena, 0, dtype,
      order ? Layout::Dense(std::move(shape), *order) : Layout::Dense(std::move(shape)));
}

Tensor PlanBuilder::Define(const SDVariable& value, std::optional<AxisOrder> order) {
  Bind(value, New(value.dtype(), ToShape(value.shape()), std::move(order)));
  return Of(value);
}

Tensor PlanBuilder::Scratch(int64_t bytes) {
  Tensor scratch = New(DataType::kUInt8, {bytes});
  buffers_.back().is_scratch = true;
  return scratch;
}

Tensor PlanBuilder::Constant(const NDArray& array) {
  plan_.constants.push_back(array.Contiguous());
  return AddBuffer(Space::kConstant, static_cast<int>(plan_.constants.size()) - 1, array.dtype(),
                   Layout::Dense(array.shape()));
}

Tensor PlanBuilder::Derived(const std::shared_ptr<PackedCopy>& copy, DataType dtype, Shape shape) {
  Tensor tensor = Constant(NDArray::Wrap(copy->memory(), std::move(shape), dtype, Order::kC, copy));
  buffers_.back().may_change = copy->reads_variables();
  // Unlike the plan's other constants, this one is shared by all plans.
  NoteHeldBytes(-buffers_.back().bytes);
  return tensor;
}

bool PlanBuilder::MayChange(const Tensor& tensor) const {
  const Buffer& buffer = buffers_[tensor.buffer];
  return buffer.address.space == Space::kInput || buffer.may_change;
}

const NDArray* PlanBuilder::LastingArray(const Tensor& tensor) const {
  const Address& address = buffers_[tensor.buffer].address;
  if (address.space == Space::kConstant) return &plan_.constants[address.index];
  if (address.space != Space::kInput || !plan_.function.updates.empty()) return nullptr;
  const std::optional<NDArray>& weight = ir().value(plan_.function.inputs[address.index]).array;
  return weight ? &*weight : nullptr;
}

bool PlanBuilder::Lasts(const Tensor& tensor) const {
  const Address& address = buffers_[tensor.buffer].address;
  if (!outer_ || address.space != Space::kInput) return LastingArray(tensor) != nullptr;
  const auto& [whole, is_shared] = outer_inputs_[address.index];
  return is_shared && outer_->Lasts(whole);
}

std::shared_ptr<PackedCopy> PlanBuilder::Packed(const Tensor& tensor, Packing packing) const {
  if (const Address& address = buffers_[tensor.buffer].address;
      outer_ && address.space == Space::kInput) {
    const auto& [whole, is_shared] = outer_inputs_[address.index];
    if (!is_shared) return nullptr;
    return outer_->Packed({whole.buffer, tensor.dtype, tensor.layout, whole.offset + tensor.offset},
                          std::move(packing));
  }
  const NDArray* source = LastingArray(tensor);
  if (!source) return nullptr;
  packing.reads_variables |= MayChange(tensor);
  const Layout view = {tensor.shape(), tensor.layout.strides, tensor.offset};
  return ir().weights().packed_copies().Find(*source, view, std::move(packing));
}

Tensor PlanBuilder::Dense(const Tensor& tensor, std::optional<AxisOrder> order) {
  if (!order) order = AxesInOrder(tensor.rank());
  if (tensor.layout.IsDense(*order)) return tensor.View(Layout::Dense(tensor.shape(), *order));
  for (const auto& [view, copy] : buffers_[tensor.buffer].copies) {
    if (view == tensor && copy.layout.IsDense(*order)) return Dense(copy, order);
  }
  Tensor copy = New(tensor.dtype, tensor.shape(), order);
  Copy(tensor, copy);
  buffers_[tensor.buffer].copies.emplace_back(tensor, copy);
  return copy;
}

Kernel PlanBuilder::MakeCopy(const Tensor& from, const Tensor& to) {
  return [copy = StridedCopy(from.layout, to.layout, SizeOf(to.dtype))](
             std::span<void* const> operands) { copy(operands[0], operands[1]); };
}

void PlanBuilder::Copy(const Tensor& from, const Tensor& to) {
  if (to.size() == 0) return;
  AddStep({from}, {to}, MakeCopy(from, to));
  steps_.back().name = "copy";
  steps_.back().copies = true;
}

void PlanBuilder::Fill(const Tensor& tensor, double value) {
  const Tensor scalar = Constant(NDArray::Full({}, value, tensor.dtype));
  Copy(scalar.View(scalar.layout.BroadcastTo(tensor.shape())), tensor);
}

void PlanBuilder::AddStep(Tensors reads, Tensors writes, Kernel kernel) {
  steps_.push_back(
      {std::move(reads), std::move(writes), std::move(kernel), step_nodes_, step_name_});
}

void PlanBuilder::AddElementwiseStep(Tensors reads, Tensors writes, const Tensor& scratch,
                                     Kernel kernel) {
  writes.push_back(scratch);
  AddStep(std::move(reads), std::move(writes), std::move(kernel));
  steps_.back().elementwise = true;
}

void PlanBuilder::AddNestingStep(Tensors reads, Tensors writes, Kernel kernel,
                                 std::vector<std::shared_ptr<const Plan>> nested) {
  AddStep(std::move(reads), std::move(writes), std::move(kernel));
  steps_.back().nested = std::move(nested);
}

bool PlanBuilder::IsWholeTemporary(const Tensor& tensor, const AxisOrder& order) const {
  const Buffer& buffer = buffers_[tensor.buffer];
  return buffer.address.space == Space::kArena && tensor.layout.IsDense(order) &&
         buffer.bytes == tensor.size() * SizeOf(tensor.dtype);
}

void PlanBuilder::PlaceOutputs() {
  std::vector<bool> overwrites(plan_.function.outputs.size());
  for (const Overwrite& pair : plan_.function.overwrites) overwrites[pair.output] = true;
  for (int i = 0; i < std::ssize(plan_.function.outputs); ++i) {
    if (overwrites[i]) continue;
    const Tensor& value = *tensors_[plan_.function.outputs[i]];
    if (IsWholeTemporary(value, output_orders_[i])) {
      buffers_[value.buffer].address = {Space::kOutput, i, 0};
    } else {
      const Layout layout = Layout::Dense(value.shape(), output_orders_[i]);
      Copy(value, AddBuffer(Space::kOutput, i, value.dtype, layout));
    }
  }
}

// A variable may change only after all that can fail, and all that reads it, has run. An
// elementwise step whose results no other step reads is put off until then, and writes straight to
// the variable if no other such step reads it. Any other new value waits in the arena and is copied
// at the end.
void PlanBuilder::PlaceUpdates() {
  Tensors values;
  for (const StateUpdate& update : plan_.function.updates) {
    Tensor value = *tensors_[update.value];
    if (buffers_[value.buffer].address.space == Space::kInput) {
      const Tensor snapshot = New(value.dtype, value.shape());
      Copy(std::exchange(value, snapshot), snapshot);
    }
    values.push_back(value);
  }

  std::vector<bool> is_read(buffers_.size());
  std::vector<int> updates_from(buffers_.size());
  for (const Tensor& value : values) ++updates_from[value.buffer];
  for (const PendingStep& step : steps_) {
    for (const Tensor& tensor : step.reads) is_read[tensor.buffer] = true;
  }
  const auto late = std::ranges::stable_partition(steps_, [&](const PendingStep& step) {
    return !step.elementwise ||
           std::any_of(step.writes.begin(), step.writes.end() - 1, [&](const Tensor& tensor) {
             return is_read[tensor.buffer] || updates_from[tensor.buffer] == 0;
           });
  });
  std::vector<const PendingStep*> late_writer(buffers_.size());
  std::vector<std::vector<std::pair<const PendingStep*, const Tensor*>>> late_reads(
      buffers_.size());
  for (const PendingStep& step : late) {
    for (const Tensor& tensor : step.writes) late_writer[tensor.buffer] = &step;
    for (const Tensor& tensor : step.reads) late_reads[tensor.buffer].emplace_back(&step, &tensor);
  }

  std::vector<size_t> copied;
  for (size_t i = 0; i < values.size(); ++i) {
    const Tensor& variable = *tensors_[plan_.function.updates[i].variable];
    const PendingStep* writer = late_writer[values[i].buffer];
    const auto in_step_with_write = [&](const auto& read) {
      return read.first == writer && read.second->layout.IsDense() &&
             writer->writes.front().layout.IsDense();
    };
    // Through a view, the kernel would not know that it writes an update.
    const NodeId producer = ir().value(plan_.function.updates[i].value).producer;
    if (writer && ir().node(producer).op->elementwise &&
        IsWholeTemporary(values[i], AxesInOrder(values[i].rank())) &&
        updates_from[values[i].buffer] == 1 &&
        std::ranges::all_of(late_reads[variable.buffer], in_step_with_write)) {
      buffers_[values[i].buffer].address = buffers_[variable.buffer].address;
    } else {
      copied.push_back(i);
    }
  }
  for (const size_t i : copied) Copy(values[i], *tensors_[plan_.function.updates[i].variable]);
}

void PlanBuilder::PlaceTemporaries() {
  std::vector<LiveRange> ranges(buffers_.size());
  for (int i = 0; i < std::ssize(steps_); ++i) {
    for (const Tensors* side : {&steps_[i].reads, &steps_[i].writes}) {
      for (const Tensor& tensor : *side) {
        const Buffer& buffer = buffers_[tensor.buffer];
        LiveRange& range = ranges[tensor.buffer];
        if (buffer.address.space == Space::kArena)
          range = {buffer.bytes, range.bytes > 0 ? range.first : i, i};
      }
    }
  }
  constexpr int64_t kSmall = 8 << 20;
  constexpr int kStepsOfRest = 24;
  for (LiveRange& range : ranges) {
    range.bytes = RoundUp(range.bytes, options_.alignment);
    if (options_.concurrent && range.bytes <= kSmall) range.last += kStepsOfRest;
    if (options_.unshared) range.last = static_cast<int>(steps_.size());
  }
  const ArenaLayout arena = PlanArena(ranges);
  plan_.arena_bytes = arena.bytes;
  for (size_t i = 0; i < buffers_.size(); ++i) buffers_[i].address.offset = arena.offsets[i];
}

void PlanBuilder::PoisonTemporaries() {
  std::vector<bool> written(buffers_.size());
  for (PendingStep& step : steps_) {
    for (size_t i = 0; i < step.writes.size(); ++i) {
      const Tensor& tensor = step.writes[i];
      const Buffer& buffer = buffers_[tensor.buffer];
      const Space space = buffer.address.space;
      if (space == Space::kInput || space == Space::kConstant || written[tensor.buffer]) continue;
      written[tensor.buffer] = true;
      step.kernel = [kernel = std::move(step.kernel), operand = step.reads.size() + i,
                     offset = tensor.offset * SizeOf(tensor.dtype),
                     bytes = buffer.bytes](std::span<void* const> operands) {
        std::fill_n(static_cast<std::byte*>(operands[operand]) - offset, bytes, std::byte{0xFF});
        kernel(operands);
      };
    }
  }
}

void PlanBuilder::HoldTouchedArrays() {
  plan_.touches_input.resize(plan_.function.inputs.size());
  std::vector<bool> touches_constant(plan_.constants.size());
  for (const PendingStep& step : steps_) {
    for (const Tensors* side : {&step.reads, &step.writes}) {
      for (const Tensor& tensor : *side) {
        const Address& address = buffers_[tensor.buffer].address;
        if (tensor.is_indirect) continue;
        if (address.space == Space::kInput) plan_.touches_input[address.index] = true;
        if (address.space == Space::kConstant) touches_constant[address.index] = true;
      }
    }
  }
  const auto hold = [&](const NDArray& array) {
    if (Residency::Of(array)) plan_.held.push_back(Residency::Held(array));
  };
  for (size_t i = 0; i < plan_.touches_input.size(); ++i) {
    const std::optional<NDArray>& weight = ir().value(plan_.function.inputs[i]).array;
    if (weight && plan_.touches_input[i]) hold(*weight);
  }
  for (size_t i = 0; i < touches_constant.size(); ++i) {
    if (touches_constant[i]) hold(plan_.constants[i]);
  }
}

Plan PlanBuilder::Finish() && {
  BeginSteps({});
  PlaceOutputs();
  PlaceUpdates();
  SnapshotOverwrites();
  ElideCopies();
  SnapshotOverwrites();
  PlaceOverwrites();
  PlaceTemporaries();
  if (options_.poisoned) PoisonTemporaries();
  HoldTouchedArrays();
  StepOrder order;
  for (PendingStep& pending : steps_) {
    Step& step = plan_.steps.emplace_back(Step{.kernel = std::move(pending.kernel),
                                               .name = std::move(pending.name),
                                               .read_count = pending.reads.size(),
                                               .nodes = std::move(pending.nodes),
                                               .copies = pending.copies,
                                               .nested = std::move(pending.nested)});
    std::vector<StepOrder::Access> accesses;
    for (const Tensors* side : {&pending.reads, &pending.writes}) {
      for (const Tensor& tensor : *side) {
        const Buffer& buffer = buffers_[tensor.buffer];
        const bool writes = side == &pending.writes;
        step.operands.emplace_back(buffer.address).offset += tensor.offset * SizeOf(tensor.dtype);
        step.bytes += buffer.is_scratch ? 0 : DistinctBytes(tensor);
        step.writes_input |=
            writes && buffer.address.space == Space::kInput && !buffer.is_overwritten;
        accesses.push_back({buffer.address, buffer.bytes, writes});
      }
    }
    if (options_.concurrent) step.after = order.Add(accesses);
  }
  return std::move(plan_);
}

}  // namespace cotangent
