// What the driver and the kernels that it compiles know of each other. Like the rest of the shim it
// includes no standard header, since those would take longer to compile than the kernels.

#ifndef COTANGENT_TESTS_CUDA_STAND_INS_SHIM_INTERFACE_H_
#define COTANGENT_TESTS_CUDA_STAND_INS_SHIM_INTERFACE_H_

namespace cotangent::stand_in {

struct Dimensions {
  unsigned x, y, z;
};

// Each compiled library has one, which the driver keeps up to date for the running thread.
struct ThreadView {
  Dimensions thread_index, block_index, block_size, grid_size;
  void* shared_memory;
  long long atomic_adds;

  void (*barrier)(const char* file, int line);
  unsigned long long (*shuffle)(unsigned mask, unsigned long long value, int lane_mask,
                                const char* file, int line);
  // Does not return.
  void (*misaligned)(const void* address, unsigned long alignment);
};

struct Kernel {
  ThreadView* view;
  void (*function)();
  // Calls `function` with the arguments in a launch's buffer.
  void (*invoke)(void (*function)(), char* parameters);
  // Sets the bytes of a zeroed buffer that are not padding, and returns the size of the parameters.
  unsigned long (*mark_parameters)(char* buffer);
};

}  // namespace cotangent::stand_in

#endif  // COTANGENT_TESTS_CUDA_STAND_INS_SHIM_INTERFACE_H_
