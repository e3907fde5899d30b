// All that the kernels need of the GPU beyond CUDA's built-in functions.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_HARDWARE_CUH_
#define COTANGENT_KERNELS_CUDA_DEVICE_HARDWARE_CUH_

namespace cotangent::cuda {

__device__ inline float HalfToFloat(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

// Rounds to nearest, with ties to even.
__device__ inline unsigned short FloatToHalf(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// The block's shared memory, whose size the launch gave.
__device__ inline void* SharedMemory() {
  extern __shared__ __align__(16) unsigned char memory[];
  return memory;
}

// The GPU faults on an address that is not aligned for `T`.
template <typename T>
__device__ T* AlignedAs(const void* address) {
  return static_cast<T*>(const_cast<void*>(address));
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_HARDWARE_CUH_
