#include "cotangent/executors/cpu/tiled_step.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/convert.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/executors/runtime/step_loop.h"
#include "cotangent/kernels/cpu/tile_sum.h"

namespace cotangent {
namespace {

using Pointers = absl::InlinedVector<void*, 512>;

// Its operands are the inputs, the outputs and the scratch memory. A thread's part of the last
// holds the arena of a tile, and then the state of each sum.
class TiledKernel {
 public:
  explicit TiledKernel(TiledStep step)
      : tiles_(step.tiles), input_count_(step.inputs.size()), threads_(ThreadCount()) {
    for (Plan& plan : step.plans) {
      plan.side_by_side = static_cast<int>(std::min<int64_t>(threads_, tiles_));
      thread_bytes_ = std::max(thread_bytes_, RoundUp(plan.arena_bytes, kAlignment));
      std::vector<void*>& constants = constants_.emplace_back();
      for (const NDArray& constant : plan.constants)
        constants.push_back(Residency::AddressOf(constant));
      plans_.push_back(std::make_shared<const Plan>(std::move(plan)));
    }
    for (const auto* side : {&step.inputs, &step.outputs}) {
      for (const auto& [tensor, tile_stride, is_summed] : *side) {
        if (is_summed) {
          const cpu::TileSum sum(tensor.dtype, tensor.size(), tiles_);
          sums_.push_back({sum, strides_.size(), thread_bytes_});
          thread_bytes_ += sum.state_bytes();
        }
        strides_.push_back(tile_stride);
      }
    }
  }

  const std::vector<std::shared_ptr<const Plan>>& plans() const { return plans_; }
  int64_t scratch_bytes() const { return threads_ * thread_bytes_; }

  void operator()(Buffers operands) const {
    std::atomic<bool> failed = false;
    const auto run = [&](Share share) {
      try {
        RunTiles(operands, share, failed);
      } catch (...) {
        failed = true;
        throw;
      }
    };
    if (sums_.empty()) return BalancedFor(tiles_, kTileCost, 1, run);
    // The order of a sum's terms depends on which thread takes which tiles, so that is fixed.
    const int shares = ParallelFor(tiles_, kTileCost, run);
    auto* const scratch = static_cast<std::byte*>(operands.back());
    const int64_t cost = (thread_bytes_ - sums_.front().offset) / std::ssize(sums_);
    ParallelFor(std::ssize(sums_), cost, [&](Share share) {
      for (int64_t i = share.begin; i < share.end; ++i) {
        const auto& [sum, operand, offset] = sums_[i];
        sum.Merge(scratch + offset, thread_bytes_, shares, operands[operand]);
      }
    });
  }

 private:
  // Even one tile is worth a thread.
  static constexpr int64_t kTileCost = 4 * kMinParallelWork;

  struct Sum {
    cpu::TileSum sum;
    size_t operand;
    int64_t offset;  // Of its state, in a thread's scratch memory.
  };

  // Only the calling thread sees a request to stop, and the others learn of it through `failed`.
  void RunTiles(Buffers operands, Share share, const std::atomic<bool>& failed) const {
    const ScopedThreadCount one_thread(1);
    std::byte* const arena = static_cast<std::byte*>(operands.back()) + share.index * thread_bytes_;
    Pointers parts(strides_.size());
    for (int64_t tile = share.begin; tile < share.end && !failed; ++tile) {
      const int64_t done = tile - share.begin;
      for (size_t i = 0; i < parts.size(); ++i)
        parts[i] = static_cast<std::byte*>(operands[i]) + tile * strides_[i];
      for (const auto& [sum, operand, offset] : sums_)
        parts[operand] = sum.PlaceOfTerm(arena + offset, done);

      const size_t which = tile + 1 < tiles_ ? 0 : plans_.size() - 1;
      StepLoop loop(*plans_[which], arena, Buffers(parts).first(input_count_),
                    Buffers(parts).subspan(input_count_), constants_[which]);
      loop.RunAll([&](const Step& step) { step.kernel(loop.Enter(step)); });
      for (const auto& [sum, operand, offset] : sums_) sum.AddTerm(arena + offset, done);
    }
  }

  int64_t tiles_;
  size_t input_count_;
  int threads_;
  int64_t thread_bytes_ = 0;
  std::vector<std::shared_ptr<const Plan>> plans_;
  std::vector<std::vector<void*>> constants_;  // By plan.
  std::vector<int64_t> strides_;               // By operand: the bytes from one tile to the next.
  std::vector<Sum> sums_;
};

Tensors TensorsOf(const std::vector<TiledStep::Operand>& operands) {
  Tensors tensors;
  for (const TiledStep::Operand& operand : operands) tensors.push_back(operand.tensor);
  return tensors;
}

}  // namespace

void AddTiledStep(PlanBuilder& plan, TiledStep step) {
  Tensors reads = TensorsOf(step.inputs);
  for (size_t i = 0; i < reads.size(); ++i) {
    const auto touches = [i](const Plan& tile) -> bool { return tile.touches_input[i]; };
    if (std::ranges::none_of(step.plans, touches)) reads[i] = reads[i].Indirect();
  }
  // A sum of 16-bit floats is rounded once, after all its terms have been added.
  std::vector<std::pair<Tensor, Tensor>> to_round;
  for (auto& [tensor, tile_stride, is_summed] : step.outputs) {
    if (!is_summed || !IsShortFloat(tensor.dtype)) continue;
    const Tensor wide = plan.New(DataType::kFloat32, {tensor.size()}).View(tensor.layout);
    to_round.emplace_back(wide, std::exchange(tensor, wide));
  }
  Tensors writes = TensorsOf(step.outputs);
  const TiledKernel kernel(std::move(step));
  writes.push_back(plan.Scratch(kernel.scratch_bytes()));
  plan.AddNestingStep(std::move(reads), std::move(writes), kernel, kernel.plans());
  plan.BeginSteps({}, "cast");
  for (const auto& [wide, result] : to_round) {
    plan.Call({wide}, {result},
              [dtype = result.dtype, count = result.size()](const void* from, void* to) {
                Convert(from, DataType::kFloat32, to, dtype, count);
              });
  }
}

}  // namespace cotangent
