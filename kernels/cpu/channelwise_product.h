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

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_CHANNELWISE_PRODUCT_H_
