#ifndef COTANGENT_KERNELS_CPU_ARRAYS_COPY_H_
#define COTANGENT_KERNELS_CPU_ARRAYS_COPY_H_

#include "cotangent/core/storage/strided_copy.h"

namespace cotangent::cpu {

// The `TileCopier` that uses the processor's widest vectors. It transposes, interleaves and
// separates rows, and copies short rows, reversed rows, fills and every second element.
bool CopyTileInVectors(const CopyTile& tile, const void* from, void* to);

}  // namespace cotangent::cpu

#endif  // COTANGENT_KERNELS_CPU_ARRAYS_COPY_H_
