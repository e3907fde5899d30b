// Sums, extremes, products and Euclidean norms along axes.

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "cotangent/core/parallel.h"
#include "cotangent/executors/cpu/array_operands.h"
#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/executors/cpu/tile_operands.h"
#include "cotangent/kernels/cpu/fused_reduction.h"
#include "cotangent/kernels/cpu/reduce.h"

namespace cotangent {
namespace {

// One problem for each run of adjacent reduced axes, for an operand that is dense in that order.
std::vector<cpu::ReduceProblem> PassesOf(const NodeView& op, cpu::Reducer reducer, DataType dtype,
                                         const AxisOrder& order) {
  const Shape shape = ToShape(op.input().shape());
  const Shape target = Layout::Dense(Collapsed(shape, op.Ints("axes"))).Permuted(order).shape;
  Shape sizes = Layout::Dense(shape).Permuted(order).shape;
  std::vector<cpu::ReduceProblem> passes;
  for (size_t end = sizes.size(); end > 0; --end) {
    if (sizes[end - 1] == target[end - 1]) continue;
    size_t begin = end;
    while (begin > 0 && target[begin - 1] == 1) --begin;
    passes.push_back({reducer, dtype, CountOf(sizes, 0, begin), CountOf(sizes, begin, end),
                      CountOf(sizes, end, sizes.size())});
    dtype = passes.back().result_type();
    reducer = passes.back().merger();
    std::fill(sizes.begin() + begin, sizes.begin() + end, 1);
  }
  return passes;
}

Tensor NewResult(PlanBuilder& plan, const cpu::ReduceProblem& pass) {
  return plan.New(pass.result_type(), {pass.outer, pass.inner});
}

// Returns the result of the last pass.
Tensor AddPasses(PlanBuilder& plan, Tensor x, std::span<const cpu::ReduceProblem> passes) {
  for (const cpu::ReduceProblem& pass : passes) {
    const Tensor y = NewResult(plan, pass);
    plan.Call(
        {x}, {y, plan.Scratch(pass.scratch_bytes())},
        [pass](const void* in, void* out, void* scratch) { cpu::Reduce(pass, in, out, scratch); });
    x = y;
  }
  return x;
}

// `reduced` has the elements of the node's output, in the memory order of its operand.
void BindResult(PlanBuilder& plan, const NodeView& op, const Tensor& reduced,
                const AxisOrder& order) {
  const Shape kept = Collapsed(ToShape(op.input().shape()), op.Ints("axes"));
  BindConverted(plan, op.output(), reduced.View(Layout::Dense(kept, order)));
}

// The first pass, with the cluster's prologue computing its operand. Returns the pass's result.
Tensor AddFusedPass(PlanBuilder& plan, const NodeView& op, const cpu::ReduceProblem& pass,
                    const AxisOrder& order) {
  const Cluster& cluster = plan.cluster();
  const ElementwiseGroup& group = *cluster.prologue;
  TileOperands tile = ReadInputs(plan, group, order);
  ScalarProgram& program = tile.source.program;

  // The program's first output goes to the reduction, so an operand that is also stored is copied.
  tile.writes = {NewResult(plan, pass)};
  std::vector<int> outputs(1);
  for (size_t i = 0; i < group.outputs.size(); ++i) {
    const SDVariable value = plan.ir().Handle(group.outputs[i]);
    int number = program.outputs[i];
    if (value.Is(op.input())) {
      outputs[0] = number;
      if (!cluster.IsOutput(value.id())) continue;
      number = program.Add({ScalarOp::kCast, value.dtype(), {number}});
    }
    outputs.push_back(number);
    tile.writes.push_back(plan.Define(value, order));
  }
  program.outputs = std::move(outputs);
  tile.source.overwrites_input.resize(program.outputs.size());

  cpu::FusedReduction reduction(pass, std::move(tile.source));
  tile.writes.push_back(plan.Scratch(reduction.scratch_bytes()));
  plan.BeginSteps(cluster.Nodes(), "fused+" + op.descriptor().name);
  plan.AddStep(tile.reads, tile.writes,
               [reduction = std::move(reduction),
                result = tile.reads.size()](std::span<void* const> operands) {
                 reduction.Run(operands, operands[result],
                               static_cast<std::byte*>(operands.back()));
               });
  plan.BeginSteps({*cluster.anchor});
  return tile.writes.front();
}

// Returns false if the prologue has only been computed, as a step of its own.
bool LowerWithPrologue(PlanBuilder& plan, const NodeView& op, cpu::Reducer reducer) {
  const ElementwiseGroup& group = *plan.cluster().prologue;
  const AxisOrder order = OutputOrder(plan, group, BroadcastInputs(plan, group));
  const std::vector<cpu::ReduceProblem> passes = PassesOf(op, reducer, op.input().dtype(), order);
  if (passes.empty() || !cpu::FusedReduction::Pays(passes.front())) {
    plan.BeginSteps(group.nodes);
    LowerElementwise(plan, group);
    plan.BeginSteps({*plan.cluster().anchor});
    return false;
  }
  const Tensor first = AddFusedPass(plan, op, passes.front(), order);
  BindResult(plan, op, AddPasses(plan, first, std::span(passes).subspan(1)), order);
  return true;
}

// Works in the operand's memory order.
void LowerReduction(PlanBuilder& plan, const NodeView& op, cpu::Reducer reducer) {
  if (plan.cluster().prologue && LowerWithPrologue(plan, op, reducer)) return;
  Tensor x = plan.Of(op.input());
  if (reducer == cpu::Reducer::kProduct && !IsFloat(x.dtype))
    x = Converted(plan, x, AtLeast(8, x.dtype));
  const AxisOrder order = x.layout.MemoryOrder();
  BindResult(plan, op, AddPasses(plan, plan.Dense(x, order), PassesOf(op, reducer, x.dtype, order)),
             order);
}

// The decomposition takes another pass to find a scale, which a sum in double does not need.
bool IsEuclideanNormOfFloats(const NodeView& op) {
  return IsFloat32(op) && op.Get<double>("p") == 2 &&
         BytesOf(op.output().type()) < BytesOf(op.input().type());
}

void LowerEuclideanNorm(PlanBuilder& plan, const NodeView& op) {
  const Tensor x = plan.Of(op.input());
  const AxisOrder order = x.layout.MemoryOrder();
  const Tensor squares = AddPasses(plan, plan.Dense(x, order),
                                   PassesOf(op, cpu::Reducer::kSumOfSquares, x.dtype, order));
  const Tensor roots = plan.New(squares.dtype, squares.shape());
  plan.Call({squares}, {roots},
            [root = cpu::FindElementwiseLoop(ScalarOp::kSqrt, squares.dtype),
             count = squares.size()](const double* in, double* out) {
              ParallelFor(count, 2, [&](Share share) {
                const double* const first = in + share.begin;
                root(first, first, first, out + share.begin, share.end - share.begin);
              });
            });
  BindResult(plan, op, roots, order);
}

KernelRule Reduction(OpHandle handle, cpu::Reducer reducer) {
  const bool is_product = reducer == cpu::Reducer::kProduct;
  return {.op = handle,
          .accepts = Always,
          .lower = [reducer](PlanBuilder& plan,
                             const NodeView& op) { LowerReduction(plan, op, reducer); },
          .fusion = is_product ? KernelRule::Fusion::kNone : KernelRule::Fusion::kPrologue,
          .widens = is_product};
}

}  // namespace

KernelRules ReductionRules() {
  using enum cpu::Reducer;
  return {Reduction(ops::kSum, kSum),
          Reduction(ops::kMax, kMax),
          Reduction(ops::kMin, kMin),
          Reduction(ops::kProd, kProduct),
          Reduction(ops::kAny, kMax),
          Reduction(ops::kAll, kMin),
          {ops::kNorm, IsEuclideanNormOfFloats, LowerEuclideanNorm}};
}

}  // namespace cotangent
