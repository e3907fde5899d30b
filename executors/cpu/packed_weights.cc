#include "cotangent/executors/cpu/packed_weights.h"

#include <tuple>
#include <utility>

#include "cotangent/core/storage/allocator.h"
#include "cotangent/core/storage/weak_cache.h"
#include "cotangent/kernels/cpu/panels.h"

namespace cotangent {

std::shared_ptr<PackedWeights> PackedWeights::Find(const PlanBuilder& plan, const Ir& ir,
                                                   const Tensor& weights, Packing packing) {
  const NDArray* source = plan.LastingArray(weights);
  if (!source) return nullptr;
  const auto key =
      std::tuple(source->raw_data(), weights.offset, weights.shape(), weights.layout.strides,
                 &ir.weights_mutex(), packing.name, cpu::PanelGrid<float>(1).width());
  static auto* const cache = new WeakCache<std::decay_t<decltype(key)>, PackedWeights>;
  return cache->Get(key, *source, ir.weights_mutex(), std::move(packing));
}

const float* PackedWeights::Get(const float* weights) {
  const std::scoped_lock lock(mutex_);
  if (!memory_) memory_ = Allocate(packing_.floats * sizeof(float));
  auto* const packed = reinterpret_cast<float*>(memory_.get());
  if (packed_after_writes_ != weights_mutex_.writes()) {
    packing_.pack(weights, packed);
    packed_after_writes_ = weights_mutex_.writes();
  }
  return packed;
}

}  // namespace cotangent
