#include "cotangent/executors/cpu/anchor_step.h"

#include <algorithm>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "cotangent/core/lists.h"
#include "cotangent/executors/cpu/tile_operands.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/kernels/cpu/caches.h"
#include "cotangent/kernels/cpu/float_mode.h"

namespace cotangent {
namespace {

using Pointers = absl::InlinedVector<void*, 256>;

// The addresses of some of a step's operands.
Pointers Pick(std::span<void* const> operands, const std::vector<size_t>& positions) {
  Pointers picked;
  for (const size_t position : positions) picked.push_back(operands[position]);
  return picked;
}

// Where each of `tensors` is among a step's operands.
std::vector<size_t> PositionsIn(const Tensors& operands, const Tensors& tensors) {
  std::vector<size_t> positions;
  for (const Tensor& tensor : tensors) {
    positions.push_back(std::ranges::find(operands, tensor) - operands.begin());
  }
  return positions;
}

// A kernel may also write an intermediate array of its lowering, which is not the anchor's result.
bool CanTakeEpilogue(const PlanBuilder& plan, const Tensor& written) {
  const Cluster& cluster = plan.cluster();
  const ValueId result = plan.ir().node(*cluster.anchor).outputs[0];
  return cluster.epilogue && plan.IsBound(result) && plan.Of(plan.ir().Handle(result)) == written &&
         (!cluster.reshape || written.layout.IsDense());
}

// Defines the epilogue's outputs. If the anchor's result is needed nowhere else, an output of the
// same type takes its place in memory.
void DefineOutputs(PlanBuilder& plan, const SDVariable& result, TileOperands& tile) {
  const Cluster& cluster = plan.cluster();
  bool is_free = !cluster.IsOutput(result.id());
  for (const SDVariable& output : plan.ir().Handles(cluster.epilogue->outputs)) {
    if (is_free && output.dtype() == result.dtype()) {
      plan.Bind(output, plan.Of(result));
      tile.source.overwrites_input[tile.writes.size()] = true;
      is_free = false;
    } else {
      plan.Define(output, tile.order);
    }
    tile.writes.push_back(plan.Of(output));
  }
}

struct DenseOperand {
  size_t index;  // Among the epilogue's reads and then its writes.
  int64_t element_bytes;
};

constexpr size_t kMostDenseOperands = 4;

// The arrays that the anchor should fetch for its epilogue: those that lie as its result does, and
// are too large to be in the cache already.
std::vector<DenseOperand> DenseOperands(const TileOperands& tile, const Tensor& result) {
  std::vector<DenseOperand> dense;
  const Tensors operands = Joined(tile.reads, tile.writes);
  for (size_t i = 0; i < operands.size() && dense.size() < kMostDenseOperands; ++i) {
    const Tensor& x = operands[i];
    if (x.buffer != result.buffer && x.layout.IsDense(tile.order) &&
        x.size() * SizeOf(x.dtype) > cpu::L2CacheBytes() / 2)
      dense.push_back({i, SizeOf(x.dtype)});
  }
  return dense;
}

}  // namespace

void AddAnchorStep(PlanBuilder& plan, Tensors reads, Tensors writes, AnchorKernel kernel) {
  const Cluster& cluster = plan.cluster();
  const Tensor defined = writes.front();
  if (!CanTakeEpilogue(plan, defined)) {
    return plan.AddStep(std::move(reads), std::move(writes),
                        std::bind_front(std::move(kernel), cpu::Epilogue()));
  }

  const Ir& ir = plan.ir();
  const SDVariable result =
      ir.Handle(ir.node(cluster.reshape.value_or(*cluster.anchor)).outputs[0]);
  if (cluster.reshape) plan.Bind(result, defined.View(Layout::Dense(ToShape(result.shape()))));
  TileOperands tile = ReadInputs(plan, *cluster.epilogue, plan.Of(result).layout.MemoryOrder());
  DefineOutputs(plan, result, tile);
  const std::vector<DenseOperand> dense = DenseOperands(tile, defined);
  cpu::TileProgram program(std::move(tile.source));

  // The step lists the anchor's result once, among what it writes.
  const Tensors of_anchor = Joined(reads, writes);
  Tensors of_tile = Joined(tile.reads, tile.writes);
  for (size_t i = 0; i < of_tile.size(); ++i) {
    if (of_tile[i].buffer == defined.buffer) {
      of_tile[i] = defined;
    } else {
      (i < tile.reads.size() ? reads : writes).push_back(of_tile[i]);
    }
  }
  writes.push_back(plan.Scratch(program.scratch_bytes()));
  const Tensors all = Joined(reads, writes);

  plan.BeginSteps(cluster.Nodes(), ir.node(*cluster.anchor).op->name + "+fused");
  plan.AddStep(std::move(reads), std::move(writes),
               [kernel = std::move(kernel), program = std::move(program), dense,
                anchor_operands = PositionsIn(all, of_anchor),
                tile_operands = PositionsIn(all, of_tile)](std::span<void* const> operands) {
                 const Pointers arrays = Pick(operands, tile_operands);
                 auto* const scratch = static_cast<std::byte*>(operands.back());
                 const auto epilogue = [&](cpu::ResultBlock block, int thread) {
                   // A training step lets only the product itself flush subnormals.
                   const cpu::ScopedSubnormals exact;
                   program.RunBlock(arrays, scratch, block, thread);
                 };
                 absl::InlinedVector<cpu::EpilogueWork::Array, kMostDenseOperands> upcoming;
                 for (const auto& [index, bytes] : dense)
                   upcoming.push_back({static_cast<const std::byte*>(arrays[index]), bytes});
                 kernel(cpu::EpilogueWork{epilogue, upcoming}, Pick(operands, anchor_operands));
               });
}

}  // namespace cotangent
