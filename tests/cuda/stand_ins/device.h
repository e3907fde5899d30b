// The devices, each with its primary context.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_DEVICE_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_DEVICE_H_

#include <cuda.h>

#include <cstdint>

struct CUctx_st {
  bool retained = false;
  int64_t live_bytes = 0;
};

namespace cotangent::stand_in {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxBlock = 1024;
inline constexpr int kMaxGrid = INT32_MAX;
inline constexpr int kMaxSharedBytes = 48 * 1024;

// Refuses unless the calling thread has one.
CUcontext CurrentContext();

// Refuses unless `owner`, the context in which `what` was made, is current.
void RequireCurrent(CUcontext owner, const char* what);

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_DEVICE_H_
