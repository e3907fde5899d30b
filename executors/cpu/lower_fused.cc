// A group of elementwise nodes becomes one tile program.

#include <algorithm>
#include <unordered_map>

#include "cotangent/compiler/movement.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/elementwise/tile_program.h"

namespace cotangent {
namespace {

static_assert(5 * Group::kMostNodes <= cpu::TileSource::kMostValues,
              "A node has up to three inputs, and its result may be copied.");

std::optional<ScalarOp> ScalarOpOf(const NodeView& op) {
  for (int i = 0; i < kScalarOpCount; ++i) {
    if (NameOf(static_cast<ScalarOp>(i)) == op.descriptor().name) return static_cast<ScalarOp>(i);
  }
  return std::nullopt;
}

// Whether walking it in C order would take one element from each cache line. A copy does better,
// since it goes block by block.
bool IsAcrossTheGrain(Layout layout) {
  constexpr int64_t kLarge = 4096;
  Coalesce({&layout, 1});
  return layout.size() >= kLarge && !layout.IsBroadcast() && layout.strides.back() > 1 &&
         std::ranges::count(layout.strides, 1) > 0;
}

}  // namespace

std::optional<DataType> TileType(const NodeView& op) {
  if (!op.descriptor().elementwise || ElementCount(ToShape(op.output().shape())) == 0)
    return std::nullopt;
  DataType dtype = op.output().dtype();
  if (dtype == DataType::kBool) dtype = op.input(op.input_count() - 1).dtype();
  if (dtype == DataType::kBool) dtype = DataType::kFloat32;
  return ScalarOpOf(op) && dtype != DataType::kString ? std::optional(dtype) : std::nullopt;
}

void LowerFused(PlanBuilder& plan, const Function& function, const Group& group) {
  const Ir& ir = *function.ir;
  const Shape shape = ToShape(ir.value(group.outputs.front()).type.shape);
  Tensors reads;
  for (const SDVariable& input : ir.Handles(group.inputs)) {
    reads.push_back(plan.Of(input).View(plan.Of(input).layout.BroadcastTo(shape)));
  }
  const bool gives_result =
      std::ranges::any_of(group.outputs, [&](ValueId id) { return plan.IsResult(id); });
  const AxisOrder order = gives_result ? AxesInOrder(std::ssize(shape)) : InheritedOrder(reads);

  for (Tensor& read : reads) {
    if (IsAcrossTheGrain(read.layout.Permuted(order))) read = plan.Dense(read, order);
  }

  cpu::TileSource source;
  std::unordered_map<ValueId, int> numbers;
  for (size_t i = 0; i < reads.size(); ++i) {
    numbers.emplace(group.inputs[i], numbers.size());
    source.program.inputs.push_back(reads[i].dtype);
    source.layouts.push_back(reads[i].layout.Permuted(order));
  }
  for (const NodeId id : group.nodes) {
    const NodeView op(ir, ir.node(id));
    auto& instruction =
        source.program.instructions.emplace_back(ScalarOpOf(op).value(), op.output().dtype());
    for (const ValueId input : op.node().inputs) instruction.operands.push_back(numbers.at(input));
    numbers.emplace(op.output().id(), numbers.size());
  }
  Tensors writes;
  for (const SDVariable& output : ir.Handles(group.outputs)) {
    writes.push_back(plan.Define(output, order));
    source.program.outputs.push_back(numbers.at(output.id()));
    source.overwrites_input.push_back(plan.IsUpdate(output.id()));
  }

  cpu::TileProgram program(std::move(source));
  const Tensor scratch = plan.Scratch(program.scratch_bytes());
  plan.AddElementwiseStep(std::move(reads), std::move(writes), scratch,
                          [program = std::move(program)](std::span<void* const> operands) {
                            program.Run(operands, static_cast<std::byte*>(operands.back()));
                          });
}

}  // namespace cotangent
