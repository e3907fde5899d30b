#include <algorithm>
#include <bit>

#include "cotangent/executors/cuda/lowering.h"

namespace cotangent::cuda {
namespace {

// Lines are cut up only if there are too few to fill the device, and each is long.
ReducePass PassOver(const Lines& lines, const GridPlanner& grids) {
  constexpr int64_t kLongWalk = 32;
  constexpr int64_t kShortWalk = 16;
  const int64_t side_by_side = std::bit_ceil<uint64_t>(std::min<int64_t>(lines.inner, kWarpSize));
  const int64_t team = std::min(grids.TeamFor(lines.length), grids.block_size() / side_by_side);
  const int64_t walk = CeilDiv(lines.length, team);
  const int64_t threads = std::max<int64_t>(lines.outer * lines.inner * team, 1);
  const int64_t splits = std::min(grids.full_occupancy() / threads, walk / kShortWalk);
  return {lines, walk > kLongWalk ? std::max<int64_t>(splits, 1) : 1, team};
}

// One stage for each run of adjacent axes that `target` has reduced to 1, the last run first.
std::vector<Lines> StagesBetween(Shape sizes, const Shape& target) {
  std::vector<Lines> stages;
  for (size_t end = sizes.size(); end > 0; --end) {
    if (sizes[end - 1] == target[end - 1]) continue;
    size_t begin = end;
    while (begin > 0 && target[begin - 1] == 1) --begin;
    stages.push_back(LinesOf(sizes, begin, end));
    std::fill(sizes.begin() + begin, sizes.begin() + end, 1);
  }
  if (stages.empty()) stages.push_back({ElementCount(sizes), 1, 1});
  return stages;
}

// It works in the input's memory order. But a place counts in C order, and in one stage.
void LowerReduction(Builder& plan, const NodeView& op, KernelSource type, bool gives_place) {
  const Tensor& input = plan.Of(op.input());
  Shape kept = input.shape();
  std::vector<bool> reduced(input.rank());
  for (const int64_t axis : op.Ints("axes")) {
    kept[NormalizeAxis(axis, input.rank())] = 1;
    reduced[NormalizeAxis(axis, input.rank())] = true;
  }
  AxisOrder order = input.layout.MemoryOrder();
  if (gives_place && std::ranges::count(reduced, true) > 1) {
    order = AxesInOrder(input.rank());
    std::ranges::stable_partition(order, [&](int64_t axis) { return !reduced[axis]; });
  }
  const Tensor x = plan.Dense(input, order);
  const Tensor y = plan.New(op.output().dtype(), kept, order);
  AddReduction(plan, {std::move(type), {x}, {y}},
               StagesBetween(x.layout.Permuted(order).shape, y.layout.Permuted(order).shape));
  plan.Bind(op.output(), y.View(*y.layout.Reshaped(ToShape(op.output().shape()))));
}

void LowerSum(Builder& plan, const NodeView& op) {
  LowerReduction(plan, op, Instance("reduce.cuh", "Sum", op.input().dtype()), false);
}

template <bool kGreatest, bool kPlace>
void LowerBest(Builder& plan, const NodeView& op) {
  LowerReduction(plan, op, Instance("reduce.cuh", "Best", op.input().dtype(), kGreatest, kPlace),
                 kPlace);
}

}  // namespace

void AddReduction(Builder& plan, const Reducer& reducer, const std::vector<Lines>& stages) {
  std::vector<ReducePass> passes;
  for (Lines lines : stages) {
    do {
      lines.length = passes.emplace_back(PassOver(lines, plan.grids())).splits;
    } while (lines.length > 1);
  }
  passes.front().is_first = passes.back().is_last = true;

  const Tensor none = plan.Scratch(0);
  Tensor before = none;
  for (const ReducePass& pass : passes) {
    const int64_t parts = pass.lines.outer * pass.splits * pass.lines.inner;
    const Tensor after = pass.is_last ? none : plan.Scratch(parts * kSharedBytesPerThread);
    // A pass claims only the memory that it touches, so that other steps may run beside it.
    Tensors reads = {before};
    Tensors writes = {after};
    for (const Tensor& x : reducer.reads) reads.push_back(pass.is_first || pass.is_last ? x : none);
    for (const Tensor& y : reducer.writes) writes.push_back(pass.is_last ? y : none);

    Words constants = reducer.constants;
    std::ranges::copy(ToWords(pass), std::back_inserter(constants));
    const Launch launch = plan.Prepare(Instance(reducer.type.header, "Reduce", reducer.type.name),
                                       plan.grids().OverTeams(parts, pass.team), constants);
    plan.AddStep(reads, writes, [launch, states_after = reads.size()](Buffers operands) {
      std::vector<void*> states_first(operands.begin(), operands.end());
      const auto moved = states_first.begin() + states_after;
      std::rotate(states_first.begin() + 1, moved, moved + 1);
      launch(states_first);
    });
    before = after;
  }
}

KernelRules ReductionRules() {
  return {
      Rule(ops::kSum, Always, LowerSum),
      Rule(ops::kMax, Always, LowerBest<true, false>),
      Rule(ops::kMin, Always, LowerBest<false, false>),
      Rule(ops::kArgmax, Always, LowerBest<true, true>),
      Rule(ops::kArgmin, Always, LowerBest<false, true>),
  };
}

}  // namespace cotangent::cuda
