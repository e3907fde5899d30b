// Random bits. The distributions are composites over them, and so draw what they do on the CPU.

#include "cotangent/executors/cuda/lowering.h"

namespace cotangent::cuda {
namespace {

void AddWords(Builder& plan, const NodeView& op, uint64_t first_block) {
  const Tensor result = plan.Define(op.output());
  const int64_t words = result.size() * SizeOf(result.dtype) / 4;
  plan.AddKernel({DenseInput(plan, op, 0)}, {result}, Instance("random.cuh", "RandomWords"),
                 plan.grids().Over(CeilDiv(words, 4)), words, first_block);
}

void LowerKey(Builder& plan, const NodeView& op) {
  AddWords(plan, op, ~static_cast<uint64_t>(op.Get<int64_t>("stream")));
}

void LowerBits(Builder& plan, const NodeView& op) { AddWords(plan, op, 0); }

}  // namespace

KernelRules RandomRules() {
  return {Rule(ops::kRandomKey, Always, LowerKey), Rule(ops::kRandomBits, Always, LowerBits)};
}

}  // namespace cotangent::cuda
