#include "cotangent/compiler/passes/lower_row_chain.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "cotangent/compiler/passes/form_clusters.h"
#include "cotangent/compiler/passes/lower.h"
#include "cotangent/core/parallel.h"

namespace cotangent {
namespace {

// A tile is one piece of an array that is dense in this order.
AxisOrder WithSplitAxisFirst(AxisOrder order, int axis) {
  std::ranges::stable_partition(order, [&](int64_t other) { return other == axis; });
  return order;
}

class RowChainLowering {
 public:
  RowChainLowering(PlanBuilder& plan, const RowChain& chain, const Target& target)
      : plan_(plan), chain_(chain), target_(target), orders_(chain.outputs.size()) {
    for (const auto& [value, axis] : chain.inputs) inputs_.push_back(InputFor(value, axis));
    for (size_t i = 0; i < orders_.size(); ++i) {
      const auto& [value, axis] = chain.outputs[i];
      if (plan.IsResult(value))
        orders_[i] = WithSplitAxisFirst(AxesInOrder(plan.ir().Handle(value).rank()), axis);
    }
  }

  void Run() && {
    TiledStep step = {.tiles = CeilDiv(chain_.rows, chain_.tile_rows)};
    step.plans.push_back(CompileTile(chain_.tile_rows));
    if (const int64_t rest = chain_.rows % chain_.tile_rows; rest > 0)
      step.plans.push_back(CompileTile(rest));
    for (size_t i = 0; i < inputs_.size(); ++i)
      step.inputs.push_back(OperandOf(inputs_[i], chain_.inputs[i].axis));
    for (size_t i = 0; i < orders_.size(); ++i) {
      const auto& [value, axis] = chain_.outputs[i];
      step.outputs.push_back(OperandOf(plan_.Define(plan_.ir().Handle(value), orders_[i]), axis));
    }
    plan_.BeginSteps({chain_.members.back().node}, "row_chain");
    target_.lower_tiles(plan_, std::move(step));
  }

 private:
  // The part of `x` that the first tile has, if that has `count` rows.
  Tensor FirstPart(const Tensor& x, int axis, int64_t count) const {
    return axis < 0 ? x : x.View(x.layout.Sliced(axis, 0, x.shape()[axis] / chain_.rows * count));
  }

  TiledStep::Operand OperandOf(const Tensor& x, int axis) const {
    if (axis < 0) return {x, 0, axis == kSummed};
    const int64_t indices = FirstPart(x, axis, chain_.tile_rows).shape()[axis];
    return {x, indices * x.layout.strides[axis] * SizeOf(x.dtype)};
  }

  // An input is copied if each tile would use only a little of every cache line that it touches.
  Tensor InputFor(ValueId value, int axis) const {
    Tensor x = plan_.Of(plan_.ir().Handle(value));
    const int64_t tile_stride = std::abs(OperandOf(x, axis).tile_stride);
    if (tile_stride == 0 || tile_stride >= 4 * kAlignment || x.layout.IsBroadcast()) return x;
    return plan_.Dense(x, WithSplitAxisFirst(x.layout.MemoryOrder(), axis));
  }

  // The first plan chooses the memory orders that are still open, and the second keeps to them.
  Plan CompileTile(int64_t count) {
    const ScopedThreadCount one_thread(1);
    const Function tile = chain_.Tile(plan_.ir(), count);
    const std::unique_ptr<PlanBuilder> builder = target_.new_builder(tile);
    std::vector<PlanBuilder::OuterInput> parts;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const int axis = chain_.inputs[i].axis;
      parts.push_back({FirstPart(inputs_[i], axis, count), axis == kShared});
    }
    builder->NestIn(plan_, std::move(parts));
    for (size_t i = 0; i < orders_.size(); ++i) {
      if (!plan_.IsResult(chain_.outputs[i].value)) builder->AllowAnyOrder(tile.outputs[i]);
    }

    Target untiled = target_;
    untiled.row_tiling = {};
    untiled.scalar_code = {};  // The whole batch has had its chance.
    for (const Cluster& cluster : FormClusters(tile, untiled)) Lower(*builder, cluster, untiled);
    for (size_t i = 0; i < orders_.size(); ++i) {
      const Layout& layout = builder->Of(tile.ir->Handle(tile.outputs[i])).layout;
      if (!orders_[i])
        orders_[i] = WithSplitAxisFirst(layout.MemoryOrder(), chain_.outputs[i].axis);
      builder->SetOutputOrder(i, *orders_[i]);
    }
    return std::move(*builder).Finish();
  }

  PlanBuilder& plan_;
  const RowChain& chain_;
  const Target& target_;
  Tensors inputs_;
  std::vector<std::optional<AxisOrder>> orders_;  // Of the outputs.
};

}  // namespace

void LowerRowChain(PlanBuilder& plan, const RowChain& chain, const Target& target) {
  plan.BeginSteps({chain.members.front().node});
  RowChainLowering(plan, chain, target).Run();
}

}  // namespace cotangent
