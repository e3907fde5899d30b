#ifndef COTANGENT_KERNELS_CPU_ARRAYS_FOLD_H_
#define COTANGENT_KERNELS_CPU_ARRAYS_FOLD_H_

#include "cotangent/core/data_type.h"
#include "cotangent/kernels/cpu/nn/window_geometry.h"

namespace cotangent::cpu {

// Sums dense taps [batch, channels, window..., positions...] into dense images, and drops those in
// the padding. It takes up to three spatial axes, and numbers of 32 and 64 bits.
void Fold(const WindowGeometry& geometry, DataType dtype, const void* taps, void* images);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ARRAYS_FOLD_H_
