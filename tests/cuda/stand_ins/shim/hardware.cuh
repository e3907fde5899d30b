// Takes the place of the kernels' header of this name.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_SHIM_HARDWARE_CUH_
#define COTANGENT_TESTS_CUDA_STAND_INS_SHIM_HARDWARE_CUH_

#include "builtins.cuh"

namespace cotangent::cuda {

inline float HalfToFloat(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }

// The GPU turns every NaN into this one.
inline unsigned short FloatToHalf(float value) {
  return value != value ? 0x7FFF : __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
}

inline void* SharedMemory() { return stand_in::view.shared_memory; }

template <typename T>
T* AlignedAs(const void* address) {
  if (reinterpret_cast<unsigned long>(address) % alignof(T) != 0) {
    stand_in::view.misaligned(address, alignof(T));
  }
  return static_cast<T*>(const_cast<void*>(address));
}

}  // namespace cotangent::cuda

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_SHIM_HARDWARE_CUH_
