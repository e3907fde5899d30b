// Runs a kernel. Blocks run one at a time, and a block's threads take turns as fibers, each until
// it ends or waits at a barrier or a shuffle. Both orders are shuffled.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_GRID_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_GRID_H_

#include "cotangent/tests/cuda/stand_ins/shim/interface.h"

namespace cotangent::stand_in {

struct LaunchShape {
  unsigned grid;
  unsigned block;
  unsigned shared_bytes;
};

// Needs the lock. Throws the driver's `Refusal` at the first fault.
void RunGrid(const Kernel& kernel, const LaunchShape& shape, char* parameters);

// From now on a kernel's bad access or integer division by zero is a fault, and not a crash. Any
// other such signal goes to the handler that was there before.
void CatchTraps();

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_GRID_H_
