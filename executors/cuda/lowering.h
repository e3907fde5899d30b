// How the CUDA executor turns nodes into plan steps. Internal.

#ifndef COTANGENT_EXECUTORS_CUDA_LOWERING_H_
#define COTANGENT_EXECUTORS_CUDA_LOWERING_H_

#include <vector>

#include "cotangent/compiler/target.h"
#include "cotangent/executors/cuda/builder.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent::cuda {

// The target refers to both arguments.
Target MakeTarget(const Backend& backend, const Environment& environment);

// The rest is for the files that define the lowerings. Those of primitives take empty arrays, and
// those of composites never see one.

// A rule whose lowering needs the GPU's own builder.
KernelRule Rule(OpHandle op, std::function<bool(const NodeView&)> accepts,
                std::function<void(Builder&, const NodeView&)> lower);

KernelRules IndexRules();
KernelRules LayerRules();
KernelRules LineRules();
KernelRules ProductRules();
KernelRules RandomRules();
KernelRules ReductionRules();
KernelRules SequenceRules();
KernelRules WindowRules();

void LowerElementwise(Builder& plan, const ElementwiseGroup& group);

// A step that downloads the inputs, runs the reference kernel, and uploads the outputs.
void LowerToHost(Builder& plan, const NodeView& op);

// A dense array, as lines along the axes from `begin` up to `end`.
inline Lines LinesOf(const Shape& shape, size_t begin, size_t end) {
  return {CountOf(shape, 0, begin), CountOf(shape, begin, end), CountOf(shape, end, shape.size())};
}

// For a kernel that gives a team to each row of its first operand. `Rows` is its first constant.
template <typename... Constants>
void AddOverRows(Builder& plan, const Tensors& reads, Tensors writes, KernelSource kernel,
                 int64_t columns, const Constants&... constants) {
  const Rows rows = {reads.front().size() / columns, columns, plan.grids().TeamFor(columns)};
  plan.AddKernel(reads, std::move(writes), std::move(kernel),
                 plan.grids().OverTeams(rows.count, rows.team), rows, constants...);
}

// A reducer of device/reduce.cuh, with its operands and constants.
struct Reducer {
  KernelSource type;
  Tensors reads;
  Tensors writes;
  Words constants;
};

// Each entry of `stages` after the first reduces the results of the one before.
void AddReduction(Builder& plan, const Reducer& reducer, const std::vector<Lines>& stages);

// The places that sort each line of a dense array along its last axis, stably.
Tensor AddSort(Builder& plan, const Tensor& x, bool descending);

// c = a b, for stacks with the same leading axes. The rows of c are dense.
void AddProduct(Builder& plan, Tensor a, Tensor b, const Tensor& c);

}  // namespace cotangent::cuda

#endif  // COTANGENT_EXECUTORS_CUDA_LOWERING_H_
