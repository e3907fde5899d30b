// Random keys, words and dropout masks.

#include "cotangent/executors/cpu/lowering.h"
#include "cotangent/kernels/cpu/arrays/random_bits.h"

namespace cotangent {
namespace {

void LowerKey(PlanBuilder& plan, const NodeView& op) {
  plan.Call({DenseInput(plan, op, 0)}, {plan.Define(op.output())},
            [stream = op.Get<int64_t>("stream")](const uint64_t* key, uint64_t* derived) {
              cpu::DeriveKey(key, stream, derived);
            });
}

void LowerBits(PlanBuilder& plan, const NodeView& op) {
  const Tensor words = plan.Define(op.output());
  plan.Call({DenseInput(plan, op, 0)}, {words},
            [count = words.size()](const uint64_t* key, uint32_t* out) {
              cpu::RandomBits(key, count, out);
            });
}

// The greatest words round to 2^32, so at a rate of 1 a threshold would keep some elements.
bool KeepsSome(const NodeView& op) { return op.Get<double>("rate") < 1; }

void LowerDropoutMask(PlanBuilder& plan, const NodeView& op) {
  const Tensor mask = plan.Define(op.output());
  const auto threshold = static_cast<float>(op.Get<double>("rate") * 0x1p32);
  plan.Call({DenseInput(plan, op, 0)}, {mask},
            [count = mask.size(), threshold](const uint64_t* key, bool* out) {
              cpu::RandomMask(key, count, threshold, out);
            });
}

}  // namespace

KernelRules RandomRules() {
  return {{ops::kRandomKey, Always, LowerKey},
          {ops::kRandomBits, Always, LowerBits},
          {ops::kDropoutMask, KeepsSome, LowerDropoutMask}};
}

}  // namespace cotangent
