// The structs that the host hands to kernels. Both compilers read this file, and NVRTC has no
// standard headers. Every field has 8 bytes, so that arguments pack without padding.

#ifndef COTANGENT_KERNELS_CUDA_DEVICE_PARAMETERS_H_
#define COTANGENT_KERNELS_CUDA_DEVICE_PARAMETERS_H_

namespace cotangent::cuda {

using Int = long;
using UInt = unsigned long;

inline constexpr int kWarpSize = 32;

// How many neighbouring elements each thread of an elementwise kernel takes.
inline constexpr int kLanes = 4;

// The most bytes of shared memory that a kernel uses for each thread.
inline constexpr int kSharedBytesPerThread = 24;

// A dense array as [outer, length, inner], whose lines run along the middle axis.
struct Lines {
  Int outer;
  Int length;
  Int inner;
};

// One pass of a reduction. It cuts each line into `splits` parts, and gives each to `team` threads.
struct ReducePass {
  Lines lines;
  Int splits;
  Int team;
  Int is_first;  // It reads the data, and not the states that the pass before has left.
  Int is_last;   // It writes the results.
};

// A dense matrix, each of whose rows goes to `team` threads.
struct Rows {
  Int count;
  Int columns;
  Int team;
};

// Along one axis, position p puts tap t on element p * stride + t * dilation - before.
struct WindowAxis {
  Int image;
  Int positions;
  Int taps;
  Int stride;
  Int dilation;
  Int before;
};

// Windows with fewer axes start with some of size 1.
struct Sliding {
  WindowAxis depth;
  WindowAxis height;
  WindowAxis width;
};

struct ConvolutionShape {
  Sliding window;
  Int batch;
  Int groups;
  Int channels;  // Of each group.
  Int filters;   // Likewise.
};

}  // namespace cotangent::cuda

#endif  // COTANGENT_KERNELS_CUDA_DEVICE_PARAMETERS_H_
