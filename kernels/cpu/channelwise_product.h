// The gathered product of a depthwise convolution, in which every channel keeps to itself.

#ifndef COTANGENT_KERNELS_CPU_CHANNELWISE_PRODUCT_H_
#define COTANGENT_KERNELS_CPU_CHANNELWISE_PRODUCT_H_

#include <cstdint>

#include "cotangent/kernels/cpu/gathered_product.h"

namespace cotangent::cpu {

// Computes `product` on one thread for each of `channels`, which lie side by side in all three
// arrays. Its offsets count elements. `T` is float or double.
template <typename T>
void MultiplyChannelwise(const GatheredProduct& product, int64_t channels, const T* a, const T* b,
                         T* c);

// The same where the channels mix within groups of `group`, which divides the lanes of a vector. At
// each term b has `group` rows, `b_pitch` apart, and row j multiplies channel j of each group of a.
template <typename T>
void MultiplyGroupwise(const GatheredProduct& product, int64_t channels, int64_t group, const T* a,
                       const T* b, int64_t b_pitch, T* c);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_CHANNELWISE_PRODUCT_H_
