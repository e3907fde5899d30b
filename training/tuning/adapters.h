// What a graph records of its LoRA adapters, in the annotations of their arrays. Internal.

#ifndef COTANGENT_TRAINING_TUNING_ADAPTERS_H_
#define COTANGENT_TRAINING_TUNING_ADAPTERS_H_

#include <cstdint>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent {

// The annotation of a weight that was trainable before the adapters came.
inline constexpr const char* kFrozenForLora = "lora/frozen";

// The weight is used as weight + scale * b a. For a convolution, a is [rank, channels, window...].
struct Adapter {
  SDVariable weight;  // A variable, or the array of a `StoredWeight`.
  SDVariable a;
  SDVariable b;
  double scale = 1;
  // Whether the weight is [inputs, outputs], and so takes the transpose of that product.
  bool inputs_first = false;
};

// `number` tells the adapters of one graph apart.
void Record(const Adapter& adapter, int64_t number);
// Throws if an adapter has lost one of its arrays, or they do not fit each other.
std::vector<Adapter> RecordedAdapters(const Ir& ir);
// Removes what `Record` put on the adapted weight.
void Forget(const SDVariable& weight);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_TUNING_ADAPTERS_H_
