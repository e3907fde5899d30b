#include "cotangent/executors/cpu/tile_operands.h"

#include <algorithm>
#include <utility>

#include "cotangent/compiler/plan/lowering.h"

namespace cotangent {
namespace {

// Whether a walk in C order would take one element from each cache line. A copy does better, since
// it goes block by block.
bool NeedsTransposingCopy(Layout layout) {
  constexpr int64_t kLarge = 4096;
  Coalesce({&layout, 1});
  return layout.size() >= kLarge && !layout.IsBroadcast() && layout.strides.back() > 1 &&
         std::ranges::count(layout.strides, 1) > 0;
}

}  // namespace

TileOperands ReadInputs(PlanBuilder& plan, const ElementwiseGroup& group,
                        std::optional<AxisOrder> order) {
  TileOperands tile{.reads = BroadcastInputs(plan, group), .source = {group.program}};
  tile.order = order ? *std::move(order) : OutputOrder(plan, group, tile.reads);
  for (Tensor& read : tile.reads) {
    if (NeedsTransposingCopy(read.layout.Permuted(tile.order))) read = plan.Dense(read, tile.order);
    tile.source.layouts.push_back(read.layout.Permuted(tile.order));
  }
  tile.source.overwrites_input.resize(group.outputs.size());
  return tile;
}

}  // namespace cotangent
