// Weights that are packed for a kernel once, and again only after they have changed. Internal.

#ifndef COTANGENT_EXECUTORS_CPU_PACKED_WEIGHTS_H_
#define COTANGENT_EXECUTORS_CPU_PACKED_WEIGHTS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "cotangent/compiler/plan_builder.h"

namespace cotangent {

class PackedWeights {
 public:
  struct Packing {
    std::string name;  // With the weights' layout, it determines the other two.
    int64_t floats;
    std::function<void(const float* weights, float* packed)> pack;
  };

  // Null unless `weights` is a view of a constant or of a weight that the plan leaves alone. All
  // plans share one copy, whatever their sizes, and it lives as long as any of them.
  static std::shared_ptr<PackedWeights> Find(const PlanBuilder& plan, const Ir& ir,
                                             const Tensor& weights, Packing packing);

  PackedWeights(NDArray source, const WeightsMutex& weights_mutex, Packing packing)
      : source_(std::move(source)), weights_mutex_(weights_mutex), packing_(std::move(packing)) {}

  // For a step of a run, which holds the weights' mutex, so that the result stays as it is.
  const float* Get(const float* weights);

 private:
  NDArray source_;  // Held so that no other array gets its address.
  const WeightsMutex& weights_mutex_;
  Packing packing_;

  std::mutex mutex_;
  std::shared_ptr<std::byte> memory_;
  std::optional<int64_t> packed_after_writes_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_CPU_PACKED_WEIGHTS_H_
